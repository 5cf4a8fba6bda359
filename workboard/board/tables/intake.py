"""What the board remembers of the work that arrives by itself."""

from sqlalchemy import BigInteger, Column, ForeignKey, Table, Text, UniqueConstraint
from sqlalchemy.dialects.postgresql import JSONB

from workboard.board.tables.base import Time, metadata

schedules = Table(
    "schedules",
    metadata,
    Column("name", Text, primary_key=True),
    Column("times", Text, nullable=False),  # its cron line and zone
    Column("since", Time, nullable=False),  # no time up to this one is still to be filed
    Column("campaign", BigInteger, ForeignKey("rows.id")),  # its last run
)

issues = Table(
    "issues",
    metadata,
    Column("row_id", BigInteger, ForeignKey("rows.id"), primary_key=True),
    Column("repo", Text, nullable=False),
    Column("number", BigInteger, nullable=False),
    Column("digest", Text, nullable=False),  # of its title and text as last read
    Column("withdrawn", Text),  # why it no longer asks for work
    Column("said", JSONB),  # the status that its comment is known to give
    UniqueConstraint("repo", "number", name="one_row_an_issue"),
)
