"""A seat's own work: rows, leases and worktrees."""
