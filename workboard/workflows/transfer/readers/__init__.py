"""One reader for each format. A reader yields `core.backlog.Record` and knows nothing of the board."""
