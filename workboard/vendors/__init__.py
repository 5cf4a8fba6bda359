"""Agent programs: a profile for each, and beside it the code for its hooks, settings and meter."""
