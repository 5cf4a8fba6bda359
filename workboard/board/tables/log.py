"""The lock that orders all writes, and the records that every write leaves."""

from sqlalchemy import BigInteger, Boolean, CheckConstraint, Column, Index, Integer, Table, Text, Uuid
from sqlalchemy.dialects.postgresql import JSONB

from workboard.board.tables.base import Time, metadata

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
