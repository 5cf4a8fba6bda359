"""What the commands do, written against the board and the adapters."""
