"""Schedules' last runs, and the issues that have rows."""

import sqlalchemy as sa
from alembic import op
from sqlalchemy.dialects.postgresql import JSONB

revision = "0019"
down_revision = "0018"

SCHEMA = "workboard_private"


def upgrade() -> None:
    op.create_table(
        "schedules",
        sa.Column("name", sa.Text, primary_key=True),
        sa.Column("times", sa.Text, nullable=False),
        sa.Column("since", sa.DateTime(timezone=True), nullable=False),
        sa.Column("campaign", sa.BigInteger, sa.ForeignKey(f"{SCHEMA}.rows.id")),
        schema=SCHEMA,
    )
    op.create_table(
        "issues",
        sa.Column("row_id", sa.BigInteger, sa.ForeignKey(f"{SCHEMA}.rows.id"), primary_key=True),
        sa.Column("repo", sa.Text, nullable=False),
        sa.Column("number", sa.BigInteger, nullable=False),
        sa.Column("digest", sa.Text, nullable=False),
        sa.Column("withdrawn", sa.Text),
        sa.Column("said", JSONB),
        sa.UniqueConstraint("repo", "number", name="one_row_an_issue"),
        schema=SCHEMA,
    )
