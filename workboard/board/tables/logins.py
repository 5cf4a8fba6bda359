"""The Postgres roles that `db login` made for this board. Roles belong to the server, so a backup leaves these out."""

from sqlalchemy import CheckConstraint, Column, Table, Text

from workboard.board.tables.base import metadata

logins = Table(
    "logins",
    metadata,
    Column("name", Text, primary_key=True),
    Column("role", Text, nullable=False, unique=True),
    Column("kind", Text, nullable=False),
    CheckConstraint("kind in ('dashboard', 'seat', 'operator')", name="login_kind_is_known"),
)
