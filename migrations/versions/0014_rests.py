"""Resting accounts, the excuses that spare a row an attempt, and which process makes a send."""

import sqlalchemy as sa
from alembic import op

revision = "0014"
down_revision = "0013"

SCHEMA = "workboard_private"


def upgrade() -> None:
    time = sa.DateTime(timezone=True)
    for table, name in (("holds", "excuse"), ("dispatches", "excuse"), ("dispatches", "process")):
        op.add_column(table, sa.Column(name, sa.Text), schema=SCHEMA)
    op.create_table(
        "rests",
        sa.Column("seat", sa.Text, primary_key=True),
        sa.Column("vendor", sa.Text, nullable=False),
        sa.Column("account", sa.Text, nullable=False),
        sa.Column("reason", sa.Text, nullable=False),
        sa.Column("occurrence", sa.Text, nullable=False),
        sa.Column("strikes", sa.Integer, nullable=False),
        sa.Column("since", time, nullable=False),
        sa.Column("until", time, nullable=False),
        schema=SCHEMA,
    )
