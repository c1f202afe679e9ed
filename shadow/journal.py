"""Carries a revert through, or takes it back, from wherever the last process left it.

Each file has two slots in a stage on its own mount: `new` for the draft, and `old` for what the draft displaced.
Files only ever move between the work tree and their slots, so the slots show how far the revert has come,
and a displaced file is deleted only once it is seen to hold nothing new. The journal's name is its phase.
"""

import errno
import json
import os
import shutil
import time
from contextlib import suppress
from typing import NamedTuple

from shadow.errors import UserError
from shadow.json_files import write_whole
from shadow.store import Store
from shadow.swapping import Version, exchange, for_each, open_for_writing, place, version_of

_FORMAT = 1
STAGING, READY, _UNDOING, _DONE = "staging", "ready", "undoing", "done"
CHANGED_MEANWHILE = "it was changed while the revert was being written"
_HELD_OPEN = "another program has it open for writing"


class Step(NamedTuple):
    path: str
    stage: str  # From the root. Empty for the journal's own folder.
    old: Version | None
    new: Version | None


class Folder(NamedTuple):
    """One that the revert makes."""

    mode: int | None
    owner: int
    group: int


class Plan(NamedTuple):
    """Paths start at the root, since the project may be moved before the next command."""

    after: int  # The snapshot that the revert starts from,
    tree: str  # and the tree that it leads to.
    by: str
    files: list[str]  # That differ between the two.
    stages: list[str]  # Those in the work tree, for files on another mount than the store.
    steps: list[Step]  # Deletions first, since they make room.
    made: dict[str, Folder]
    emptied: list[str]  # Folders to remove if nothing is left in them.
    respelled: dict[str, str]  # Folders whose name changes only in a way that the disk ignores.


class Settlement(NamedTuple):
    is_whole: bool
    blocked: tuple[str, str | OSError] | None  # The path at which it turned back, and why.
    overtaken: list[str]  # Not put back, because somebody had written to the reverted file.
    rescued: list[str]  # Where versions with somebody's writes now lie, that could not stay in the work tree.

    def remarks(self) -> list[str]:
        remarks = []
        if self.overtaken:
            more = f" and {len(self.overtaken) - 5} more" if len(self.overtaken) > 5 else ""
            names = ", ".join(self.overtaken[:5]) + more
            remarks.append(f"Somebody wrote to {names} once reverted, so that stays as they left it.")
        if self.rescued:
            where = os.path.commonpath(self.rescued)
            remarks.append(f"A version that could not stay in the work tree is kept in {where}.")
        return remarks


