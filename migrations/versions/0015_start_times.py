"""The time before which a row may not start."""

import sqlalchemy as sa
from alembic import op

revision = "0015"
down_revision = "0014"

SCHEMA = "workboard_private"


def upgrade() -> None:
    for table in ("rows", "staged_rows"):
        op.add_column(table, sa.Column("not_before", sa.DateTime(timezone=True)), schema=SCHEMA)
