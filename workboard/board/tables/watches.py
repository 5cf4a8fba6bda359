"""Seats' inboxes, and where each watch has got to. Watchers write both off the `head` lock."""

from sqlalchemy import BigInteger, Column, ForeignKey, Identity, Index, Table, Text, text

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
