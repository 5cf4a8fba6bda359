"""Seats' terminals: launching agents, reading screens, delivering lines and answering hooks."""
