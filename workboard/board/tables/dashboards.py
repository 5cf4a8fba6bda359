"""Indexes that keep the operator's screens as quick on a long history as on a short one."""

from sqlalchemy import Index, text

from workboard.board.tables.dispatches import dispatches
from workboard.board.tables.leases import holds
from workboard.board.tables.rows import rows

Index(
    "rows_by_finish",
    rows.c.state,
    rows.c.finished_at,
    rows.c.id,
    postgresql_where=text("state in ('done', 'cancelled')"),
)
Index(
    "rows_for_people",
    rows.c.kind,
    rows.c.id,
    postgresql_where=text("kind in ('question', 'root', 'review') and state in ('inbox', 'ready')"),
)
Index("holds_expired", holds.c.row_id, postgresql_where=text("outcome = 'expired'"))
Index("dispatches_by_time", dispatches.c.at)
