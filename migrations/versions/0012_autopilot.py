"""The autopilot's lease, pauses, retries and alerts, and the roster's keys that say what it may do."""

import sqlalchemy as sa
from alembic import op
from sqlalchemy.dialects.postgresql import JSONB

revision = "0012"
down_revision = "0011"

SCHEMA = "workboard_private"


def upgrade() -> None:
    time = sa.DateTime(timezone=True)
    for table, name, default in (
        ("repos", "auto_merge", "false"),
        ("repos", "auto_deploy", "false"),
        ("seats", "dispatch", "true"),
        ("seats", "headless", "false"),
    ):
        op.add_column(table, sa.Column(name, sa.Boolean, nullable=False, server_default=default), schema=SCHEMA)

    op.create_table(
        "autopilot",
        sa.Column("only_row", sa.Boolean, primary_key=True, server_default="true"),
        sa.Column("holder", sa.Uuid),
        sa.Column("machine", sa.Text),
        sa.Column("process", sa.Text),
        sa.Column("started_at", time),
        sa.Column("expires_at", time),
        sa.Column("settings", JSONB, nullable=False, server_default="{}"),
        sa.CheckConstraint("only_row", name="autopilot_has_one_row"),
        schema=SCHEMA,
    )
    op.create_table(
        "pauses",
        sa.Column("repo", sa.Text, primary_key=True),
        sa.Column("seat", sa.Text),
        sa.Column("since", time, nullable=False),
        schema=SCHEMA,
    )
    op.create_table(
        "retries",
        sa.Column("action", sa.Text, primary_key=True),
        sa.Column("subject", sa.Text, primary_key=True),
        sa.Column("row_id", sa.BigInteger),
        sa.Column("seat", sa.Text),
        sa.Column("repo", sa.Text),
        sa.Column("basis", sa.Text, nullable=False),
        sa.Column("effect", sa.Text, nullable=False),
        sa.Column("count", sa.Integer, nullable=False),
        sa.Column("last_at", time, nullable=False),
        sa.Column("next_at", time, nullable=False),
        sa.Column("error", sa.Text),
        schema=SCHEMA,
    )
    op.create_table(
        "alerts",
        sa.Column("key", sa.Text, primary_key=True),
        sa.Column("kind", sa.Text, nullable=False),
        sa.Column("row_id", sa.BigInteger),
        sa.Column("seat", sa.Text),
        sa.Column("repo", sa.Text),
        sa.Column("message", sa.Text, nullable=False),
        sa.Column("next", sa.Text, nullable=False),
        sa.Column("since", time, nullable=False),
        schema=SCHEMA,
    )
