"""Agent programs' own settings files, edited so that whatever the user wrote stays as it was."""
