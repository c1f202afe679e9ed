"""Errors that a user can act on."""


class UserError(Exception):
    """Bad usage or set-up. The text is one sentence with the cause and the remedy."""


class GitError(Exception):
    """A git command failed. The text is git's own complaint."""
