"""A shell command as a check."""
