"""The audit log of dispatch: a line for each send, stop and refusal."""

from sqlalchemy import BigInteger, CheckConstraint, Column, Double, Identity, Index, Table, Text, Uuid, text
from sqlalchemy.dialects.postgresql import ARRAY

from workboard.board.tables.base import Time, metadata

_UNTAKEN = text("outcome in ('started', 'unknown') and taken_at is null")

dispatches = Table(
    "dispatches",
    metadata,
    Column("id", BigInteger, Identity(), primary_key=True),
    Column("batch", Uuid, nullable=False),
    Column("at", Time, nullable=False),
    Column("updated_at", Time, nullable=False),
    Column("sent_by", Text),
    # No foreign keys: a refusal may be about a seat or a row that doesn't exist.
    Column("seat", Text),
    Column("row_id", BigInteger),
    Column("outcome", Text, nullable=False),
    Column("gate", Text),
    Column("detail", Text, nullable=False, server_default=""),
    Column("step", Text),
    Column("clear", Text),
    Column("began", Double),  # epoch seconds on the seat's machine, whose hook records go by that clock
    Column("waived", ARRAY(Text), nullable=False, server_default="{}"),
    Column("waiver", Text),
    Column("taken_by", Text),
    Column("taken_at", Time),
    Column("settled_at", Time),  # when there stopped being anything to follow up
    Column("excuse", Text),  # why it is not the row's fault that nobody took it
    Column("process", Text),  # the dispatcher
    Column("route", Text),  # keys or launch, from its first step on
    CheckConstraint(
        "outcome in ('refused', 'sending', 'stopped', 'started', 'not_started', 'unknown')", name="dispatch_outcome"
    ),
    CheckConstraint("waived = '{}' or waiver is not null", name="waiver_has_reason"),
    Index("dispatches_by_time", "at"),
    Index("dispatches_by_row", "row_id"),
    Index("dispatches_by_seat", "seat", "id"),
    Index("dispatches_unsettled", "id", postgresql_where=text("settled_at is null")),
    Index("dispatches_untaken", "row_id", postgresql_where=_UNTAKEN),  # see sql/helpers/wait_search.sql
)
