"""Rows, their text, and how they relate."""

from sqlalchemy import (
    ARRAY,
    BigInteger,
    Boolean,
    CheckConstraint,
    Column,
    ForeignKey,
    Identity,
    Index,
    Integer,
    SmallInteger,
    Table,
    Text,
    text,
)
from sqlalchemy.dialects.postgresql import JSONB, TSVECTOR

from workboard.board.tables.base import Time, metadata

_QUEUED = text("state = 'ready' and not awaiting")
_MARKED = text(
    "state not in ('done', 'cancelled') and (state in ('in_review', 'blocked')"
    " or kind in ('question', 'root', 'review', 'campaign') or reason is not null or head_commit is not null"
    " or shared or not_before is not null or labels <> '{}')"
)

rows = Table(
    "rows",
    metadata,
    Column("id", BigInteger, Identity(), primary_key=True),
    Column("kind", Text, nullable=False),
    Column("state", Text, nullable=False),
    Column("priority", SmallInteger, nullable=False, server_default="2"),
    Column("repo", Text, ForeignKey("repos.name")),
    Column("labels", ARRAY(Text), nullable=False, server_default="{}"),
    Column("parent", BigInteger, ForeignKey("rows.id")),
    Column("paths", ARRAY(Text), nullable=False, server_default="{}"),
    Column("shared", Boolean, nullable=False, server_default="false"),
    Column("reason", Text),
    Column("evidence", Text),
    Column("branch", Text),
    Column("head_commit", Text),
    Column("pr_url", Text),
    Column("brief_waiver", Text),
    Column("revision", Integer, nullable=False, server_default="1"),
    Column("source_id", Text),
    Column("created_by", Text),
    Column("created_at", Time, nullable=False),
    Column("updated_at", Time, nullable=False),
    Column("finished_at", Time),
    Column("not_before", Time),
    Column("awaiting", Boolean, nullable=False, server_default="false"),  # derived: see sql/helpers/queue.sql
    CheckConstraint(
        "kind in ('feature', 'fix', 'chore', 'review', 'research', 'question', 'root', 'campaign')", name="known_kind"
    ),
    CheckConstraint("state in ('inbox', 'ready', 'in_review', 'done', 'blocked', 'cancelled')", name="known_state"),
    CheckConstraint("priority between 0 and 4", name="known_priority"),
    CheckConstraint(r"state <> 'done' or coalesce(evidence, '') ~ '\S'", name="done_needs_evidence"),
    CheckConstraint(r"state not in ('blocked', 'cancelled') or coalesce(reason, '') ~ '\S'", name="stop_needs_reason"),
    CheckConstraint("parent <> id", name="not_its_own_parent"),
    Index("rows_in_order", "state", "priority", "id"),
    Index("rows_in_order_by_repo", "repo", "state", "priority", "id"),
    Index("rows_queued", "priority", "id", postgresql_where=_QUEUED),
    Index("rows_queued_by_repo", "repo", "priority", "id", postgresql_where=_QUEUED),
    Index("rows_marked", "id", postgresql_where=_MARKED),  # see sql/helpers/wait_search.sql
    Index("rows_by_parent", "parent", postgresql_where=text("parent is not null")),
    Index("rows_by_source", "source_id", postgresql_where=text("source_id is not null")),
    Index("rows_by_source_in_any_case", text("lower(source_id)"), postgresql_where=text("source_id is not null")),
    Index("rows_shared", "repo", postgresql_where=text("shared and state not in ('done', 'cancelled')")),
    # These keep the operator's screens as quick on a long history as on a short one.
    Index("rows_by_finish", "state", "finished_at", "id", postgresql_where=text("state in ('done', 'cancelled')")),
    Index(
        "rows_for_people",
        "kind",
        "id",
        postgresql_where=text("kind in ('question', 'root', 'review') and state in ('inbox', 'ready')"),
    ),
)

# Apart from `rows`, so that a change of state copies no text and touches no full-text index.
briefs = Table(
    "briefs",
    metadata,
    Column("row_id", BigInteger, ForeignKey("rows.id"), primary_key=True),
    Column("title", Text, nullable=False),
    Column("title_key", Text, nullable=False),
    Column("body", Text, nullable=False),
    Column("extra", JSONB, nullable=False, server_default="{}"),
    Column("search", TSVECTOR),
    CheckConstraint(r"title ~ '\S'", name="has_a_title"),
    Index("briefs_search", "search", postgresql_using="gin"),
    Index("briefs_by_title", "title_key", postgresql_using="hash"),
)

notes = Table(
    "notes",
    metadata,
    Column("id", BigInteger, Identity(), primary_key=True),
    Column("row_id", BigInteger, ForeignKey("rows.id"), nullable=False),
    Column("at", Time, nullable=False),
    Column("author", Text),
    Column("text", Text, nullable=False),
    Index("notes_by_row", "row_id", "id"),
)

dependencies = Table(
    "dependencies",
    metadata,
    Column("row_id", BigInteger, ForeignKey("rows.id"), primary_key=True),
    Column("after_id", BigInteger, ForeignKey("rows.id"), primary_key=True),
    CheckConstraint("row_id <> after_id", name="not_after_itself"),
    Index("dependencies_by_target", "after_id"),
)

# Relations that hold nothing back. `target` is the name as written; `target_id` is its row, if it has one.
links = Table(
    "links",
    metadata,
    Column("row_id", BigInteger, ForeignKey("rows.id"), primary_key=True),
    Column("kind", Text, primary_key=True),
    Column("target", Text, primary_key=True),
    Column("target_id", BigInteger, ForeignKey("rows.id")),
)

# Each folder of each path of the unfinished rows, kept by triggers: see sql/helpers/queue.sql.
path_folders = Table(
    "path_folders",
    metadata,
    Column("row_id", BigInteger, primary_key=True),
    Column("folder", BigInteger, primary_key=True),
    Column("whole", Boolean, nullable=False),
    Column("place", Integer, nullable=False),
    Column("state", Text, nullable=False),
    Index("path_folders_by_state", "state", "folder", "whole", "row_id", "place"),
)

# Kept by triggers, so that a total costs the same on a million rows as on ten. No repository is ''.
tallies = Table(
    "tallies",
    metadata,
    Column("state", Text, primary_key=True),
    Column("repo", Text, primary_key=True),
    Column("kind", Text, primary_key=True),
    Column("count", BigInteger, nullable=False),
)
