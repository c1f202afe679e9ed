"""Undoing a change on disk, and judging a repair."""
