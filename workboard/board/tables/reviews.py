"""Changes, and what happens to one: verdicts, review rows, merges, deploys and the removal of its worktrees."""

from sqlalchemy import (
    ARRAY,
    BigInteger,
    Boolean,
    CheckConstraint,
    Column,
    ForeignKey,
    Identity,
    Index,
    Table,
    Text,
    text,
)
from sqlalchemy.dialects.postgresql import JSONB

from workboard.board.tables.base import Time, metadata

changes = Table(
    "changes",
    metadata,
    Column("id", BigInteger, Identity(), primary_key=True),
    Column("repo", Text, ForeignKey("repos.name")),
    Column("state", Text, nullable=False),
    Column("branch", Text),
    Column("pr_url", Text),
    Column("head", Text, nullable=False),
    Column("opened_at", Time, nullable=False),
    Column("closed_at", Time),
    # Facts, which only grow. `human_paths` maps each pattern of the rules that it has touched to a file.
    Column("heads", ARRAY(Text), nullable=False, server_default="{}"),
    Column("authors", ARRAY(Text), nullable=False, server_default="{}"),
    Column("families", ARRAY(Text), nullable=False, server_default="{}"),
    Column("labels", ARRAY(Text), nullable=False, server_default="{}"),
    Column("human_paths", JSONB, nullable=False, server_default="{}"),
    # The obstacles that a person has waived, and the head that this holds for.
    Column("waived", ARRAY(Text), nullable=False, server_default="{}"),
    Column("waived_head", Text),
    # The last look at the forge: see `as_seen` in sql/.
    Column("local_rules", JSONB),
    Column("reading", JSONB),
    Column("read_at", Time),
    Column("read_error", Text),
    CheckConstraint("state in ('open', 'merged', 'closed')", name="known_change_state"),
    Index("changes_by_state", "state", "repo"),
    Index("changes_by_branch", "branch", postgresql_using="hash"),
    Index("changes_by_pull", "pr_url", postgresql_using="hash"),
)

change_rows = Table(
    "change_rows",
    metadata,
    Column("row_id", BigInteger, ForeignKey("rows.id"), primary_key=True),
    Column("change_id", BigInteger, ForeignKey("changes.id"), primary_key=True),
    Index("change_rows_by_change", "change_id"),
)

# Each try to merge a change. One with no outcome marks it as merging until it expires; `commit` may have been pushed.
merges = Table(
    "merges",
    metadata,
    Column("id", BigInteger, Identity(), primary_key=True),
    Column("change_id", BigInteger, ForeignKey("changes.id"), nullable=False),
    Column("head", Text, nullable=False),
    Column("commit", Text),
    Column("seat", Text),
    Column("started_at", Time, nullable=False),
    Column("expires_at", Time, nullable=False),
    Column("ended_at", Time),
    Column("outcome", Text),
    Column("detail", Text),
    Index("merges_by_change", "change_id"),
)

verdicts = Table(
    "verdicts",
    metadata,
    Column("id", BigInteger, Identity(), primary_key=True),
    Column("row_id", BigInteger, ForeignKey("rows.id"), nullable=False),
    Column("at", Time, nullable=False),
    Column("reviewer", Text, nullable=False),
    Column("family", Text),  # the reviewer's at that time
    Column("decision", Text, nullable=False),
    Column("commit", Text, nullable=False),
    Column("comment_id", BigInteger),
    CheckConstraint("decision in ('approve', 'changes')", name="known_decision"),
    CheckConstraint("commit ~ '^[0-9a-f]{40}([0-9a-f]{24})?$'", name="names_a_full_commit"),
    Index("verdicts_by_row", "row_id", "id"),
)

review_requests = Table(
    "review_requests",
    metadata,
    Column("review_id", BigInteger, ForeignKey("rows.id"), primary_key=True),
    Column("row_id", BigInteger, ForeignKey("rows.id"), nullable=False),
    Column("commit", Text, nullable=False),
    Column("for_human", Boolean, nullable=False),
    Index("review_requests_by_row", "row_id"),
)

deploys = Table(
    "deploys",
    metadata,
    Column("id", BigInteger, Identity(), primary_key=True),
    Column("repo", Text, ForeignKey("repos.name"), nullable=False),
    Column("commit", Text, nullable=False),
    Column("carried", ARRAY(BigInteger), nullable=False),
    Column("seat", Text),
    Column("place", Text, nullable=False),
    Column("started_at", Time, nullable=False),
    Column("deadline", Time, nullable=False),
    Column("finished_at", Time),
    Column("outcome", Text),
    Index("one_deploy_per_repo", "repo", unique=True, postgresql_where=text("outcome is null")),
)

cleanups = Table(
    "cleanups",
    metadata,
    Column("fence", BigInteger, ForeignKey("leases.fence"), primary_key=True),
    Column("at", Time, nullable=False),
)
