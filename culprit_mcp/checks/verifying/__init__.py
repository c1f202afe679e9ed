"""The statistics and the gates by which any check judges a repair."""
