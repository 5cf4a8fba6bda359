"""Quota readings."""

import sqlalchemy as sa
from alembic import op
from sqlalchemy.dialects.postgresql import JSONB

revision = "0004"
down_revision = "0003"

SCHEMA = "workboard_private"


def upgrade() -> None:
    op.create_table(
        "meters",
        sa.Column("vendor", sa.Text(), primary_key=True),
        sa.Column("account", sa.Text(), primary_key=True),
        sa.Column("reader", sa.Text(), primary_key=True),
        sa.Column("source", sa.Text(), nullable=False),
        sa.Column("read_at", sa.DateTime(timezone=True), nullable=False),
        sa.Column("data_at", sa.DateTime(timezone=True)),
        sa.Column("windows", JSONB()),
        sa.Column("problem", sa.Text()),
        sa.Column("expires_at", sa.DateTime(timezone=True)),
        schema=SCHEMA,
    )
    op.create_table(
        "meter_samples",
        sa.Column("vendor", sa.Text(), primary_key=True),
        sa.Column("account", sa.Text(), primary_key=True),
        sa.Column("fingerprint", sa.Text(), primary_key=True),
        sa.Column("data_at", sa.DateTime(timezone=True), nullable=False),
        sa.Column("windows", JSONB(), nullable=False),
        schema=SCHEMA,
    )
    op.create_index("meter_samples_by_time", "meter_samples", ["vendor", "account", "data_at"], schema=SCHEMA)
