"""What the autopilot keeps on the board, so that one which takes over goes on where the last stopped."""

from sqlalchemy import BigInteger, Boolean, CheckConstraint, Column, Integer, Table, Text, Uuid
from sqlalchemy.dialects.postgresql import JSONB

from workboard.board.tables.base import Time, metadata

# The lease of the active autopilot, and the roster's `[autopilot]` table.
autopilot = Table(
    "autopilot",
    metadata,
    Column("only_row", Boolean, primary_key=True, server_default="true"),
    Column("holder", Uuid),  # new for each grant, so that a restored backup can't bring an old one's number back
    Column("machine", Text),
    Column("process", Text),
    Column("started_at", Time),
    Column("expires_at", Time),
    Column("settings", JSONB, nullable=False, server_default="{}"),
    CheckConstraint("only_row", name="autopilot_has_one_row"),
)

pauses = Table(
    "pauses",
    metadata,
    Column("repo", Text, primary_key=True),  # empty for the whole board
    Column("seat", Text),
    Column("since", Time, nullable=False),
)

retries = Table(
    "retries",
    metadata,
    Column("action", Text, primary_key=True),
    Column("subject", Text, primary_key=True),
    Column("row_id", BigInteger),
    Column("seat", Text),
    Column("repo", Text),
    Column("basis", Text, nullable=False),  # what the tries were made on, such as a commit; on another they don't count
    Column("effect", Text, nullable=False),
    Column("count", Integer, nullable=False),
    Column("last_at", Time, nullable=False),
    Column("next_at", Time, nullable=False),
    Column("error", Text),
)

# The needs that only the autopilot can see. It raises and clears them.
alerts = Table(
    "alerts",
    metadata,
    Column("key", Text, primary_key=True),
    Column("kind", Text, nullable=False),
    Column("row_id", BigInteger),
    Column("seat", Text),
    Column("repo", Text),
    Column("message", Text, nullable=False),
    Column("next", Text, nullable=False),
    Column("since", Time, nullable=False),
)
