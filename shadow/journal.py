"""Carries a revert through, or takes it back, from wherever the last process left it.

Each file has two slots in a staging folder, its "stage", which is on the same mount as the file. The slot `new` holds
the draft, and `old` holds the file that the draft displaced. Files only ever move between the work tree and their
slots, so the slots show how far the revert has come. A displaced file is deleted only once it is seen to hold
nothing new.

The journal file is named after the phase that the revert is in.
"""

import errno
import json
import os
import shutil
import time
from collections.abc import Iterable
from contextlib import suppress
from typing import Any, NamedTuple

from shadow.errors import UserError
from shadow.json_files import write_whole
from shadow.listing import folders_of
from shadow.store import Store
from shadow.swapping import DiskVersion, exchange, for_each, open_for_writing, place, version_of

_FORMAT = 1
STAGING = "staging"  # The drafts are being written, and the user's files are untouched.
READY = "ready"  # The drafts are complete, and are being swapped in.
_UNDOING = "undoing"  # Something was in the way, so the files are being swapped back.
_DONE = "done"  # Every file is reverted.

CHANGED_MEANWHILE = "it was changed while the revert was being written"
_HELD_OPEN = "another program has it open for writing"
_UNREADABLE = DiskVersion(0, 0, 0, "")  # Equal to no version that a plan can hold.
_NAMED_FILES = 5  # In a message.

Obstacle = tuple[str, str | OSError]  # The path at which a revert turned back, and why.


class FileRevert(NamedTuple):
    """What a revert does to one file."""

    path: str
    stage: str  # From the root. Empty for the journal's own folder.
    old: DiskVersion | None  # None if the revert creates the file.
    new: DiskVersion | None  # None if it deletes the file.


class NewFolder(NamedTuple):
    """A folder that a revert creates."""

    mode: int | None
    owner: int
    group: int


class RevertPlan(NamedTuple):
    """All that a revert will do. Paths start at the root, since the project may be moved before the next command."""

    after: int  # The snapshot that the revert starts from.
    tree: str  # The tree that it leads to.
    by: str  # Who asked for it.
    files: list[str]  # The paths that differ between that snapshot and that tree.
    stages: list[str]  # Those in the work tree, for files on another mount than the store.
    steps: list[FileRevert]  # Deletions first, since they make room.
    made: dict[str, NewFolder]
    emptied: list[str]  # Folders to remove if nothing is left in them.
    respelled: dict[str, str]  # Folders whose name changes only in a way that the disk ignores.


class Settlement(NamedTuple):
    """How a revert ended."""

    is_whole: bool  # Every file is reverted.
    blocked: Obstacle | None
    overtaken: list[str]  # Files that were not put back, because somebody had written to the reverted version.
    rescued: list[str]  # Where versions are kept that hold somebody's writes and could not stay in the work tree.

    def remarks(self) -> list[str]:
        remarks = []
        if self.overtaken:
            names = ", ".join(self.overtaken[:_NAMED_FILES])
            if len(self.overtaken) > _NAMED_FILES:
                names += f" and {len(self.overtaken) - _NAMED_FILES} more"
            remarks.append(f"Somebody wrote to {names} once reverted, so that stays as they left it.")
        if self.rescued:
            where = os.path.commonpath(self.rescued)
            remarks.append(f"A version that could not stay in the work tree is kept in {where}.")
        return remarks


