"""Several units of work under two leads."""
