"""The project that an operation works on."""

import os
import threading
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass, field
from functools import cached_property

from culprit_mcp.operations.leaving import operations
from culprit_mcp.results import Progress, Question
from culprit_mcp.running.ledger import Ledger
from culprit_mcp.trees.objects import Objects
from culprit_mcp.workspace.scratch import scratch_folder
from shadow.environment import saved_environment
from shadow.errors import UserError
from shadow.project import find_project
from shadow.recorder import Recorder
from shadow.store import Store
from shadow.timeline import Snapshot
from shadow.trouble import as_user_error


@dataclass
class Control:
    """How a long operation and whoever started it talk to each other."""

    cancelled: threading.Event = field(default_factory=operations.new_cancellation)
    on_progress: Callable[[Progress], None] = lambda progress: None
    ask: Callable[[Question], str | None] = lambda question: None  # None when nobody can answer now.


class Workspace:
    def __init__(self, folder: str, *, for_agent: bool = False) -> None:
        self.project = find_project(folder)
        self.store = Store(self.project)
        self.root, self.for_agent = self.project.root, for_agent
        self.folder = os.path.relpath(os.path.realpath(folder), self.root)

    @cached_property
    def ledger(self) -> Ledger:
        return Ledger(self.store.folder)

    @cached_property
    def environment(self) -> dict[str, str]:
        """Some hosts strip the server's environment. Their hooks saw the one that the agent's commands get."""
        saved = saved_environment(self.store.folder) if self.for_agent else {}
        return saved | dict(os.environ) | ({"PATH": saved["PATH"]} if "PATH" in saved else {})

    def snapshot(self) -> Snapshot:
        """The disk as it is now."""
        Recorder(self.store).snapshot()
        latest = self.store.timeline.latest()
        assert latest
        return latest

    def has_unfinished_revert(self) -> bool:
        return os.path.exists(self.store.journal_folder)

    def finish_interrupted_work(self) -> None:
        if self.has_unfinished_revert():
            self.snapshot()
        if os.path.exists(self.store.forgetting_path):
            from culprit_mcp.operations.forget import finish_forgetting  # It imports this module.

            finish_forgetting(self)

    def path_from_root(self, path: str, *, option: str) -> str:
        """A path as the user typed it, here, as one from the project's root."""
        full = os.path.normpath(os.path.join(self.root, self.folder, os.path.expanduser(path)))
        full = os.path.join(os.path.realpath(os.path.dirname(full)), os.path.basename(full))
        relative = os.path.relpath(full, self.root)
        if relative.split("/")[0] not in ("..", ".", ".git"):
            return relative
        if option in ("suite", "eval_set") and relative.startswith("../"):
            return full
        raise UserError(
            f"--{option.replace('_', '-')} {path} is not a path within the project; name a file or folder in it."
        )

    @contextmanager
    def objects(self) -> Iterator[Objects]:
        """A scratch repository that can read the snapshots. They are safe from gc while it is open."""
        own = f"{self.store.git.git_dir}/objects"
        os.makedirs(own, exist_ok=True)  # The first snapshot may be taken while it is open.
        with self.store.objects_in_use(), scratch_folder(self.store.folder) as folder:
            yield Objects(folder, self.project.object_format, [own])

    def close(self) -> None:
        self.store.close()
        if "ledger" in self.__dict__:
            self.ledger.close()


@contextmanager
def open_workspace(folder: str, *, for_agent: bool = False) -> Iterator[Workspace]:
    """Within it, the failures of git, SQLite and the disk become errors that name a remedy."""
    state_dir = folder
    try:
        with operations.one_more(), closing(Workspace(folder, for_agent=for_agent)) as workspace:
            state_dir = workspace.store.folder
            workspace.finish_interrupted_work()
            yield workspace
    except Exception as error:
        if sentence := as_user_error(error, state_dir):
            raise sentence from error
        raise
