"""Changes, their merges, and the rules and families that they are judged by.

The rows that are already in review get their changes from `adopt_changes` in sql/, which an import needs as well.
"""

import sqlalchemy as sa
from alembic import op
from sqlalchemy.dialects.postgresql import JSONB

revision = "0011"
down_revision = "0010"

SCHEMA = "workboard_private"


def upgrade() -> None:
    time = sa.DateTime(timezone=True)
    op.add_column("repos", sa.Column("rules", JSONB), schema=SCHEMA)
    for table in ("seats", "leases", "verdicts"):
        op.add_column(table, sa.Column("family", sa.Text), schema=SCHEMA)

    op.create_table(
        "changes",
        sa.Column("id", sa.BigInteger, sa.Identity(), primary_key=True),
        sa.Column("repo", sa.Text, sa.ForeignKey(f"{SCHEMA}.repos.name")),
        sa.Column("state", sa.Text, nullable=False),
        sa.Column("branch", sa.Text),
        sa.Column("pr_url", sa.Text),
        sa.Column("head", sa.Text, nullable=False),
        sa.Column("opened_at", time, nullable=False),
        sa.Column("closed_at", time),
        *(
            sa.Column(name, sa.ARRAY(sa.Text), nullable=False, server_default="{}")
            for name in ("heads", "authors", "families", "labels", "waived")
        ),
        sa.Column("human_paths", JSONB, nullable=False, server_default="{}"),
        sa.Column("waived_head", sa.Text),
        sa.Column("local_rules", JSONB),
        sa.Column("reading", JSONB),
        sa.Column("read_at", time),
        sa.Column("read_error", sa.Text),
        sa.CheckConstraint("state in ('open', 'merged', 'closed')", name="known_change_state"),
        sa.Index("changes_by_state", "state", "repo"),
        sa.Index("changes_by_branch", "branch", postgresql_using="hash"),
        sa.Index("changes_by_pull", "pr_url", postgresql_using="hash"),
        schema=SCHEMA,
    )
    op.create_table(
        "change_rows",
        sa.Column("row_id", sa.BigInteger, sa.ForeignKey(f"{SCHEMA}.rows.id"), primary_key=True),
        sa.Column("change_id", sa.BigInteger, sa.ForeignKey(f"{SCHEMA}.changes.id"), primary_key=True),
        sa.Index("change_rows_by_change", "change_id"),
        schema=SCHEMA,
    )
    op.create_table(
        "merges",
        sa.Column("id", sa.BigInteger, sa.Identity(), primary_key=True),
        sa.Column("change_id", sa.BigInteger, sa.ForeignKey(f"{SCHEMA}.changes.id"), nullable=False),
        sa.Column("head", sa.Text, nullable=False),
        sa.Column("commit", sa.Text),
        sa.Column("seat", sa.Text),
        sa.Column("started_at", time, nullable=False),
        sa.Column("expires_at", time, nullable=False),
        sa.Column("ended_at", time),
        sa.Column("outcome", sa.Text),
        sa.Column("detail", sa.Text),
        sa.Index("merges_by_change", "change_id"),
        schema=SCHEMA,
    )
