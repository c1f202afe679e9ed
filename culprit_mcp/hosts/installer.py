"""Brings the hosts' files in line with what should be wired. Every change is worked out before any is written.

Throughout, `project` is None for the user's own settings, which hold for all of their projects.
"""

import os
import shutil
import time
from collections.abc import Collection
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Literal, NamedTuple

from culprit_mcp.hosts.agents import HOSTS
from culprit_mcp.hosts.excluding import exclude_file, with_exclusions
from culprit_mcp.hosts.programs import PROGRAM, link_programs
from culprit_mcp.hosts.receipt import Installed, Receipt, base_folder, read_receipt, receipt_path
from culprit_mcp.hosts.settings_file import SettingsFile, SettingsUndo
from culprit_mcp.hosts.wiring import SIGNATURE, Scope, Setting, Wiring
from culprit_mcp.workspace.shelf import Shelf
from shadow.errors import UserError
from shadow.project import Project


class WiringChange(NamedTuple):
    """What `install` or `uninstall` does to one file."""

    path: Path
    action: Literal["create", "update", "delete", "keep"]  # "keep": the user has a file of their own by that name.
    content: bytes = b""


def scope_of(project: Project | None, allow_bisect: bool = False, auto: bool = False) -> Scope:
    return Scope(Path(project.root), allow_bisect, auto, "project") if project else Scope(None, allow_bisect, auto)


def is_our_file(path: Path) -> bool:
    return path.is_file() and SIGNATURE.encode() in path.read_bytes()


def install(
    project: Project | None, names: Collection[str], *, allow_bisect: bool, dry_run: bool, auto: Collection[str] = ()
) -> list[WiringChange]:
    """`auto` are the hosts for which automatic searches will be on."""
    receipt = read_receipt(project)
    for name in names:
        since = receipt.hosts[name].time if name in receipt.hosts else time.time()
        receipt.hosts[name] = Installed(allow_bisect=allow_bisect, auto=name in auto, time=since)
    changes = _plan(project, receipt, names)
    changed_paths = {change.path for change in changes if change.action != "keep"}
    for name in names:
        if not changed_paths.isdisjoint(_wiring(project, receipt, [name])):
            receipt.hosts[name].time = time.time()
    if not dry_run:
        _apply(project, receipt, changes)
    return changes


def uninstall(project: Project | None, names: Collection[str], *, dry_run: bool) -> list[WiringChange]:
    receipt = read_receipt(project)
    receipt.hosts = {name: installed for name, installed in receipt.hosts.items() if name not in names}
    changes = _plan(project, receipt, names)
    if not dry_run:
        _apply(project, receipt, changes)
        if project:
            Shelf(project.state_dir).clear()
    return changes


def _wiring(project: Project | None, receipt: Receipt, names: Collection[str]) -> Wiring:
    """What those hosts need together. It goes by real path, since hosts share files, by design or through links."""
    merged: Wiring = {}
    for name in HOSTS:  # Where two hosts want the same setting, the earlier in the registry has its way.
        if name not in names:
            continue
        installed = receipt.hosts.get(name)
        scope = scope_of(project, installed.allow_bisect, installed.auto) if installed else scope_of(project)
        for link, needs in HOSTS[name].wiring(scope).items():
            path = Path(os.path.realpath(link))
            earlier = merged.setdefault(path, needs)
            if isinstance(earlier, list) and isinstance(needs, list):
                taken = {(setting.keys, setting.name) for setting in earlier}
                earlier += [setting for setting in needs if (setting.keys, setting.name) not in taken]
    return merged


def _plan(project: Project | None, receipt: Receipt, names: Collection[str]) -> list[WiringChange]:
    """The changes to the files of the hosts in `names`, so that those hold what the receipt's hosts need."""
    wanted = _wiring(project, receipt, receipt.hosts)
    changes = []
    for path, content in (_former_files(project, receipt, names) | _wiring(project, receipt, names)).items():
        needs = wanted.get(path)
        if isinstance(content, str):
            change = _plan_own_file(path, needs if isinstance(needs, str) else None)
        else:
            settings = needs if isinstance(needs, list) else []
            change = _plan_settings(path, content, settings, receipt.files, _receipt_key(project, path))
        if change:
            changes.append(change)
    if project and (change := _plan_exclusions(project, receipt, wanted)):
        changes.append(change)
    return changes


