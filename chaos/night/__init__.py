"""The night run: the autopilot carries a backlog while agents fail and things are killed, then an independent check."""
