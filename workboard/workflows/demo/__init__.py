"""A throwaway board, repository and seats, to show the whole job on real Postgres, git and tmux."""
