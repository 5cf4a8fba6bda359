"""This machine's processes and memory."""
