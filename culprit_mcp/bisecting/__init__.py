"""Carries a search out, whatever its check: the plan, the attempts, and the result."""
