"""Inboxes and watches."""

import sqlalchemy as sa
from alembic import op

revision = "0006"
down_revision = "0001"

SCHEMA = "workboard_private"


def upgrade() -> None:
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
