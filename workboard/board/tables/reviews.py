"""What happens to a change after it is pushed: verdicts, review rows, deploys and the removal of its worktrees."""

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

from workboard.board.tables.base import Time, metadata

verdicts = Table(
    "verdicts",
    metadata,
    Column("id", BigInteger, Identity(), primary_key=True),
    Column("row_id", BigInteger, ForeignKey("rows.id"), nullable=False),
    Column("at", Time, nullable=False),
    Column("reviewer", Text, nullable=False),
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