def _former_files(project: Project | None, receipt: Receipt, names: Collection[str]) -> Wiring:
    """Where release 0.1 put this machine's paths into a project. An entry that the team wrote itself has none."""
    files: Wiring = {}
    for name in names:
        for link, needs in HOSTS[name].wiring(replace(scope_of(project), lookup="absolute")).items():
            path = Path(os.path.realpath(link))
            names_a_path = path.is_file() and f'/{PROGRAM}"'.encode() in path.read_bytes()
            if isinstance(needs, list) and (names_a_path or _receipt_key(project, path) in receipt.files):
                files[path] = needs
    return files


def _receipt_key(project: Project | None, path: Path) -> str:
    return os.path.relpath(path, base_folder(project))


def _plan_exclusions(project: Project, receipt: Receipt, wanted: Wiring) -> WiringChange | None:
    local = [path for name in HOSTS if name in receipt.hosts for path in HOSTS[name].local_files(scope_of(project))]
    # A /bisect of the user's own is theirs to commit.
    ours = [path for path in local if not isinstance(wanted.get(path), str) or not path.exists() or is_our_file(path)]
    path = exclude_file(project)
    before = path.read_bytes() if path.exists() else b""
    after = with_exclusions(before, project, ours)
    if after == before:
        return None
    if not after:
        return WiringChange(path, "delete")
    return WiringChange(path, "update" if path.exists() else "create", after)


def _plan_own_file(path: Path, text: str | None) -> WiringChange | None:
    """For a file that is wholly ours. `text` is None when no host needs it."""
    if text is None:
        return WiringChange(path, "delete") if is_our_file(path) else None
    if not path.exists():
        return WiringChange(path, "create", text.encode())
    if not is_our_file(path):
        return WiringChange(path, "keep")
    if path.read_bytes() != text.encode():
        return WiringChange(path, "update", text.encode())
    return None


def _plan_settings(
    path: Path, about: list[Setting], settings: list[Setting], undos: dict[str, SettingsUndo], key: str
) -> WiringChange | None:
    """For a file of the user's that should hold these settings of ours and no others. `undos[key]` is kept in step."""
    undo = undos.pop(key, None)
    if not settings and not _may_hold_ours(path, undo):
        return None
    file = SettingsFile(path, about)
    before = file.content()
    if settings:
        undos[key] = file.wire(settings, undo)
    elif undo or file.mentions_us():
        undo = undo or SettingsUndo()
        file.unwire(undo)
        if undo.created and not file.text:
            return WiringChange(path, "delete")
    if file.content() == before:
        return None
    return WiringChange(path, "update" if file.exists else "create", file.content())


def _may_hold_ours(path: Path, undo: SettingsUndo | None) -> bool:
    """Told without parsing, so that a broken file that we never touched does not stop an uninstall."""
    return path.is_file() and (undo is not None or b"culprit-mcp" in path.read_bytes())


def _apply(project: Project | None, receipt: Receipt, changes: list[WiringChange]) -> None:
    base = base_folder(project)
    receipt_file = receipt_path(project)
    to_write = [change.path for change in changes if change.action in ("create", "update")]
    for path in to_write:
        _require_writable(path)
    if receipt.hosts and not project:  # A project's receipt is in the store, whose folder stays.
        to_write.append(receipt_file)
    new_folders = {os.path.relpath(folder, base) for path in to_write for folder in path.parents if not folder.exists()}
    receipt.folders = sorted({*receipt.folders, *new_folders})
    if receipt.hosts:  # It is saved first, so that an install that is interrupted can be taken back.
        receipt_file.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        _write(receipt_file, receipt.model_dump_json(indent=2).encode(), 0o600)
    if project and receipt.hosts:
        link_programs(project)
    for change in changes:
        is_the_users_own = not project or not change.path.is_relative_to(base)  # A host may later put keys there.
        if change.action == "delete":
            change.path.unlink()
        elif change.action != "keep":
            _write(change.path, change.content, 0o600 if is_the_users_own else 0o666)
    if not receipt.hosts:
        receipt_file.unlink(missing_ok=True)
    for folder in reversed(receipt.folders):
        with suppress(OSError):  # It still holds something.
            (base / folder).rmdir()


def _require_writable(path: Path) -> None:
    nearest = path
    while not nearest.exists():
        nearest = nearest.parent
    if not os.access(nearest, os.W_OK) or (nearest != path and not nearest.is_dir()):
        raise UserError(f"{path} cannot be written, so nothing was changed; check {nearest} and try again.")


def _write(path: Path, content: bytes, mode_if_new: int) -> None:
    """In one step, since a running host may read the file at any moment."""
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f".{path.name}.{os.getpid()}")
    try:
        draft.touch(mode_if_new)
        if path.exists():
            shutil.copymode(path, draft)
        draft.write_bytes(content)
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)
