"""One outside thing each. None knows the board or another adapter."""
