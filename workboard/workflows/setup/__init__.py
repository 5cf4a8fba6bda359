"""Setting things up: the board and its server, and the vendors' programs."""
