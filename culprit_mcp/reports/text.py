"""Moved to culprit_mcp.text."""

from culprit_mcp.text import printable

__all__ = ["printable"]
