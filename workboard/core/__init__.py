"""Values, errors, settings and the roster. Standard library only."""
