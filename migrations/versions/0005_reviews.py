"""Verdicts, review rows, deploys and cleanups."""

import sqlalchemy as sa
from alembic import op

revision = "0005"
down_revision = "0004"

SCHEMA = "workboard_private"


def upgrade() -> None:
    op.create_table(
        "deploys",
        sa.Column("id", sa.BigInteger(), sa.Identity(always=False), nullable=False),
        sa.Column("repo", sa.Text(), nullable=False),
        sa.Column("commit", sa.Text(), nullable=False),
        sa.Column("carried", sa.ARRAY(sa.BigInteger()), nullable=False),
        sa.Column("seat", sa.Text(), nullable=True),
        sa.Column("place", sa.Text(), nullable=False),
        sa.Column("started_at", sa.DateTime(timezone=True), nullable=False),
        sa.Column("deadline", sa.DateTime(timezone=True), nullable=False),
        sa.Column("finished_at", sa.DateTime(timezone=True), nullable=True),
        sa.Column("outcome", sa.Text(), nullable=True),
        sa.ForeignKeyConstraint(
            ["repo"],
            ["workboard_private.repos.name"],
        ),
        sa.PrimaryKeyConstraint("id"),
        schema=SCHEMA,
    )
    op.create_index(
        "one_deploy_per_repo",
        "deploys",
        ["repo"],
        unique=True,
        schema=SCHEMA,
        postgresql_where=sa.text("outcome is null"),
    )
    op.create_table(
        "cleanups",
        sa.Column("fence", sa.BigInteger(), nullable=False),
        sa.Column("at", sa.DateTime(timezone=True), nullable=False),
        sa.ForeignKeyConstraint(
            ["fence"],
            ["workboard_private.leases.fence"],
        ),
        sa.PrimaryKeyConstraint("fence"),
        schema=SCHEMA,
    )
    op.create_table(
        "review_requests",
        sa.Column("review_id", sa.BigInteger(), nullable=False),
        sa.Column("row_id", sa.BigInteger(), nullable=False),
        sa.Column("commit", sa.Text(), nullable=False),
        sa.Column("for_human", sa.Boolean(), nullable=False),
        sa.ForeignKeyConstraint(
            ["review_id"],
            ["workboard_private.rows.id"],
        ),
        sa.ForeignKeyConstraint(
            ["row_id"],
            ["workboard_private.rows.id"],
        ),
        sa.PrimaryKeyConstraint("review_id"),
        schema=SCHEMA,
    )
    op.create_index("review_requests_by_row", "review_requests", ["row_id"], schema=SCHEMA)
    op.create_table(
        "verdicts",
        sa.Column("id", sa.BigInteger(), sa.Identity(always=False), nullable=False),
        sa.Column("row_id", sa.BigInteger(), nullable=False),
        sa.Column("at", sa.DateTime(timezone=True), nullable=False),
        sa.Column("reviewer", sa.Text(), nullable=False),
        sa.Column("decision", sa.Text(), nullable=False),
        sa.Column("commit", sa.Text(), nullable=False),
        sa.Column("comment_id", sa.BigInteger(), nullable=True),
        sa.CheckConstraint("commit ~ '^[0-9a-f]{40}([0-9a-f]{24})?$'", name="names_a_full_commit"),
        sa.CheckConstraint("decision in ('approve', 'changes')", name="known_decision"),
        sa.ForeignKeyConstraint(
            ["row_id"],
            ["workboard_private.rows.id"],
        ),
        sa.PrimaryKeyConstraint("id"),
        schema=SCHEMA,
    )
    op.create_index("verdicts_by_row", "verdicts", ["row_id", "id"], schema=SCHEMA)
