"""Agent programs: a profile for each (NAME.toml), and beside it the code for its hooks, settings and meter (NAME.py).

Nothing outside those two files knows a program by name. `program.py` says what such a module provides.
"""
