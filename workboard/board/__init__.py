"""The Postgres side: schema, verbs, typed calls and the private server."""
