"""A seat's commands as MCP tools, served over standard input and output."""
