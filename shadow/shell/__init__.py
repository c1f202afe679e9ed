"""Understands shell commands as agents type them, well enough to tell what they check and how that came out."""
