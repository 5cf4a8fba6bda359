"""tmux, and what its panes show."""
