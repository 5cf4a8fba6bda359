"""The ledger's units, ticks, and seats' memories."""

import sqlalchemy as sa
from alembic import op
from sqlalchemy.dialects import postgresql

revision = "0007"
down_revision = "0006"

SCHEMA = "workboard_private"


def upgrade() -> None:
    op.create_table(
        "ticks",
        sa.Column("seat", sa.Text(), nullable=False),
        sa.Column("seen", postgresql.JSONB(), nullable=False),
        sa.PrimaryKeyConstraint("seat"),
        schema=SCHEMA,
    )
    op.create_table(
        "memories",
        sa.Column("id", sa.BigInteger(), sa.Identity(always=False), nullable=False),
        sa.Column("seat", sa.Text(), nullable=False),
        sa.Column("everyone", sa.Boolean(), nullable=False),
        sa.Column("at", sa.DateTime(timezone=True), nullable=False),
        sa.Column("text", sa.Text(), nullable=False),
        sa.ForeignKeyConstraint(
            ["seat"],
            ["workboard_private.seats.name"],
        ),
        sa.PrimaryKeyConstraint("id"),
        schema=SCHEMA,
    )
    op.create_index("memories_by_seat", "memories", ["seat", "id"], schema=SCHEMA)
    op.create_table(
        "units",
        sa.Column("row_id", sa.BigInteger(), nullable=False),
        sa.Column("phase", sa.Text(), nullable=True),
        sa.Column("phase_seat", sa.Text(), nullable=True),
        sa.Column("phase_at", sa.DateTime(timezone=True), nullable=True),
        sa.Column("heartbeat_at", sa.DateTime(timezone=True), nullable=True),
        sa.Column("restarts", sa.Integer(), server_default="0", nullable=False),
        sa.Column("lead_restarts", sa.Integer(), server_default="0", nullable=False),
        sa.Column("restart_reason", sa.Text(), nullable=True),
        sa.Column("question", sa.BigInteger(), nullable=True),
        sa.CheckConstraint("phase in ('plan', 'red', 'green', 'review', 'pr', 'drain')", name="known_phase"),
        sa.ForeignKeyConstraint(
            ["question"],
            ["workboard_private.rows.id"],
        ),
        sa.ForeignKeyConstraint(
            ["row_id"],
            ["workboard_private.rows.id"],
        ),
        sa.PrimaryKeyConstraint("row_id"),
        schema=SCHEMA,
    )
