"""Where imported rows came from, and the staging tables."""

import sqlalchemy as sa
from alembic import op
from sqlalchemy.dialects.postgresql import JSONB, TSVECTOR

revision = "0002"
down_revision = "0001"

SCHEMA = "workboard_private"
Time = sa.DateTime(timezone=True)


def upgrade() -> None:
    op.create_table(
        "origins",
        sa.Column("row_id", sa.BigInteger, sa.ForeignKey(f"{SCHEMA}.rows.id"), primary_key=True),
        sa.Column("format", sa.Text, nullable=False),
        sa.Column("baseline", JSONB, nullable=False),
        sa.Column("parent", sa.BigInteger),
        sa.Column("after", sa.ARRAY(sa.BigInteger), nullable=False),
        schema=SCHEMA,
    )
    op.create_table(
        "staged_rows",
        sa.Column("import_id", sa.Uuid, primary_key=True),
        sa.Column("id", sa.BigInteger, primary_key=True),
        sa.Column("staged_at", Time, nullable=False, server_default=sa.func.now()),
        sa.Column("priority", sa.SmallInteger),
        sa.Column("parent", sa.BigInteger),
        sa.Column("baseline_parent", sa.BigInteger),
        *(sa.Column(name, sa.Text) for name in ("source_id", "title", "title_key", "body", "kind", "state", "repo")),
        *(sa.Column(name, sa.Text) for name in ("reason", "evidence", "waiver", "created_by")),
        *(sa.Column(name, Time) for name in ("created_at", "updated_at", "finished_at")),
        *(sa.Column(name, sa.ARRAY(sa.Text)) for name in ("labels", "changed")),
        *(sa.Column(name, sa.ARRAY(sa.BigInteger)) for name in ("after", "baseline_after")),
        *(sa.Column(name, JSONB) for name in ("extra", "notes", "links", "baseline")),
        sa.Column("search", TSVECTOR),
        schema=SCHEMA,
        prefixes=["UNLOGGED"],
    )
    op.create_table(
        "staged_lines",
        sa.Column("import_id", sa.Uuid, primary_key=True),
        sa.Column("kind", sa.Text, primary_key=True),
        sa.Column("place", sa.BigInteger, primary_key=True),
        sa.Column("staged_at", Time, nullable=False),
        sa.Column("line", JSONB, nullable=False),
        sa.Column("search", TSVECTOR),
        schema=SCHEMA,
        prefixes=["UNLOGGED"],
    )
