"""Readings of quota and memory, and what is done about them."""
