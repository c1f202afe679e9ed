"""Edits settings files as text, so that their comments and layout survive."""
