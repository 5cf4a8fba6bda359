"""Unattended agents."""
