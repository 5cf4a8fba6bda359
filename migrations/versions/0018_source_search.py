"""An index to find an imported row by its id there, in any letter case."""

import sqlalchemy as sa
from alembic import op

revision = "0018"
down_revision = "0017"

SCHEMA = "workboard_private"


def upgrade() -> None:
    imported = sa.text("source_id is not null")
    op.create_index(
        "rows_by_source_in_any_case", "rows", [sa.text("lower(source_id)")], schema=SCHEMA, postgresql_where=imported
    )
