"""The two commands. Each parses, calls one workflow and renders."""
