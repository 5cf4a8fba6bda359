"""The audit log of dispatch."""

import sqlalchemy as sa
from alembic import op
from sqlalchemy.dialects import postgresql

revision = "0003"
down_revision = "0002"

SCHEMA = "workboard_private"


def upgrade() -> None:
    op.create_table(
        "dispatches",
        sa.Column("id", sa.BigInteger(), sa.Identity(), primary_key=True),
        sa.Column("batch", sa.Uuid(), nullable=False),
        sa.Column("at", sa.DateTime(timezone=True), nullable=False),
        sa.Column("updated_at", sa.DateTime(timezone=True), nullable=False),
        sa.Column("sent_by", sa.Text()),
        sa.Column("seat", sa.Text()),
        sa.Column("row_id", sa.BigInteger()),
        sa.Column("outcome", sa.Text(), nullable=False),
        sa.Column("gate", sa.Text()),
        sa.Column("detail", sa.Text(), nullable=False, server_default=""),
        sa.Column("step", sa.Text()),
        sa.Column("clear", sa.Text()),
        sa.Column("began", sa.Double()),
        sa.Column("waived", postgresql.ARRAY(sa.Text()), nullable=False, server_default="{}"),
        sa.Column("waiver", sa.Text()),
        sa.Column("taken_by", sa.Text()),
        sa.Column("taken_at", sa.DateTime(timezone=True)),
        sa.Column("settled_at", sa.DateTime(timezone=True)),
        sa.CheckConstraint(
            "outcome in ('refused', 'sending', 'stopped', 'started', 'not_started', 'unknown')", name="dispatch_outcome"
        ),
        sa.CheckConstraint("waived = '{}' or waiver is not null", name="waiver_has_reason"),
        schema=SCHEMA,
    )
    op.create_index("dispatches_by_row", "dispatches", ["row_id"], schema=SCHEMA)
    op.create_index("dispatches_by_seat", "dispatches", ["seat", "id"], schema=SCHEMA)
    unsettled = sa.text("settled_at is null")
    op.create_index("dispatches_unsettled", "dispatches", ["id"], schema=SCHEMA, postgresql_where=unsettled)
