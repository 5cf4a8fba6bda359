"""Moving rows in and out of the board."""
