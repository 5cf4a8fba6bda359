"""Quota and memory: reading them, and holding work to them."""
