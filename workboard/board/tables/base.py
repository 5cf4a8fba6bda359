"""What all tables share, and those of the board itself: its lock and logs, its copy of the roster, its logins."""

from sqlalchemy import (
    ARRAY,
    BigInteger,
    Boolean,
    CheckConstraint,
    Column,
    DateTime,
    Index,
    Integer,
    MetaData,
    Table,
    Text,
    Uuid,
)
from sqlalchemy.dialects.postgresql import JSONB

SCHEMA = "workboard_private"

metadata = MetaData(schema=SCHEMA)
Time = DateTime(timezone=True)

# The lock that orders all writes. `events` and `requests` are the records that every write leaves.
head = Table(
    "head",
    metadata,
    Column("only_row", Boolean, primary_key=True, server_default="true"),
    Column("writes", BigInteger, nullable=False, server_default="0"),
    Column("last_event", BigInteger, nullable=False, server_default="0"),
    Column("schema_level", Integer, nullable=False, server_default="0"),
    Column("roster_digest", Text),
    CheckConstraint("only_row", name="head_has_one_row"),
)

events = Table(
    "events",
    metadata,
    Column("seq", BigInteger, primary_key=True, autoincrement=False),
    Column("at", Time, nullable=False),
    Column("kind", Text, nullable=False),
    Column("row_id", BigInteger),
    Column("seat", Text),
    Column("data", JSONB, nullable=False),
    Index("events_by_row", "row_id", "seq"),
)

requests = Table(
    "requests",
    metadata,
    Column("id", Uuid, primary_key=True),
    Column("at", Time, nullable=False),
    Column("answer", JSONB, nullable=False),
    Index("requests_by_age", "at"),
)

# The board's copy of the roster, with `seats`. A name that leaves the roster stays, inactive, for the history.
repos = Table(
    "repos",
    metadata,
    Column("name", Text, primary_key=True),
    Column("max_units", Integer),
    Column("max_reviews", Integer),
    Column("rules", JSONB),  # for review and merging; null until a client of schema level 3 syncs them
    Column("auto_merge", Boolean, nullable=False, server_default="false"),
    Column("auto_deploy", Boolean, nullable=False, server_default="false"),
    Column("active", Boolean, nullable=False),
)

seats = Table(
    "seats",
    metadata,
    Column("name", Text, primary_key=True),
    Column("vendor", Text, nullable=False),
    Column("family", Text),
    Column("model", Text),
    Column("effort", Text),
    Column("host", Text),
    Column("account", Text),
    Column("can", ARRAY(Text), nullable=False),
    Column("dispatch", Boolean, nullable=False, server_default="true"),
    Column("headless", Boolean, nullable=False, server_default="false"),  # it has `run`, whose text may hold a secret
    Column("active", Boolean, nullable=False),
)

# The Postgres roles that `db login` made for this board. Roles belong to the server, so a backup leaves these out.
logins = Table(
    "logins",
    metadata,
    Column("name", Text, primary_key=True),
    Column("role", Text, nullable=False, unique=True),
    Column("kind", Text, nullable=False),
    CheckConstraint("kind in ('dashboard', 'seat', 'operator')", name="login_kind_is_known"),
)
