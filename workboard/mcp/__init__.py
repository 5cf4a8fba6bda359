"""The seat's verbs as MCP tools, served over standard input and output."""
