"""Getting a row id into a seat's terminal, through the gates."""
