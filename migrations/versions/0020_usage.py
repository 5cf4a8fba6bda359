"""What each attempt used."""

import sqlalchemy as sa
from alembic import op

revision = "0020"
down_revision = "0019"

SCHEMA = "workboard_private"


def upgrade() -> None:
    op.create_table(
        "lease_usage",
        sa.Column("fence", sa.BigInteger, sa.ForeignKey(f"{SCHEMA}.leases.fence"), primary_key=True),
        sa.Column("conversation", sa.Text, primary_key=True),
        sa.Column("model", sa.Text, primary_key=True),
        sa.Column("input_tokens", sa.BigInteger),
        sa.Column("cached_tokens", sa.BigInteger),
        sa.Column("output_tokens", sa.BigInteger),
        sa.Column("cost_usd", sa.Numeric),
        schema=SCHEMA,
    )
