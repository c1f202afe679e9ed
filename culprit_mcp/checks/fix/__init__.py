"""The change that made any check pass, in place of the one that broke it."""
