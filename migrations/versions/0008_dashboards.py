"""Indexes for the operator's screens."""

import sqlalchemy as sa
from alembic import op

revision = "0008"
down_revision = "0007"

SCHEMA = "workboard_private"


def upgrade() -> None:
    finished = sa.text("state in ('done', 'cancelled')")
    for_people = sa.text("kind in ('question', 'root', 'review') and state in ('inbox', 'ready')")
    op.create_index("rows_by_finish", "rows", ["state", "finished_at", "id"], schema=SCHEMA, postgresql_where=finished)
    op.create_index("rows_for_people", "rows", ["kind", "id"], schema=SCHEMA, postgresql_where=for_people)
    op.create_index(
        "holds_expired", "holds", ["row_id"], schema=SCHEMA, postgresql_where=sa.text("outcome = 'expired'")
    )
    op.create_index("dispatches_by_time", "dispatches", ["at"], schema=SCHEMA)
