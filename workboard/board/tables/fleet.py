"""What the ledger knows beyond rows and leases, and what seats keep across a clear."""

from sqlalchemy import (
    BigInteger,
    Boolean,
    CheckConstraint,
    Column,
    ForeignKey,
    Identity,
    Index,
    Integer,
    Table,
    Text,
)
from sqlalchemy.dialects.postgresql import JSONB

from workboard.board.tables.base import Time, metadata

# By row and not by lease, so that a unit's history outlives a new fence. A phase counts only for the seat it names.
units = Table(
    "units",
    metadata,
    Column("row_id", BigInteger, ForeignKey("rows.id"), primary_key=True),
    Column("phase", Text),
    Column("phase_seat", Text),
    Column("phase_at", Time),
    Column("heartbeat_at", Time),
    Column("restarts", Integer, nullable=False, server_default="0"),
    Column("lead_restarts", Integer, nullable=False, server_default="0"),
    Column("restart_reason", Text),
    Column("question", BigInteger, ForeignKey("rows.id")),
    CheckConstraint("phase in ('plan', 'red', 'green', 'review', 'pr', 'drain')", name="known_phase"),
)

# What each seat saw at its last tick. A tick without a seat is ''.
ticks = Table(
    "ticks",
    metadata,
    Column("seat", Text, primary_key=True),
    Column("seen", JSONB, nullable=False),
)

memories = Table(
    "memories",
    metadata,
    Column("id", BigInteger, Identity(), primary_key=True),
    Column("seat", Text, ForeignKey("seats.name"), nullable=False),
    Column("everyone", Boolean, nullable=False),
    Column("at", Time, nullable=False),
    Column("text", Text, nullable=False),
    Index("memories_by_seat", "seat", "id"),
)
