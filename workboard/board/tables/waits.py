"""What the board is told of the world outside it, and which needs the operator has been told of."""

from sqlalchemy import Column, Table, Text, Uuid

from workboard.board.tables.base import Time, metadata

# sql/helpers/readings.sql lists the kinds. `token` tells one spell in a state from the next.
readings = Table(
    "readings",
    metadata,
    Column("kind", Text, primary_key=True),
    Column("subject", Text, primary_key=True),
    Column("state", Text, nullable=False),
    Column("detail", Text, nullable=False),
    Column("token", Text, nullable=False),
    Column("since", Time, nullable=False),
    Column("until", Time),
    Column("read_at", Time, nullable=False),
    Column("reader", Text, nullable=False),
)

# A need is being told until its notice expires. Once it has been told, the notice lasts as long as the need.
notices = Table(
    "notices",
    metadata,
    Column("key", Text, primary_key=True),
    Column("sender", Uuid, nullable=False),
    Column("expires_at", Time, nullable=False),
)
