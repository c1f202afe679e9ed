"""Where the user's git stands. A change here tells a checkout, pull or stash from an edit that wrote something."""

from typing import NamedTuple

from shadow.errors import GitError
from shadow.git import Git, finish

_NAMES = ("HEAD", "refs/stash", "MERGE_HEAD")


class Position(NamedTuple):
    """The commits that the user's HEAD, stash and MERGE_HEAD point to."""

    head: str | None
    stash: str | None
    merging: str | None  # The commit of a merge that is not concluded.


class Movement(NamedTuple):
    """What git did since the last look."""

    head: str | None
    by_git: bool = False  # It may have put other content in the work tree.
    brought: tuple[str, str] | None = None  # HEAD before, and the commit that git went to or merged in.


class PositionQuery:
    """Asks the user's git for its position. Git starts up while the caller does other work."""

    def __init__(self, root: str) -> None:
        self._git = Git(root)
        self._process = self._git.start("cat-file", "--batch-check=%(objectname)")
        self._position: Position | None = None

    def __enter__(self) -> "PositionQuery":
        return self

    def __exit__(self, *_: object) -> None:
        with self._process:
            self._process.kill()

    def position(self) -> Position:
        if self._position is None:
            self._position = self._ask()
        return self._position

    def _ask(self) -> Position:
        try:
            output, _ = finish(self._process, "".join(f"{name}\n" for name in _NAMES).encode())
        except GitError:  # The user's repository is damaged, and their files can still be recorded.
            return Position(None, None, None)
        # For a name that does not exist, git answers "NAME missing".
        commits = [None if " " in line else line for line in output.decode().splitlines()]
        return Position(*commits)

    def movement(self, before: Position | None, now: Position) -> Movement:
        if not before:
            return Movement(now.head)
        if now.merging and now.merging != before.merging and now.head:
            return Movement(now.head, by_git=True, brought=(now.head, now.merging))
        stash_moved = now.stash != before.stash
        if before.head and now.head and now.head != before.head:
            by_git = stash_moved or not self._only_committed()
            return Movement(now.head, by_git, brought=(before.head, now.head))
        merge_was_aborted = before.merging is not None and now.merging is None
        return Movement(now.head, by_git=stash_moved or merge_was_aborted)

    def _only_committed(self) -> bool:
        try:
            action = self._git.line("reflog", "-1", "--format=%gs", "HEAD", "--")
        except GitError:
            return False
        return action.startswith(("commit", "revert"))
