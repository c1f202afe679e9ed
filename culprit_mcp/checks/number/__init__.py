"""A number that any check gives, in place of its passes and failures."""
