"""Brings a scope's files in line with the hosts that should be wired there. All is worked out before any is written."""

import os
import shutil
import time
from collections.abc import Collection, Iterable
from contextlib import suppress
from pathlib import Path
from typing import Literal, NamedTuple

from culprit_mcp.hosts.agents import HOSTS
from culprit_mcp.hosts.receipt import Installed, Receipt, base_folder, read_receipt, receipt_path
from culprit_mcp.hosts.settings_file import Record, SettingsFile
from culprit_mcp.hosts.wiring import SIGNATURE, Entry, Scope, Wiring
from shadow.errors import UserError
from shadow.project import Project


class Change(NamedTuple):
    path: Path
    action: Literal["create", "update", "delete", "keep"]  # "keep": the user has a file of their own by that name.
    content: bytes = b""


def scope_of(project: Project | None, allow_bisect: bool = False) -> Scope:
    return Scope(Path(project.root) if project else None, allow_bisect)


def is_our_file(path: Path) -> bool:
    return path.is_file() and SIGNATURE.encode() in path.read_bytes()


def install(project: Project | None, names: Collection[str], *, allow_bisect: bool, dry_run: bool) -> list[Change]:
    receipt = read_receipt(project)
    for name in names:
        since = receipt.hosts[name].time if name in receipt.hosts else time.time()
        receipt.hosts[name] = Installed(allow_bisect=allow_bisect, time=since)
    changes = _plan(project, receipt, names)
    for name in names:
        if _wiring(project, receipt, [name]).keys() & {change.path for change in changes if change.action != "keep"}:
            receipt.hosts[name].time = time.time()
    if not dry_run:
        _apply(project, receipt, changes)
    return changes


def uninstall(project: Project | None, names: Collection[str], *, dry_run: bool) -> list[Change]:
    receipt = read_receipt(project)
    receipt.hosts = {name: installed for name, installed in receipt.hosts.items() if name not in names}
    changes = _plan(project, receipt, names)
    if not dry_run:
        _apply(project, receipt, changes)
    return changes


def _wiring(project: Project | None, receipt: Receipt, names: Iterable[str]) -> Wiring:
    """By real path, since hosts share files, by design or through the user's links."""
    merged: Wiring = {}
    for name in (name for name in HOSTS if name in names):
        allow_bisect = name in receipt.hosts and receipt.hosts[name].allow_bisect
        for link, needs in HOSTS[name].wiring(scope_of(project, allow_bisect)).items():
            path = Path(os.path.realpath(link))
            earlier = merged.setdefault(path, needs)
            if isinstance(earlier, list) and isinstance(needs, list):
                taken = {(entry.keys, entry.name) for entry in earlier}
                earlier += [entry for entry in needs if (entry.keys, entry.name) not in taken]
    return merged


def _plan(project: Project | None, receipt: Receipt, names: Collection[str]) -> list[Change]:
    wanted = _wiring(project, receipt, receipt.hosts)
    changes = []
    for path, kind in _wiring(project, receipt, names).items():
        needs = wanted.get(path)
        if isinstance(kind, str):
            changes += _plan_own_file(path, needs if isinstance(needs, str) else None)
        else:
            key = os.path.relpath(path, base_folder(project))
            changes += _plan_settings(path, needs if isinstance(needs, list) else [], receipt.files, key)
    return changes


def _plan_own_file(path: Path, text: str | None) -> list[Change]:
    if not path.exists():
        return [Change(path, "create", text.encode())] if text else []
    if not is_our_file(path):
        return [Change(path, "keep")] if text else []
    if not text:
        return [Change(path, "delete")]
    return [] if path.read_bytes() == text.encode() else [Change(path, "update", text.encode())]


def _plan_settings(path: Path, entries: list[Entry], records: dict[str, Record], key: str) -> list[Change]:
    record = records.pop(key, None)
    if not entries and not (path.is_file() and (record or b"culprit-mcp" in path.read_bytes())):
        return []
    file = SettingsFile(path)
    before = file.content()
    if entries:
        records[key] = file.wire(entries, record)
    elif record or file.mentions_us():
        file.unwire(record := record or Record())
        if record.created and not file.text:
            return [Change(path, "delete")]
    return [] if file.content() == before else [Change(path, "update" if file.exists else "create", file.content())]


def _apply(project: Project | None, receipt: Receipt, changes: list[Change]) -> None:
    base, kept_at = base_folder(project), receipt_path(project)
    writes = [change for change in changes if change.action in ("create", "update")]
    for change in writes:
        nearest = next(path for path in (change.path, *change.path.parents) if path.exists())
        if not os.access(nearest, os.W_OK) or (nearest != change.path and not nearest.is_dir()):
            raise UserError(f"{change.path} cannot be written, so nothing was changed; check {nearest} and try again.")
    paths = [change.path for change in writes] + ([kept_at] if receipt.hosts and not project else [])
    missing = {os.path.relpath(folder, base) for path in paths for folder in path.parents if not folder.exists()}
    receipt.folders = sorted({*receipt.folders, *missing})
    if receipt.hosts:  # The way back is saved first.
        kept_at.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        _write(kept_at, receipt.model_dump_json(indent=2).encode(), 0o600)
    for change in changes:
        if change.action == "delete":
            change.path.unlink()
        elif change.action != "keep":
            _write(change.path, change.content, 0o666 if project else 0o600)  # Hosts later keep keys in a user's.
    if not receipt.hosts:
        kept_at.unlink(missing_ok=True)
    for folder in reversed(receipt.folders):
        with suppress(OSError):  # It still holds something.
            (base / folder).rmdir()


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
