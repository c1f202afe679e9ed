"""Git's walks over the whole work tree, with which a scan begins."""

import os

from shadow.git import PrivateGit
from shadow.listing import Listing
from shadow.project import Project


class Walks:
    """They run side by side, while the caller does other work. None of them writes."""

    def __init__(self, git: PrivateGit, generated: list[bytes]) -> None:
        self.git = git
        self.listing = Listing(git.folder, b"", generated)
        self.modified = git.start("diff-files", "-z", "--name-only")

    def close(self) -> None:
        self.listing.close()
        with self.modified:
            self.modified.kill()


class HeadStart:
    """Walks that begin before the hook has loaded the recorder or taken its lock, which takes about as long."""

    def __init__(self, project: Project) -> None:
        self._signs = (f"{project.state_dir}/listing", f"{project.state_dir}/git/index")
        self._store_before = self._store_now()
        git = PrivateGit(f"{project.state_dir}/git", project.root)
        self._walks = Walks(git, generated=[]) if self._store_before else None
        if self._walks:
            self._walks.listing.start_ignored()

    def take(self, generated: list[bytes]) -> Walks | None:
        """Once, under the lock. None if anyone has recorded since they began, or they should have skipped folders."""
        walks, self._walks = self._walks, None
        if walks and (generated or self._store_now() != self._store_before):
            walks.close()
            return None
        return walks

    def _store_now(self) -> list[tuple[int, int]] | None:
        """Every writer renames or replaces one of these files."""
        try:
            return [(status.st_ino, status.st_ctime_ns) for status in map(os.stat, self._signs)]
        except OSError:
            return None
