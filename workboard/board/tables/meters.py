"""Quota readings, which every machine shares. They are written off the `head` lock."""

from sqlalchemy import Column, Index, Table, Text
from sqlalchemy.dialects.postgresql import JSONB

from workboard.board.tables.base import Time, metadata

# What each reader, a state folder on some machine, last found. A figure set by hand has the reader ''.
meters = Table(
    "meters",
    metadata,
    Column("vendor", Text, primary_key=True),
    Column("account", Text, primary_key=True),
    Column("reader", Text, primary_key=True),
    Column("source", Text, nullable=False),
    Column("read_at", Time, nullable=False),
    Column("data_at", Time),
    Column("windows", JSONB),
    Column("problem", Text),
    Column("expires_at", Time),
)

# Each distinct answer of a vendor, dated by its first appearance: for burn rates, and to know a repeat.
meter_samples = Table(
    "meter_samples",
    metadata,
    Column("vendor", Text, primary_key=True),
    Column("account", Text, primary_key=True),
    Column("fingerprint", Text, primary_key=True),
    Column("data_at", Time, nullable=False),
    Column("windows", JSONB, nullable=False),
    Index("meter_samples_by_time", "vendor", "account", "data_at"),
)
