"""A user's work tree, with what is stored about it."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property
from typing import TYPE_CHECKING

from culprit_mcp.ledger.ledger import Ledger
from culprit_mcp.options import flag
from culprit_mcp.request import OPTIONS
from culprit_mcp.trees.objects import Objects
from culprit_mcp.workspace.scratch import scratch_folder
from shadow.environment import saved_environment
from shadow.errors import UserError
from shadow.project import find_project
from shadow.recorder import Recorder
from shadow.store import Store
from shadow.timeline import Snapshot

if TYPE_CHECKING:
    from culprit_mcp.histories.commits import Repository


class Workspace:
    """A work tree as seen from one of its folders, with its snapshots and its ledger. `open_workspace` makes one."""

    def __init__(self, folder: str, *, for_agent: bool = False) -> None:
        self.project = find_project(folder)
        self.store = Store(self.project)
        self.root = self.project.root
        self.folder = os.path.relpath(os.path.realpath(folder), self.root)
        self.for_agent = for_agent  # The caller is a model, through the MCP server, and not a person.

    @cached_property
    def ledger(self) -> Ledger:
        return Ledger(self.store.folder)

    @cached_property
    def environment(self) -> dict[str, str]:
        """Some hosts strip the server's environment. Their hooks saw the one that the agent's commands get."""
        saved = saved_environment(self.store.folder) if self.for_agent else {}
        variables = saved | dict(os.environ)
        if "PATH" in saved:
            variables["PATH"] = saved["PATH"]
        return variables

    def snapshot(self) -> Snapshot:
        """The disk as it is now."""
        Recorder(self.store).snapshot()
        latest = self.store.timeline.latest()
        assert latest
        return latest

    def has_unfinished_revert(self) -> bool:
        return os.path.exists(self.store.journal_folder)

    def path_from_root(self, path: str, *, option: str | None = None) -> str:
        """A path as the user typed it, here, as one from the project's root."""
        full = os.path.normpath(os.path.join(self.root, self.folder, os.path.expanduser(path)))
        full = os.path.join(os.path.realpath(os.path.dirname(full)), os.path.basename(full))
        relative = os.path.relpath(full, self.root)
        if relative.split("/")[0] not in ("..", ".", ".git"):
            return relative
        if relative.startswith("../") and option and option in OPTIONS and OPTIONS[option].may_lie_outside:
            return full
        named = f"{flag(option)} {path}" if option else path
        raise UserError(f"{named or 'An empty name'} is not a path within the project; name a file or folder in it.")

    @contextmanager
    def objects(self) -> Iterator[Objects]:
        """A scratch repository that can read the snapshots. They are safe from gc while it is open."""
        own = f"{self.store.git.git_dir}/objects"
        os.makedirs(own, exist_ok=True)  # The first snapshot may be taken while it is open.
        with self.store.objects_in_use(), scratch_folder(self.store.folder) as folder:
            yield Objects(folder, self.project.object_format, [own])

    @contextmanager
    def repository(self) -> Iterator["Repository"]:
        """The user's repository, lent to a scratch one that reads the snapshots too."""
        from culprit_mcp.histories.commits import Repository  # GitPython is slow to import.

        with self.objects() as objects:
            repository = Repository(self.project)
            repository.lend_to(objects)
            yield repository

    def close(self) -> None:
        self.store.close()
        if "ledger" in self.__dict__:
            self.ledger.close()
