"""The commands of `work-task`, a module each."""
