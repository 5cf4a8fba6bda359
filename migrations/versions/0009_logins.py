"""Logins."""

import sqlalchemy as sa
from alembic import op

revision = "0009"
down_revision = "0008"

SCHEMA = "workboard_private"


def upgrade() -> None:
    op.create_table(
        "logins",
        sa.Column("name", sa.Text(), nullable=False),
        sa.Column("role", sa.Text(), nullable=False),
        sa.Column("kind", sa.Text(), nullable=False),
        sa.CheckConstraint("kind in ('dashboard', 'seat', 'operator')", name="login_kind_is_known"),
        sa.PrimaryKeyConstraint("name"),
        sa.UniqueConstraint("role"),
        schema=SCHEMA,
    )
