"""An index of the few unfinished rows that may be a need, so that the needs are found without reading the rest."""

import sqlalchemy as sa
from alembic import op

revision = "0021"
down_revision = "0020"


def upgrade() -> None:
    marked = sa.text(
        "state not in ('done', 'cancelled') and (state in ('in_review', 'blocked')"
        " or kind in ('question', 'root', 'review', 'campaign') or reason is not null or head_commit is not null"
        " or shared or not_before is not null or labels <> '{}')"
    )
    op.create_index("rows_marked", "rows", ["id"], schema="workboard_private", postgresql_where=marked)
