"""Every grant of a lease, kept as the history of attempts. The two unique indexes are the one-holder rule."""

from sqlalchemy import BigInteger, Boolean, Column, ForeignKey, Identity, Index, Integer, Interval, Table, Text, text
from sqlalchemy.sql.elements import TextClause

from workboard.board.tables.base import Time, metadata


def _open_by(column: str) -> TextClause:
    """Restrict an index to open leases, and keep it from queries that don't compare `column`.

    An index that was empty at the last ANALYZE looks free, and the planner would read all of it for any open lease.
    """
    return text(f"ended_at is null and {column} is not null")


leases = Table(
    "leases",
    metadata,
    Column("fence", BigInteger, Identity(), primary_key=True),
    Column("seat", Text, ForeignKey("seats.name"), nullable=False),
    Column("family", Text),  # the seat's when it took the rows
    Column("unit", Text, nullable=False, server_default=""),
    Column("instance", Text, nullable=False),
    Column("process", Text),
    Column("repo", Text),
    Column("term", Interval, nullable=False),
    Column("granted_at", Time, nullable=False),
    Column("expires_at", Time, nullable=False),
    Column("extensions", Integer, nullable=False, server_default="0"),
    Column("ended_at", Time),
    Column("outcome", Text),
    Column("machine", Text),
    Column("worktree", Text),
    Column("branch", Text),
    Column("base_commit", Text),
    Column("worktree_ready", Boolean, nullable=False, server_default="false"),
    Index("one_claim_per_identity", "seat", "unit", unique=True, postgresql_where=text("ended_at is null")),
    Index("leases_by_expiry", "expires_at", postgresql_where=_open_by("expires_at")),
    Index("leases_by_seat", "seat", "fence"),
)

holds = Table(
    "holds",
    metadata,
    Column("row_id", BigInteger, ForeignKey("rows.id"), primary_key=True),
    Column("fence", BigInteger, ForeignKey("leases.fence"), primary_key=True),
    Column("ended_at", Time),
    Column("outcome", Text),
    Column("ended_by", Text),
    Column("left_in", Text),
    Column("reason", Text),
    Column("excuse", Text),  # why its ending was not the row's fault
    Index("one_holder_per_row", "row_id", unique=True, postgresql_where=_open_by("row_id")),
    Index("holds_by_fence", "fence"),
    Index("holds_expired", "row_id", postgresql_where=text("outcome = 'expired'")),
)
