"""The autopilot, which keeps the fleet working with no model and no person.

`loop` observes the board, `decide` turns what it saw into tasks, `schedule` says when each is due, and `act` runs them.
"""
