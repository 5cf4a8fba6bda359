"""Seats' inboxes, where each watch has got to, and notices of takeover. Watchers write off the `head` lock."""

from sqlalchemy import ARRAY, BigInteger, Boolean, Column, ForeignKey, Identity, Index, Table, Text, Uuid, text
from sqlalchemy.dialects.postgresql import JSONB

from workboard.board.tables.base import Time, metadata

# Unread is a mark on each message and not a cursor, so one that commits late is not passed over.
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