class Journal:
    """Its user holds the store's lock."""

    def __init__(self, store: Store, plan: Plan, phase: str) -> None:
        self.plan, self._phase = plan, phase
        self._store, self._root, self._folder = store, store.project.root, store.journal_folder

    @classmethod
    def read(cls, store: Store) -> "Journal | None":
        for phase in (_DONE, _UNDOING, READY, STAGING):
            with suppress(FileNotFoundError), open(f"{store.journal_folder}/{phase}") as file:
                fields = json.load(file)
                if fields.pop("format") > _FORMAT:
                    raise UserError("A newer release left a revert unfinished; upgrade culprit-mcp to finish it.")
                fields["made"] = {path: Folder(*folder) for path, folder in fields["made"].items()}
                fields["steps"] = [
                    Step(path, stage, old and Version(*old), new and Version(*new))
                    for path, stage, old, new in fields["steps"]
                ]
                return cls(store, Plan(**fields), phase)
        return None

    def write(self, plan: Plan, phase: str) -> None:
        os.makedirs(self._folder, exist_ok=True)
        write_whole(f"{self._folder}/{phase}", {"format": _FORMAT} | plan._asdict())
        self.plan, self._phase = plan, phase

    def slot(self, stage: str, index: int, side: str) -> str:
        return f"{self._root}/{stage}/{index}.{side}" if stage else f"{self._folder}/{index}.{side}"

    def settle(self) -> Settlement:
        """Leave the work tree wholly reverted if that overwrites nobody's work, and else as it was."""
        blocked, overtaken = None, []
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

    def _slots(self) -> list[tuple[Step, str, str]]:
        return [
            (step, self.slot(step.stage, index, "old"), self.slot(step.stage, index, "new"))
            for index, step in enumerate(self.plan.steps)
        ]

    def _advance(self) -> tuple[str, str | OSError] | None:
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

    def _complete_exchange(self, step: Step, old: str, new: str) -> None:
        """Between an exchange and the rename after it, the displaced file lies in the draft's slot."""
        if step.old and not os.path.lexists(old) and self._version(new) not in (None, step.new):
            os.rename(new, old)

    def _retreat(self) -> list[str]:
        overtaken, held = [], open_for_writing()
        for step, old, new in reversed(self._slots()):
            is_back = step.new and self._version(old) == step.new  # By an exchange that the last process made.
            if is_back or not os.path.isdir(os.path.dirname(old)):
                continue
            is_held = f"{self._root}/{step.path}" in held and step.new and not os.path.lexists(new)
            try:
                if is_held or not self._move(step.path, old, new, step.new):
                    overtaken.append(step.path)
            except OSError as error:
                if error.errno in (errno.ENOSPC, errno.EDQUOT):
                    raise  # The next command tries again.
                overtaken.append(step.path)
        return sorted(overtaken)

    def _move(self, path: str, incoming: str, outgoing: str, expected: Version | None) -> bool:
        """Take `expected` out of the work tree and bring `incoming` in, as far as that is not done yet.

        False if something else is there. Going back is the same with the slots swapped.
        """
        file = f"{self._root}/{path}"
        takes, brings = expected and not os.path.lexists(outgoing), os.path.lexists(incoming)
        if not (takes or brings):
            return True
        if os.path.realpath(os.path.dirname(file)) != os.path.dirname(file):  # A link could lead out of the work tree.
            return False
        try:
            if takes:
                if self._version(file) != expected:
                    return False
                if brings and exchange(incoming, file):
                    os.rename(incoming, outgoing)
                    return True
                os.rename(file, outgoing)
            if brings:
                self._make_room(path)
                place(incoming, file)
        except OSError as error:
            if error.errno in (errno.EEXIST, errno.ENOTEMPTY, errno.ENOENT, errno.ENOTDIR):
                return False
            raise
        return True

    def _make_room(self, path: str) -> None:
        parts = path.split("/")
        for folder in ("/".join(parts[:depth]) for depth in range(1, len(parts))):
            if os.path.isdir(full := f"{self._root}/{folder}"):
                continue
            os.mkdir(full)
            if wanted := self.plan.made.get(folder):
                with suppress(OSError):  # Only root can give a folder away.
                    os.chown(full, wanted.owner, wanted.group)
                if wanted.mode is not None:
                    os.chmod(full, wanted.mode)
        if not os.path.islink(file := f"{self._root}/{path}"):
            for empty, _, _ in os.walk(file, topdown=False):
                os.rmdir(empty)

    def _empty_slots(self) -> list[str]:
        rescued, held, moment = [], open_for_writing(), time.time_ns()
        steps = {slot: step for step, *slots in self._slots() for slot in slots if os.path.lexists(slot)}

        def empty(slot: str) -> None:
            step = steps[slot]
            if self._version(slot) in (step.old, step.new) and slot not in held:
                os.unlink(slot)
                return
            shelter = f"{self._store.folder}/rescued/{moment}-{slot.rpartition('.')[2]}/{step.path}"
            os.makedirs(os.path.dirname(shelter), exist_ok=True)
            rescued.append(shutil.move(slot, shelter))

        for_each(empty, list(steps))
        return rescued

    def _tidy_folders(self) -> None:
        is_whole = self._phase == _DONE
        for folder in sorted(self.plan.emptied if is_whole else self.plan.made, reverse=True):
            with suppress(OSError):
                os.rmdir(f"{self._root}/{folder}")
        for folder, spelled in sorted(self.plan.respelled.items()) if is_whole else ():
            with suppress(OSError):
                os.rename(f"{self._root}/{folder}", f"{self._root}/{spelled}")

    def _version(self, path: str) -> Version | None:
        try:
            return version_of(path, self._store.project.object_format)
        except PermissionError:
            return Version(0, 0, 0, "")  # Like no version that we know.


def discard_journal(store: Store) -> None:
    """The earlier phase goes first, so that a crash here cannot bring it back."""
    with suppress(FileNotFoundError):
        os.unlink(f"{store.journal_folder}/{STAGING}")
    shutil.rmtree(store.journal_folder, ignore_errors=True)
