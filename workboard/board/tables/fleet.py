"""What the fleet keeps beyond rows and leases: its ledger, memories, quota readings, inboxes, watches and takeovers.

Meters and watchers write off the `head` lock.
"""

from sqlalchemy import (
    ARRAY,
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
    Uuid,
    text,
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

# What each reader, a state folder on some machine, last found. A figure set by hand has the reader ''.
meters = Table(
    "meters",
    metadata,
    Column("vendor", Text, primary_key=True),
    Column("account", Text, primary_key=True),
    Column("reader", Text, primary_key=True),
    Column("source", Text, nullable=False),
    Column("read_at", Time, nullable=False),
    Column("data_at", Time),
    Column("windows", JSONB),
    Column("problem", Text),
    Column("expires_at", Time),
)

# Each distinct answer of a vendor, dated by its first appearance: for burn rates, and to know a repeat.
meter_samples = Table(
    "meter_samples",
    metadata,
    Column("vendor", Text, primary_key=True),
    Column("account", Text, primary_key=True),
    Column("fingerprint", Text, primary_key=True),
    Column("data_at", Time, nullable=False),
    Column("windows", JSONB, nullable=False),
    Index("meter_samples_by_time", "vendor", "account", "data_at"),
)

# The last usage limit or API error that each seat's agent ran into, and how long its account rests for that.
rests = Table(
    "rests",
    metadata,
    Column("seat", Text, primary_key=True),
    Column("vendor", Text, nullable=False),
    Column("account", Text, nullable=False),
    Column("reason", Text, nullable=False),
    Column("occurrence", Text, nullable=False),
    Column("strikes", Integer, nullable=False),
    Column("since", Time, nullable=False),
    Column("until", Time, nullable=False),
)

# Unread is a flag on each message and not a cursor, so one that commits late is not passed over.
messages = Table(
    "messages",
    metadata,
    Column("id", BigInteger, Identity(), primary_key=True),
    Column("seat", Text, ForeignKey("seats.name"), nullable=False),
    Column("at", Time, nullable=False),
    Column("kind", Text, nullable=False),
    Column("sender", Text),
    Column("row_id", BigInteger),
    Column("text", Text, nullable=False),
    Column("read_at", Time),
    Index("messages_by_seat", "seat", "id"),
    Index("messages_unread", "seat", "id", postgresql_where=text("read_at is null")),
)

# A watch outlives the processes that run it. `token` names the one that may write to it now.
watches = Table(
    "watches",
    metadata,
    Column("id", BigInteger, Identity(), primary_key=True),
    Column("key", Text, nullable=False, unique=True),
    Column("seat", Text),
    Column("arguments", Text, nullable=False),
    Column("created_at", Time, nullable=False),
    Column("created_after", BigInteger, nullable=False),
    Column("marks", JSONB, nullable=False, server_default="{}"),
    Column("saves", BigInteger, nullable=False, server_default="0"),
    Column("undelivered", JSONB),
    Column("token", Uuid),
    Column("process", Text),
    Column("detached", Boolean, nullable=False),
    Column("armed_at", Time, nullable=False),
    Column("seen_at", Time, nullable=False),
)

# `after_event` and `commits` are how far the work had got when the notice was given.
takeovers = Table(
    "takeovers",
    metadata,
    Column("row_id", BigInteger, ForeignKey("rows.id"), primary_key=True),
    Column("seat", Text, ForeignKey("seats.name"), primary_key=True),
    Column("noticed_at", Time, nullable=False),
    Column("due_at", Time, nullable=False),
    Column("after_event", BigInteger, nullable=False),
    Column("commits", ARRAY(Text), nullable=False),
)
