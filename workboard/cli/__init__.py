"""The two programs, with a module for each subject. A command parses, calls one workflow and renders."""
