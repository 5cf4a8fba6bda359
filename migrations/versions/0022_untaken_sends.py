"""An index of the sends that nobody took, so that the needs are found without reading the whole dispatch log."""

import sqlalchemy as sa
from alembic import op

revision = "0022"
down_revision = "0021"


def upgrade() -> None:
    untaken = sa.text("outcome in ('started', 'unknown') and taken_at is null")
    op.create_index(
        "dispatches_untaken", "dispatches", ["row_id"], schema="workboard_private", postgresql_where=untaken
    )
