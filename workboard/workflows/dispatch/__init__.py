"""Sending rows to seats."""
