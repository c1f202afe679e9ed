"""Puts our entries into a file that belongs to the user, and takes them out again."""

import codecs
import hashlib
import json
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from pydantic import BaseModel

from culprit_mcp.hosts.documents import jsonc, toml
from culprit_mcp.hosts.wiring import HOOK_PROGRAM, PROGRAM, SERVER, Entry
from shadow.errors import UserError

Keys = tuple[str | int, ...]
_SERVER_TABLES = ("mcpServers", "mcp_servers")


class Record(BaseModel):
    """What one file was like before we changed it."""

    created: bool = True
    added: list[Entry] = []
    containers: list[tuple[str, ...]] = []  # The tables and lists that we found there and added to.
    # Kept only when taking our entries out does not restore the layout, since settings can hold secrets.
    original: str | None = None
    digest: str | None = None  # Of the text as we left it.


class SettingsFile:
    def __init__(self, path: Path) -> None:
        self.path = path
        self._format = toml if path.suffix == ".toml" else jsonc
        self.exists = path.exists()
        try:
            content = path.read_bytes() if self.exists else b""
            self.text = content.decode("utf-8-sig")
            self._format.loads(self.text).keys()
        except (OSError, ValueError, AttributeError, RecursionError) as error:
            why = {UnicodeDecodeError: "it is not UTF-8", AttributeError: "it is not an object"}.get(type(error), error)
            raise UserError(f"{path} cannot be read ({why}), so it was left alone; correct it and try again.") from None
        self._encoding = "utf-8-sig" if content.startswith(codecs.BOM_UTF8) else "utf-8"
        self._newline = "\r\n" if 0 < self.text.count("\r\n") == self.text.count("\n") else "\n"
        self.text = self.text.replace(self._newline, "\n")

    def content(self) -> bytes:
        return self.text.replace("\n", self._newline).encode(self._encoding)

    def get(self, *keys: str | int) -> Any:
        value = self._format.loads(self.text)
        for key in keys:
            is_there = key in value if isinstance(value, dict) else isinstance(value, list) and isinstance(key, int)
            value = value[key] if is_there else None
        return value

    def holds(self, entry: Entry) -> bool:
        found = self.get(*entry.keys)
        if entry.name is None:
            return isinstance(found, list) and any(_includes(item, entry.value) for item in found)
        return isinstance(found, dict) and _includes(found.get(entry.name), entry.value)

    def mentions_us(self) -> bool:
        return next(self._ours([]), None) is not None

    def wire(self, entries: list[Entry], record: Record | None) -> Record:
        """Make `entries` the only ones of ours, and return how to undo that."""
        if record and all(map(self.holds, entries)) and all(entry in entries for entry in record.added):
            return record
        customised = [self._with_users_options(entry, record) for entry in entries]
        record = record or Record(created=not self.exists or self.mentions_us())
        self.unwire(record)
        original = self.text
        new = Record(created=record.created and not original, containers=self._containers(entries))
        for entry, written in zip(entries, customised, strict=True):
            if not self.holds(entry):
                self._add(written)
                new.added.append(entry)
        wired = self.text
        self.unwire(new)
        if self.text != original:
            new.original, new.digest = original, _digest(wired)
        self.text = wired
        return new

    def unwire(self, record: Record) -> None:
        if record.original is not None and record.digest == _digest(self.text):
            self.text = record.original
            return
        self._remove_ours(record)
        if record.created and self.text.strip() == "{}":
            self.text = ""

    def _containers(self, entries: list[Entry]) -> list[tuple[str, ...]]:
        prefixes = {entry.keys[:depth] for entry in entries for depth in range(1, len(entry.keys) + 1)}
        return sorted(keys for keys in prefixes if self.get(*keys) is not None)

    def _with_users_options(self, entry: Entry, record: Record | None) -> Entry:
        """Options that the user gave our server, such as `env`, outlive a second install."""
        if entry.name != SERVER or not _is_our_server(found := self.get(*entry.keys, SERVER)):
            return entry
        ours = {name for old in (record.added if record else []) if old.name == SERVER for name in old.value}
        theirs = {name: value for name, value in found.items() if name not in ours and name not in entry.value}
        return entry._replace(value=entry.value | theirs) if theirs else entry

    def _add(self, entry: Entry) -> None:
        keys, name, value = entry
        while keys and self._format is jsonc and keys[-1] not in self._table(keys[:-1]):
            keys, name, value = keys[:-1], keys[-1], [value] if name is None else {name: value}
        if name is None and not isinstance(self.get(*keys), list):
            raise self._in_the_way(keys, "is not a list")
        if name and name in self._table(keys):
            raise self._in_the_way((*keys, name), "is already something else")
        self.text = self._format.add(self.text, keys, name, value)

    def _table(self, keys: tuple[str, ...]) -> dict[str, Any]:
        if keys and keys[-1] not in self._table(keys[:-1]):
            return {}
        if not isinstance(found := self.get(*keys), dict):
            raise self._in_the_way(keys, "is not a table")
        return found

    def _in_the_way(self, keys: Sequence[str], why: str) -> UserError:
        return UserError(f"In {self.path}, {'.'.join(keys)} {why}; rename or remove it and try again.")

    def _remove_ours(self, record: Record) -> None:
        while keys := next(self._ours(record.added), None):
            self.text = self._format.remove(self.text, keys)
            keys = keys[:-1]
            while keys and keys not in record.containers and self._is_vacant(keys):
                self.text = self._format.remove(self.text, keys)
                keys = keys[:-1]

    def _is_vacant(self, keys: Keys) -> bool:
        found = self.get(*keys)
        is_hook_group = isinstance(keys[-1], int) and "hooks" not in found
        return found in ([], {}) or is_hook_group

    def _ours(self, added: list[Entry]) -> Iterator[Keys]:
        """Hooks and the server are known by their command, so they are found even when edited or unrecorded."""
        data = self.get()
        yield from _our_hooks(data.get("hooks"), ("hooks",))
        yield from ((table, SERVER) for table in _SERVER_TABLES if _is_our_server(self.get(table, SERVER)))
        for entry in filter(self.holds, added):
            if entry.name is None and entry.value in self.get(*entry.keys):
                yield (*entry.keys, self.get(*entry.keys).index(entry.value))
            elif entry.name and data.keys() == {entry.name}:  # A format's version must stay while others' hooks do.
                yield (entry.name,)


def _our_hooks(value: object, keys: Keys) -> Iterator[Keys]:
    if isinstance(value, dict) and isinstance(keys[-1], int) and _runs_only_our_hook(value.get("command")):
        yield keys
    elif isinstance(value, dict | list):
        for key, child in value.items() if isinstance(value, dict) else enumerate(value):
            yield from _our_hooks(child, (*keys, key))


def _runs_only_our_hook(command: object) -> bool:
    return isinstance(command, str) and command.removesuffix(" || true").rstrip("'\"").endswith(HOOK_PROGRAM)


def _is_our_server(value: object) -> bool:
    return isinstance(value, dict) and f'{PROGRAM}"' in json.dumps([value.get("command"), value.get("args")])


def _includes(found: object, wanted: object) -> bool:
    """Equal, but for what the user has added."""
    if isinstance(found, dict) and isinstance(wanted, dict):
        return all(_includes(found.get(name), value) for name, value in wanted.items())
    if isinstance(found, list) and isinstance(wanted, list):
        return all(any(_includes(item, value) for item in found) for value in wanted)
    return found == wanted


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()
