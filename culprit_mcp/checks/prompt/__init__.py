"""A prompt's eval set as a check."""
