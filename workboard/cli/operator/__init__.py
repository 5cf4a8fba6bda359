"""The commands of `workboard`, a module each."""
