"""Inboxes, watches and notices of takeover."""

import sqlalchemy as sa
from alembic import op
from sqlalchemy.dialects import postgresql

revision = "0006"
down_revision = "0005"

SCHEMA = "workboard_private"


def upgrade() -> None:
    op.create_table(
        "watches",
        sa.Column("id", sa.BigInteger(), sa.Identity(always=False), nullable=False),
        sa.Column("key", sa.Text(), nullable=False),
        sa.Column("seat", sa.Text(), nullable=True),
        sa.Column("arguments", sa.Text(), nullable=False),
        sa.Column("created_at", sa.DateTime(timezone=True), nullable=False),
        sa.Column("created_after", sa.BigInteger(), nullable=False),
        sa.Column("marks", postgresql.JSONB(), server_default="{}", nullable=False),
        sa.Column("saves", sa.BigInteger(), server_default="0", nullable=False),
        sa.Column("undelivered", postgresql.JSONB(), nullable=True),
        sa.Column("token", sa.Uuid(), nullable=True),
        sa.Column("process", sa.Text(), nullable=True),
        sa.Column("detached", sa.Boolean(), nullable=False),
        sa.Column("armed_at", sa.DateTime(timezone=True), nullable=False),
        sa.Column("seen_at", sa.DateTime(timezone=True), nullable=False),
        sa.PrimaryKeyConstraint("id"),
        sa.UniqueConstraint("key"),
        schema=SCHEMA,
    )
    op.create_table(
        "messages",
        sa.Column("id", sa.BigInteger(), sa.Identity(always=False), nullable=False),
        sa.Column("seat", sa.Text(), nullable=False),
        sa.Column("at", sa.DateTime(timezone=True), nullable=False),
        sa.Column("kind", sa.Text(), nullable=False),
        sa.Column("sender", sa.Text(), nullable=True),
        sa.Column("row_id", sa.BigInteger(), nullable=True),
        sa.Column("text", sa.Text(), nullable=False),
        sa.Column("read_at", sa.DateTime(timezone=True), nullable=True),
        sa.ForeignKeyConstraint(
            ["seat"],
            ["workboard_private.seats.name"],
        ),
        sa.PrimaryKeyConstraint("id"),
        schema=SCHEMA,
    )
    op.create_index("messages_by_seat", "messages", ["seat", "id"], schema=SCHEMA)
    op.create_index(
        "messages_unread", "messages", ["seat", "id"], schema=SCHEMA, postgresql_where=sa.text("read_at is null")
    )
    op.create_table(
        "takeovers",
        sa.Column("row_id", sa.BigInteger(), nullable=False),
        sa.Column("seat", sa.Text(), nullable=False),
        sa.Column("noticed_at", sa.DateTime(timezone=True), nullable=False),
        sa.Column("due_at", sa.DateTime(timezone=True), nullable=False),
        sa.Column("after_event", sa.BigInteger(), nullable=False),
        sa.Column("commits", sa.ARRAY(sa.Text()), nullable=False),
        sa.ForeignKeyConstraint(
            ["row_id"],
            ["workboard_private.rows.id"],
        ),
        sa.ForeignKeyConstraint(
            ["seat"],
            ["workboard_private.seats.name"],
        ),
        sa.PrimaryKeyConstraint("row_id", "seat"),
        schema=SCHEMA,
    )
