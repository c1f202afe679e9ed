"""Reads the YAML, JSON and CSV files that users write. Each value stays the text that was typed."""
