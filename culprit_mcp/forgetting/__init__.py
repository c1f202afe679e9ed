"""Removes a file's content from the whole store."""
