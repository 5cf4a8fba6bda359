"""What the agents used under each lease. Null is unknown."""

from sqlalchemy import BigInteger, Column, ForeignKey, Numeric, Table, Text

from workboard.board.tables.base import metadata

# `conversation` is its name on the seat's machine, where the transcript stays. An unknown model is ''.
lease_usage = Table(
    "lease_usage",
    metadata,
    Column("fence", BigInteger, ForeignKey("leases.fence"), primary_key=True),
    Column("conversation", Text, primary_key=True),
    Column("model", Text, primary_key=True),
    Column("input_tokens", BigInteger),
    Column("cached_tokens", BigInteger),
    Column("output_tokens", BigInteger),
    Column("cost_usd", Numeric),
)
