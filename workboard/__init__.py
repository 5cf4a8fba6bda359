"""A Postgres-backed work board for a fleet of coding agents."""
