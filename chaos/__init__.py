"""The fault run: seats at work while things break around them, then an independent check of what happened."""
