"""What import remembers of each row, and where it gathers an import before applying it."""

from sqlalchemy import ARRAY, BigInteger, Column, ForeignKey, SmallInteger, Table, Text, Uuid, func
from sqlalchemy.dialects.postgresql import JSONB, TSVECTOR

from workboard.board.tables.base import Time, metadata

# The row as import last left it. Against this, the next import tells a change in the source from one on the board.
origins = Table(
    "origins",
    metadata,
    Column("row_id", BigInteger, ForeignKey("rows.id"), primary_key=True),
    Column("format", Text, nullable=False),
    Column("baseline", JSONB, nullable=False),
    Column("parent", BigInteger),
    Column("after", ARRAY(BigInteger), nullable=False),
)

# A row that is not on the board yet has a negative id: -1 for the import's first new row, -2 for its second.
staged_rows = Table(
    "staged_rows",
    metadata,
    Column("import_id", Uuid, primary_key=True),
    Column("id", BigInteger, primary_key=True),
    Column("staged_at", Time, nullable=False, server_default=func.now()),
    Column("priority", SmallInteger),
    Column("parent", BigInteger),
    Column("baseline_parent", BigInteger),
    *(Column(name, Text) for name in ("source_id", "title", "title_key", "body", "kind", "state", "repo")),
    *(Column(name, Text) for name in ("reason", "evidence", "waiver", "created_by")),
    *(Column(name, Time) for name in ("created_at", "updated_at", "finished_at")),
    *(Column(name, ARRAY(Text)) for name in ("labels", "changed")),
    *(Column(name, ARRAY(BigInteger)) for name in ("after", "baseline_after")),
    *(Column(name, JSONB) for name in ("extra", "notes", "links", "baseline")),
    Column("search", TSVECTOR),
    Column("not_before", Time),
    prefixes=["UNLOGGED"],
)

# An export on its way back in. `kind` says which table the line is a record of.
staged_lines = Table(
    "staged_lines",
    metadata,
    Column("import_id", Uuid, primary_key=True),
    Column("kind", Text, primary_key=True),
    Column("place", BigInteger, primary_key=True),
    Column("staged_at", Time, nullable=False),
    Column("line", JSONB, nullable=False),
    Column("search", TSVECTOR),
    prefixes=["UNLOGGED"],
)
