"""The read-only page of `workboard web`."""
