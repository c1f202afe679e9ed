"""Where the user's git stands. A change here tells a checkout, pull or stash from an edit that wrote something."""

from typing import NamedTuple

from shadow.errors import GitError
from shadow.git import Git, finish

_NAMES = ("HEAD", "refs/stash", "MERGE_HEAD")


class Position(NamedTuple):
    head: str | None
    stash: str | None
    merging: str | None  # The commit of a merge that is not concluded.


class Movement(NamedTuple):
    """What git did since the last look."""

    head: str | None
    by_git: bool = False  # It may have put other content in the work tree.
    brought: tuple[str, str] | None = None  # It went from the first commit to the second, or merged that in.


class PositionQuery:
    """Git answers while the caller does other work."""

    def __init__(self, root: str) -> None:
        self._git = Git(root)
        self._process = self._git.start("cat-file", "--batch-check=%(objectname)")

    def __enter__(self) -> "PositionQuery":
        return self

    def __exit__(self, *_: object) -> None:
        with self._process:
            self._process.kill()

    def position(self) -> Position:
        try:
            lines = finish(self._process, "".join(f"{name}\n" for name in _NAMES).encode())[0].decode().splitlines()
        except GitError:  # The user's repository is damaged, and their files can still be recorded.
            return Position(None, None, None)
        return Position(*(None if " " in line else line for line in lines))

    def movement(self, before: Position | None, now: Position) -> Movement:
        if not before:
            return Movement(now.head)
        if now.merging and now.merging != before.merging and now.head:
            return Movement(now.head, True, (now.head, now.merging))
        stash_moved = now.stash != before.stash
        if before.head and now.head and now.head != before.head:
            return Movement(now.head, stash_moved or not self._only_committed(), (before.head, now.head))
        merge_was_aborted = bool(before.merging and not now.merging)
        return Movement(now.head, stash_moved or merge_was_aborted)

    def _only_committed(self) -> bool:
        try:
            action = self._git.line("reflog", "-1", "--format=%gs", "HEAD", "--")
        except GitError:
            return False
        return action.startswith(("commit", "revert"))
