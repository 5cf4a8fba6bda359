"""Rows, leases and the event log."""

import sqlalchemy as sa
from alembic import op
from sqlalchemy.dialects import postgresql

revision = "0001"
down_revision = None

SCHEMA = "workboard_private"


def upgrade() -> None:
    op.create_table(
        "events",
        sa.Column("seq", sa.BigInteger(), autoincrement=False, nullable=False),
        sa.Column("at", sa.DateTime(timezone=True), nullable=False),
        sa.Column("kind", sa.Text(), nullable=False),
        sa.Column("row_id", sa.BigInteger(), nullable=True),
        sa.Column("seat", sa.Text(), nullable=True),
        sa.Column("data", postgresql.JSONB(), nullable=False),
        sa.PrimaryKeyConstraint("seq"),
        schema=SCHEMA,
    )
    op.create_index("events_by_row", "events", ["row_id", "seq"], schema=SCHEMA)
    op.create_table(
        "head",
        sa.Column("only_row", sa.Boolean(), server_default="true", nullable=False),
        sa.Column("writes", sa.BigInteger(), server_default="0", nullable=False),
        sa.Column("last_event", sa.BigInteger(), server_default="0", nullable=False),
        sa.Column("schema_level", sa.Integer(), server_default="0", nullable=False),
        sa.Column("roster_digest", sa.Text(), nullable=True),
        sa.CheckConstraint("only_row", name="head_has_one_row"),
        sa.PrimaryKeyConstraint("only_row"),
        schema=SCHEMA,
    )
    op.create_table(
        "repos",
        sa.Column("name", sa.Text(), nullable=False),
        sa.Column("max_units", sa.Integer(), nullable=True),
        sa.Column("max_reviews", sa.Integer(), nullable=True),
        sa.Column("active", sa.Boolean(), nullable=False),
        sa.PrimaryKeyConstraint("name"),
        schema=SCHEMA,
    )
    op.create_table(
        "requests",
        sa.Column("id", sa.Uuid(), nullable=False),
        sa.Column("at", sa.DateTime(timezone=True), nullable=False),
        sa.Column("answer", postgresql.JSONB(), nullable=False),
        sa.PrimaryKeyConstraint("id"),
        schema=SCHEMA,
    )
    op.create_index("requests_by_age", "requests", ["at"], schema=SCHEMA)
    op.create_table(
        "seats",
        sa.Column("name", sa.Text(), nullable=False),
        sa.Column("vendor", sa.Text(), nullable=False),
        sa.Column("model", sa.Text(), nullable=True),
        sa.Column("effort", sa.Text(), nullable=True),
        sa.Column("host", sa.Text(), nullable=True),
        sa.Column("account", sa.Text(), nullable=True),
        sa.Column("can", sa.ARRAY(sa.Text()), nullable=False),
        sa.Column("active", sa.Boolean(), nullable=False),
        sa.PrimaryKeyConstraint("name"),
        schema=SCHEMA,
    )
    op.create_table(
        "tallies",
        sa.Column("state", sa.Text(), nullable=False),
        sa.Column("repo", sa.Text(), nullable=False),
        sa.Column("kind", sa.Text(), nullable=False),
        sa.Column("count", sa.BigInteger(), nullable=False),
        sa.PrimaryKeyConstraint("state", "repo", "kind"),
        schema=SCHEMA,
    )
    op.create_table(
        "leases",
        sa.Column("fence", sa.BigInteger(), sa.Identity(always=False), nullable=False),
        sa.Column("seat", sa.Text(), nullable=False),
        sa.Column("unit", sa.Text(), server_default="", nullable=False),
        sa.Column("instance", sa.Text(), nullable=False),
        sa.Column("process", sa.Text(), nullable=True),
        sa.Column("repo", sa.Text(), nullable=True),
        sa.Column("term", sa.Interval(), nullable=False),
        sa.Column("granted_at", sa.DateTime(timezone=True), nullable=False),
        sa.Column("expires_at", sa.DateTime(timezone=True), nullable=False),
        sa.Column("extensions", sa.Integer(), server_default="0", nullable=False),
        sa.Column("ended_at", sa.DateTime(timezone=True), nullable=True),
        sa.Column("outcome", sa.Text(), nullable=True),
        sa.Column("machine", sa.Text(), nullable=True),
        sa.Column("worktree", sa.Text(), nullable=True),
        sa.Column("branch", sa.Text(), nullable=True),
        sa.Column("base_commit", sa.Text(), nullable=True),
        sa.Column("worktree_ready", sa.Boolean(), server_default="false", nullable=False),
        sa.ForeignKeyConstraint(
            ["seat"],
            ["workboard_private.seats.name"],
        ),
        sa.PrimaryKeyConstraint("fence"),
        schema=SCHEMA,
    )
    op.create_index(
        "leases_by_expiry", "leases", ["expires_at"], schema=SCHEMA, postgresql_where=sa.text("ended_at is null")
    )
    op.create_index("leases_by_seat", "leases", ["seat", "fence"], schema=SCHEMA)
    op.create_index(
        "one_claim_per_identity",
        "leases",
        ["seat", "unit"],
        unique=True,
        schema=SCHEMA,
        postgresql_where=sa.text("ended_at is null"),
    )
    op.create_table(
        "rows",
        sa.Column("id", sa.BigInteger(), sa.Identity(always=False), nullable=False),
        sa.Column("kind", sa.Text(), nullable=False),
        sa.Column("state", sa.Text(), nullable=False),
        sa.Column("priority", sa.SmallInteger(), server_default="2", nullable=False),
        sa.Column("repo", sa.Text(), nullable=True),
        sa.Column("labels", sa.ARRAY(sa.Text()), server_default="{}", nullable=False),
        sa.Column("parent", sa.BigInteger(), nullable=True),
        sa.Column("paths", sa.ARRAY(sa.Text()), server_default="{}", nullable=False),
        sa.Column("shared", sa.Boolean(), server_default="false", nullable=False),
        sa.Column("reason", sa.Text(), nullable=True),
        sa.Column("evidence", sa.Text(), nullable=True),
        sa.Column("branch", sa.Text(), nullable=True),
        sa.Column("head_commit", sa.Text(), nullable=True),
        sa.Column("pr_url", sa.Text(), nullable=True),
        sa.Column("brief_waiver", sa.Text(), nullable=True),
        sa.Column("revision", sa.Integer(), server_default="1", nullable=False),
        sa.Column("source_id", sa.Text(), nullable=True),
        sa.Column("created_by", sa.Text(), nullable=True),
        sa.Column("created_at", sa.DateTime(timezone=True), nullable=False),
        sa.Column("updated_at", sa.DateTime(timezone=True), nullable=False),
        sa.Column("finished_at", sa.DateTime(timezone=True), nullable=True),
        sa.CheckConstraint(
            "kind in ('feature', 'fix', 'chore', 'review', 'research', 'question', 'root', 'campaign')",
            name="known_kind",
        ),
        sa.CheckConstraint("state <> 'done' or coalesce(evidence, '') ~ '\\S'", name="done_needs_evidence"),
        sa.CheckConstraint(
            "state in ('inbox', 'ready', 'in_review', 'done', 'blocked', 'cancelled')", name="known_state"
        ),
        sa.CheckConstraint(
            "state not in ('blocked', 'cancelled') or coalesce(reason, '') ~ '\\S'", name="stop_needs_reason"
        ),
        sa.CheckConstraint("parent <> id", name="not_its_own_parent"),
        sa.CheckConstraint("priority between 0 and 4", name="known_priority"),
        sa.ForeignKeyConstraint(
            ["parent"],
            ["workboard_private.rows.id"],
        ),
        sa.ForeignKeyConstraint(
            ["repo"],
            ["workboard_private.repos.name"],
        ),
        sa.PrimaryKeyConstraint("id"),
        schema=SCHEMA,
    )
    op.create_index("rows_by_parent", "rows", ["parent"], schema=SCHEMA, postgresql_where=sa.text("parent is not null"))
    op.create_index(
        "rows_by_source", "rows", ["source_id"], schema=SCHEMA, postgresql_where=sa.text("source_id is not null")
    )
    op.create_index("rows_in_order", "rows", ["state", "priority", "id"], schema=SCHEMA)
    op.create_index("rows_in_order_by_repo", "rows", ["repo", "state", "priority", "id"], schema=SCHEMA)
    op.create_index(
        "rows_shared",
        "rows",
        ["repo"],
        schema=SCHEMA,
        postgresql_where=sa.text("shared and state not in ('done', 'cancelled')"),
    )
    op.create_table(
        "briefs",
        sa.Column("row_id", sa.BigInteger(), nullable=False),
        sa.Column("title", sa.Text(), nullable=False),
        sa.Column("title_key", sa.Text(), nullable=False),
        sa.Column("body", sa.Text(), nullable=False),
        sa.Column("extra", postgresql.JSONB(), server_default="{}", nullable=False),
        sa.Column(
            "search",
            postgresql.TSVECTOR(),
            nullable=True,
        ),
        sa.CheckConstraint("title ~ '\\S'", name="has_a_title"),
        sa.ForeignKeyConstraint(
            ["row_id"],
            ["workboard_private.rows.id"],
        ),
        sa.PrimaryKeyConstraint("row_id"),
        schema=SCHEMA,
    )
    op.create_index("briefs_by_title", "briefs", ["title_key"], schema=SCHEMA, postgresql_using="hash")
    op.create_index("briefs_search", "briefs", ["search"], schema=SCHEMA, postgresql_using="gin")
    op.create_table(
        "dependencies",
        sa.Column("row_id", sa.BigInteger(), nullable=False),
        sa.Column("after_id", sa.BigInteger(), nullable=False),
        sa.CheckConstraint("row_id <> after_id", name="not_after_itself"),
        sa.ForeignKeyConstraint(
            ["after_id"],
            ["workboard_private.rows.id"],
        ),
        sa.ForeignKeyConstraint(
            ["row_id"],
            ["workboard_private.rows.id"],
        ),
        sa.PrimaryKeyConstraint("row_id", "after_id"),
        schema=SCHEMA,
    )
    op.create_index("dependencies_by_target", "dependencies", ["after_id"], schema=SCHEMA)
    op.create_table(
        "holds",
        sa.Column("row_id", sa.BigInteger(), nullable=False),
        sa.Column("fence", sa.BigInteger(), nullable=False),
        sa.Column("ended_at", sa.DateTime(timezone=True), nullable=True),
        sa.Column("outcome", sa.Text(), nullable=True),
        sa.Column("ended_by", sa.Text(), nullable=True),
        sa.Column("left_in", sa.Text(), nullable=True),
        sa.Column("reason", sa.Text(), nullable=True),
        sa.ForeignKeyConstraint(
            ["fence"],
            ["workboard_private.leases.fence"],
        ),
        sa.ForeignKeyConstraint(
            ["row_id"],
            ["workboard_private.rows.id"],
        ),
        sa.PrimaryKeyConstraint("row_id", "fence"),
        schema=SCHEMA,
    )
    op.create_index("holds_by_fence", "holds", ["fence"], schema=SCHEMA)
    op.create_index(
        "one_holder_per_row",
        "holds",
        ["row_id"],
        unique=True,
        schema=SCHEMA,
        postgresql_where=sa.text("ended_at is null"),
    )
    op.create_table(
        "links",
        sa.Column("row_id", sa.BigInteger(), nullable=False),
        sa.Column("kind", sa.Text(), nullable=False),
        sa.Column("target", sa.Text(), nullable=False),
        sa.Column("target_id", sa.BigInteger(), nullable=True),
        sa.ForeignKeyConstraint(
            ["row_id"],
            ["workboard_private.rows.id"],
        ),
        sa.ForeignKeyConstraint(
            ["target_id"],
            ["workboard_private.rows.id"],
        ),
        sa.PrimaryKeyConstraint("row_id", "kind", "target"),
        schema=SCHEMA,
    )
    op.create_table(
        "notes",
        sa.Column("id", sa.BigInteger(), sa.Identity(always=False), nullable=False),
        sa.Column("row_id", sa.BigInteger(), nullable=False),
        sa.Column("at", sa.DateTime(timezone=True), nullable=False),
        sa.Column("author", sa.Text(), nullable=True),
        sa.Column("text", sa.Text(), nullable=False),
        sa.ForeignKeyConstraint(
            ["row_id"],
            ["workboard_private.rows.id"],
        ),
        sa.PrimaryKeyConstraint("id"),
        schema=SCHEMA,
    )
    op.create_index("notes_by_row", "notes", ["row_id", "id"], schema=SCHEMA)
    op.execute("insert into workboard_private.head default values")
