"""Readings of seats, hosts and budgets, and the needs that the operator has been told of."""

import sqlalchemy as sa
from alembic import op

revision = "0013"
down_revision = "0012"

SCHEMA = "workboard_private"


def upgrade() -> None:
    time = sa.DateTime(timezone=True)
    op.create_table(
        "readings",
        sa.Column("kind", sa.Text, primary_key=True),
        sa.Column("subject", sa.Text, primary_key=True),
        sa.Column("state", sa.Text, nullable=False),
        sa.Column("detail", sa.Text, nullable=False),
        sa.Column("token", sa.Text, nullable=False),
        sa.Column("since", time, nullable=False),
        sa.Column("until", time),
        sa.Column("read_at", time, nullable=False),
        sa.Column("reader", sa.Text, nullable=False),
        schema=SCHEMA,
    )
    op.create_table(
        "notices",
        sa.Column("key", sa.Text, primary_key=True),
        sa.Column("sender", sa.Uuid, nullable=False),
        sa.Column("expires_at", time, nullable=False),
        schema=SCHEMA,
    )
