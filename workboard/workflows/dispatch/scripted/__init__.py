"""The `scripted` vendor: a stand-in for an agent terminal, with no model behind it."""
