"""What all table definitions share."""

from sqlalchemy import DateTime, MetaData

SCHEMA = "workboard_private"

metadata = MetaData(schema=SCHEMA)
Time = DateTime(timezone=True)
