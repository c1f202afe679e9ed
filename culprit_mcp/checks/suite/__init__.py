"""A folder of tasks as a check."""
