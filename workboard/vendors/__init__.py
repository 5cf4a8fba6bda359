"""Agent programs: a profile for each (NAME.toml), and beside it the code for its hooks, settings and meter (NAME/).

Nothing outside those two knows a program by name. `program.py` says what such a package provides.
"""
