"""The operator's view of the whole fleet."""
