"""What lets a search for free rows pass over those that wait. `rebuild_queue` in sql/ fills both in."""

import sqlalchemy as sa
from alembic import op

revision = "0016"
down_revision = "0015"

SCHEMA = "workboard_private"


def upgrade() -> None:
    op.add_column("rows", sa.Column("awaiting", sa.Boolean, nullable=False, server_default="false"), schema=SCHEMA)
    queued = sa.text("state = 'ready' and not awaiting")
    op.create_index("rows_queued", "rows", ["priority", "id"], schema=SCHEMA, postgresql_where=queued)
    op.create_index("rows_queued_by_repo", "rows", ["repo", "priority", "id"], schema=SCHEMA, postgresql_where=queued)
    op.create_table(
        "path_folders",
        sa.Column("row_id", sa.BigInteger, primary_key=True),
        sa.Column("folder", sa.BigInteger, primary_key=True),
        sa.Column("whole", sa.Boolean, nullable=False),
        sa.Column("place", sa.Integer, nullable=False),
        sa.Column("state", sa.Text, nullable=False),
        schema=SCHEMA,
    )
    op.create_index(
        "path_folders_by_state", "path_folders", ["state", "folder", "whole", "row_id", "place"], schema=SCHEMA
    )
