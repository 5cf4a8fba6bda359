"""The route by which a dispatch was delivered."""

import sqlalchemy as sa
from alembic import op

revision = "0017"
down_revision = "0016"


def upgrade() -> None:
    op.add_column("dispatches", sa.Column("route", sa.Text()), schema="workboard_private")
