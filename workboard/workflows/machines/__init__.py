"""Running an operation on a seat's machine."""
