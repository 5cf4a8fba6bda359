"""The one file that defines seats, hosts and repositories."""
