"""Errors that a user can act on."""

FULL_DISK = "The disk is full, or a limit on file size or a quota was reached; free some space and try again."


class UserError(Exception):
    """Bad usage or set-up. The text is one sentence with the cause and the remedy."""


class GitError(Exception):
    """A git command failed. The text is git's own complaint."""
