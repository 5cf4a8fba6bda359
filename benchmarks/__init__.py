"""What `scripts/bench` runs. A module here that defines `run()`, yielding `Figure`s, is found by its name."""
