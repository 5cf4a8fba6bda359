"""Run by `workboard db upgrade`, inside the transaction that also re-applies functions and views."""

from alembic import context

from workboard.board.tables import all_tables
from workboard.board.tables.base import SCHEMA

context.configure(
    connection=context.config.attributes["connection"],
    target_metadata=all_tables(),
    version_table_schema=SCHEMA,
    include_schemas=True,
)
with context.begin_transaction():
    context.run_migrations()