class Journal:
    """A revert that is under way, as it is kept on disk. The caller must hold the store's lock."""

    def __init__(self, store: Store, plan: RevertPlan, phase: str) -> None:
        self.plan = plan
        self._phase = phase
        self._store = store
        self._root = store.project.root
        self._folder = store.journal_folder

    @classmethod
    def read(cls, store: Store) -> "Journal | None":
        """The journal that an earlier process left, if any."""
        for phase in (_DONE, _UNDOING, READY, STAGING):
            with suppress(FileNotFoundError), open(f"{store.journal_folder}/{phase}") as file:
                return cls(store, _parse_plan(json.load(file)), phase)
        return None

    def write(self, plan: RevertPlan, phase: str) -> None:
        os.makedirs(self._folder, exist_ok=True)
        write_whole(f"{self._folder}/{phase}", {"format": _FORMAT} | plan._asdict())
        self.plan = plan
        self._phase = phase

    def slot(self, stage: str, index: int, side: str) -> str:
        """The path of a step's slot. `side` is "old" or "new"."""
        folder = f"{self._root}/{stage}" if stage else self._folder
        return f"{folder}/{index}.{side}"

    def settle(self) -> Settlement:
        """Leave the work tree wholly reverted if that overwrites nobody's work, and else as it was."""
        blocked = None
        overtaken = []
        if self._phase == READY:
            blocked = self._advance()
            self._enter(_UNDOING if blocked else _DONE)
        if self._phase == _UNDOING:
            overtaken = self._retreat()
        rescued = self._empty_slots()
        for stage in self.plan.stages:
            shutil.rmtree(f"{self._root}/{stage}", ignore_errors=True)
        self._tidy_folders()
        return Settlement(self._phase == _DONE, blocked, overtaken, rescued)

    def _enter(self, phase: str) -> None:
        os.rename(f"{self._folder}/{self._phase}", f"{self._folder}/{phase}")  # This needs no free space.
        self._phase = phase

    def _slots(self) -> list[tuple[FileRevert, str, str]]:
        """Each step, with its old slot and its new one."""
        return [
            (step, self.slot(step.stage, index, "old"), self.slot(step.stage, index, "new"))
            for index, step in enumerate(self.plan.steps)
        ]

    def _advance(self) -> Obstacle | None:
        """Swap every draft in, and stop at the first that cannot be."""
        slots = self._slots()
        for step, old, new in slots:
            if not os.path.isdir(os.path.dirname(new)):  # As after `git clean -x`.
                return step.path, "its draft was deleted"
            try:
                self._complete_exchange(step, old, new)
                if not self._move(step.path, new, old, step.old):
                    return step.path, CHANGED_MEANWHILE
            except OSError as error:
                self._complete_exchange(step, old, new)
                return step.path, error
        # A descriptor that was open before the swap leads to the displaced file.
        held = open_for_writing()
        for step, old, _ in slots:
            if self._version(old) != step.old:
                return step.path, CHANGED_MEANWHILE
            if old in held:
                return step.path, _HELD_OPEN
        return None

    def _complete_exchange(self, step: FileRevert, old: str, new: str) -> None:
        """Finish a swap that was interrupted after the exchange, when the displaced file lay in the draft's slot."""
        if step.old and not os.path.lexists(old) and self._version(new) not in (None, step.new):
            os.rename(new, old)

    def _retreat(self) -> list[str]:
        """Swap every file back. Returns those that must stay, because somebody has written to them."""
        overtaken = []
        held = open_for_writing()
        for step, old, new in reversed(self._slots()):
            if step.new and self._version(old) == step.new:  # The last process has exchanged it back already.
                continue
            if not os.path.isdir(os.path.dirname(old)):  # The stage was deleted.
                continue
            if not self._put_back(step, old, new, held):
                overtaken.append(step.path)
        return sorted(overtaken)

    def _put_back(self, step: FileRevert, old: str, new: str, held: set[str]) -> bool:
        draft_is_in_place = step.new is not None and not os.path.lexists(new)
        if draft_is_in_place and f"{self._root}/{step.path}" in held:
            return False
        try:
            return self._move(step.path, old, new, step.new)
        except OSError as error:
            if error.errno in (errno.ENOSPC, errno.EDQUOT):
                raise  # The next command tries again.
            return False

    def _move(self, path: str, incoming: str, outgoing: str, expected: DiskVersion | None) -> bool:
        """Take `expected` out of the work tree and bring `incoming` in, as far as that is not done yet.

        False if something else is there. Going back is the same with the slots swapped.
        """
        file = f"{self._root}/{path}"
        must_take = expected is not None and not os.path.lexists(outgoing)
        must_bring = os.path.lexists(incoming)
        if not (must_take or must_bring):
            return True
        if os.path.realpath(os.path.dirname(file)) != os.path.dirname(file):  # A link could lead out of the work tree.
            return False
        try:
            if must_take:
                if self._version(file) != expected:
                    return False
                if must_bring and exchange(incoming, file):
                    os.rename(incoming, outgoing)
                    return True
                os.rename(file, outgoing)
            if must_bring:
                self._make_room(path)
                place(incoming, file)
        except OSError as error:
            if error.errno in (errno.EEXIST, errno.ENOTEMPTY, errno.ENOENT, errno.ENOTDIR):
                return False
            raise
        return True

    def _make_room(self, path: str) -> None:
        """Create the folders above `path`, and remove any empty folders that are at `path` itself."""
        for folder in folders_of(path):
            self._make_folder(folder)
        file = f"{self._root}/{path}"
        if not os.path.islink(file):
            for empty, _, _ in os.walk(file, topdown=False):
                os.rmdir(empty)

    def _make_folder(self, folder: str) -> None:
        full = f"{self._root}/{folder}"
        if os.path.isdir(full):
            return
        os.mkdir(full)
        wanted = self.plan.made.get(folder)
        if not wanted:
            return
        with suppress(OSError):  # Only root can give a folder away.
            os.chown(full, wanted.owner, wanted.group)
        if wanted.mode is not None:
            os.chmod(full, wanted.mode)

    def _empty_slots(self) -> list[str]:
        """Delete what the slots hold, unless it has somebody's writes. Returns where those versions were moved to."""
        rescued = []
        held = open_for_writing()
        moment = time.time_ns()
        steps = {}
        for step, old, new in self._slots():
            for slot in (old, new):
                if os.path.lexists(slot):
                    steps[slot] = step

        def empty(slot: str) -> None:
            step = steps[slot]
            if self._version(slot) in (step.old, step.new) and slot not in held:
                os.unlink(slot)
                return
            side = slot.rpartition(".")[2]
            shelter = f"{self._store.folder}/rescued/{moment}-{side}/{step.path}"
            os.makedirs(os.path.dirname(shelter), exist_ok=True)
            rescued.append(shutil.move(slot, shelter))

        for_each(empty, list(steps))
        return rescued

    def _tidy_folders(self) -> None:
        if self._phase != _DONE:
            self._remove_if_empty(self.plan.made)
            return
        self._remove_if_empty(self.plan.emptied)
        for folder, spelled in sorted(self.plan.respelled.items()):
            with suppress(OSError):
                os.rename(f"{self._root}/{folder}", f"{self._root}/{spelled}")

    def _remove_if_empty(self, folders: Iterable[str]) -> None:
        for folder in sorted(folders, reverse=True):  # Inner folders first.
            with suppress(OSError):
                os.rmdir(f"{self._root}/{folder}")

    def _version(self, path: str) -> DiskVersion | None:
        try:
            return version_of(path, self._store.project.object_format)
        except PermissionError:
            return _UNREADABLE


def discard_journal(store: Store) -> None:
    """Delete the journal. The file of the first phase goes first, so that a crash here cannot bring that phase back."""
    with suppress(FileNotFoundError):
        os.unlink(f"{store.journal_folder}/{STAGING}")
    shutil.rmtree(store.journal_folder, ignore_errors=True)


def _parse_plan(fields: dict[str, Any]) -> RevertPlan:
    if fields.pop("format") > _FORMAT:
        raise UserError("A newer release left a revert unfinished; upgrade culprit-mcp to finish it.")
    fields["made"] = {path: NewFolder(*folder) for path, folder in fields["made"].items()}
    fields["steps"] = [
        FileRevert(path, stage, _parse_version(old), _parse_version(new)) for path, stage, old, new in fields["steps"]
    ]
    return RevertPlan(**fields)


def _parse_version(fields: list[Any] | None) -> DiskVersion | None:
    return DiskVersion(*fields) if fields else None
