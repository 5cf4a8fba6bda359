"""The board's copy of the roster. A name that leaves the roster stays here, inactive, for the history's sake."""

from sqlalchemy import ARRAY, Boolean, Column, Integer, Table, Text

from workboard.board.tables.base import metadata

repos = Table(
    "repos",
    metadata,
    Column("name", Text, primary_key=True),
    Column("max_units", Integer),
    Column("max_reviews", Integer),
    Column("active", Boolean, nullable=False),
)

seats = Table(
    "seats",
    metadata,
    Column("name", Text, primary_key=True),
    Column("vendor", Text, nullable=False),
    Column("model", Text),
    Column("effort", Text),
    Column("host", Text),
    Column("account", Text),
    Column("can", ARRAY(Text), nullable=False),
    Column("active", Boolean, nullable=False),
)
