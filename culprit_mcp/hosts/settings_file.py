"""Puts our settings into a file that belongs to the user, and takes them out again."""

import codecs
import hashlib
import json
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from pydantic import BaseModel

from culprit_mcp.hosts.documents import jsonc, toml
from culprit_mcp.hosts.programs import HOOK_PROGRAM, PROGRAM
from culprit_mcp.hosts.wiring import SERVER, Setting
from shadow.errors import UserError

Keys = tuple[str | int, ...]
PROJECTS = "projects"  # Under this, one file has a part for each project. We keep to the part that we were given.
_SERVER_TABLES = ("mcpServers", "mcp_servers")
_REASONS: dict[type, str] = {UnicodeDecodeError: "it is not UTF-8", AttributeError: "it is not an object"}


class SettingsUndo(BaseModel):
    """How to take our settings out of one file, and leave it as it was."""

    created: bool = True  # The file is deleted if nothing else is left in it.
    added: list[Setting] = []
    containers: list[tuple[str, ...]] = []  # The tables and lists that we found there and added to.
    # The file's earlier text. It can hold secrets, so it is kept only if taking ours out would not restore the layout.
    original: str | None = None
    digest: str | None = None  # Of the text as we left it.


class SettingsFile:
    """A host's JSON or TOML settings. Changes are made to `text`, and the caller writes `content()`."""

    def __init__(self, path: Path, about: Sequence[Setting] = ()) -> None:
        """`about` are settings that belong in it."""
        self.path = path
        self._part = next((setting.keys[:2] for setting in about if setting.keys[:1] == (PROJECTS,)), ())
        self._format = toml if path.suffix == ".toml" else jsonc
        self.exists = path.exists()
        try:
            content = path.read_bytes() if self.exists else b""
            self.text = content.decode("utf-8-sig")
            self._format.loads(self.text).keys()  # Only an object has keys.
        except (OSError, ValueError, AttributeError, RecursionError) as error:
            why = _REASONS.get(type(error), error)
            raise UserError(f"{path} cannot be read ({why}), so it was left alone; correct it and try again.") from None
        self._encoding = "utf-8-sig" if content.startswith(codecs.BOM_UTF8) else "utf-8"
        only_has_crlf = 0 < self.text.count("\r\n") == self.text.count("\n")
        self._newline = "\r\n" if only_has_crlf else "\n"
        self.text = self.text.replace(self._newline, "\n")

    def content(self) -> bytes:
        return self.text.replace("\n", self._newline).encode(self._encoding)

    def get(self, *keys: str | int) -> Any:
        """The value at `keys`, or None."""
        value = self._format.loads(self.text)
        for key in keys:
            if isinstance(value, dict):
                value = value.get(key)
            elif isinstance(value, list) and isinstance(key, int):
                value = value[key]
            else:
                return None
        return value

    def holds(self, setting: Setting) -> bool:
        found = self.get(*setting.keys)
        if setting.name is None:
            return isinstance(found, list) and any(_includes(item, setting.value) for item in found)
        return isinstance(found, dict) and _includes(found.get(setting.name), setting.value)

    def mentions_us(self) -> bool:
        return self._first_of_ours([]) is not None

    def wire(self, settings: list[Setting], undo: SettingsUndo | None) -> SettingsUndo:
        """Make `settings` the only ones of ours, and return how to undo that."""
        if undo and all(map(self.holds, settings)) and all(setting in settings for setting in undo.added):
            return undo
        customised = [self._with_users_options(setting, undo) for setting in settings]
        if undo is None:
            undo = SettingsUndo(created=not self.exists or self.mentions_us())
        self.unwire(undo)
        original = self.text
        new_undo = SettingsUndo(created=undo.created and not original, containers=self._containers(settings))
        for setting, written in zip(settings, customised, strict=True):
            if not self.holds(setting):
                self._add(written)
                new_undo.added.append(setting)
        # Try the way back. If it does not give the same text, that text must be kept.
        wired = self.text
        self.unwire(new_undo)
        if self.text != original and not self._part:  # A project's receipt is no place for the user's other settings.
            new_undo.original = original
            new_undo.digest = _digest(wired)
        self.text = wired
        return new_undo

    def unwire(self, undo: SettingsUndo) -> None:
        """Take out everything of ours."""
        if undo.original is not None and undo.digest == _digest(self.text):
            self.text = undo.original
            return
        self._remove_ours(undo)
        if undo.created and self.text.strip() == "{}":
            self.text = ""

    def _containers(self, settings: list[Setting]) -> list[tuple[str, ...]]:
        prefixes = {setting.keys[:depth] for setting in settings for depth in range(1, len(setting.keys) + 1)}
        return sorted(keys for keys in prefixes if self.get(*keys) is not None)

    def _with_users_options(self, setting: Setting, undo: SettingsUndo | None) -> Setting:
        """Options that the user gave our server, such as `env`, outlive a second install."""
        if setting.name != SERVER:
            return setting
        found = self.get(*setting.keys, SERVER)
        if not _is_our_server(found):
            return setting
        ours = set(setting.value)
        if undo:
            ours |= {name for earlier in undo.added if earlier.name == SERVER for name in earlier.value}
        theirs = {name: value for name, value in found.items() if name not in ours}
        return setting._replace(value=setting.value | theirs)

    def _add(self, setting: Setting) -> None:
        keys, name, value = setting
        # In JSON, each table or list that is missing is added with the value inside. TOML's headers need no parents.
        while keys and self._format is jsonc and keys[-1] not in self._table(keys[:-1]):
            value = [value] if name is None else {name: value}
            name = keys[-1]
            keys = keys[:-1]
        if name is None and not isinstance(self.get(*keys), list):
            raise self._in_the_way(keys, "is not a list")
        if name and name in self._table(keys):
            raise self._in_the_way((*keys, name), "is already something else")
        self.text = self._format.add(self.text, keys, name, value)

    def _table(self, keys: tuple[str, ...]) -> dict[str, Any]:
        """The table at `keys`, which is empty if there is none. Anything else in its place is an error."""
        if keys and keys[-1] not in self._table(keys[:-1]):
            return {}
        found = self.get(*keys)
        if not isinstance(found, dict):
            raise self._in_the_way(keys, "is not a table")
        return found

    def _in_the_way(self, keys: Sequence[str], why: str) -> UserError:
        return UserError(f"In {self.path}, {'.'.join(keys)} {why}; rename or remove it and try again.")

    def _remove_ours(self, undo: SettingsUndo) -> None:
        # Each removal moves the items after it, so the search begins again.
        while keys := self._first_of_ours(undo.added):
            self.text = self._format.remove(self.text, keys)
            parent = keys[:-1]
            while parent and parent not in undo.containers and self._is_vacant(parent):
                self.text = self._format.remove(self.text, parent)
                parent = parent[:-1]

    def _is_vacant(self, keys: Keys) -> bool:
        found = self.get(*keys)
        is_group_without_hooks = isinstance(keys[-1], int) and "hooks" not in found
        return found in ([], {}) or is_group_without_hooks

    def _first_of_ours(self, added: list[Setting]) -> Keys | None:
        """Where something of ours is. Hooks and the server are known by their command, even without `added`."""
        data = self.get()
        for keys in _our_hooks(self.get(*self._part, "hooks"), (*self._part, "hooks")):
            return keys
        for table in _SERVER_TABLES:
            if _is_our_server(self.get(*self._part, table, SERVER)):
                return (*self._part, table, SERVER)
        for setting in filter(self.holds, added):
            if setting.name is None and setting.value in self.get(*setting.keys):
                return (*setting.keys, self.get(*setting.keys).index(setting.value))
            # A member such as "version" goes only when it is the last, since the user's own hooks need it too.
            if setting.name and data.keys() == {setting.name}:
                return (setting.name,)
        return None


def _our_hooks(value: object, keys: Keys) -> Iterator[Keys]:
    if isinstance(value, dict) and isinstance(keys[-1], int) and _runs_only_our_hook(value.get("command")):
        yield keys
    elif isinstance(value, dict | list):
        children = value.items() if isinstance(value, dict) else enumerate(value)
        for key, child in children:
            yield from _our_hooks(child, (*keys, key))


def _runs_only_our_hook(command: object) -> bool:
    return isinstance(command, str) and command.removesuffix(" || true").rstrip("'\"").endswith(HOOK_PROGRAM)


def _is_our_server(value: object) -> bool:
    return isinstance(value, dict) and f'{PROGRAM}"' in json.dumps([value.get("command"), value.get("args")])


def _includes(found: object, wanted: object) -> bool:
    """Whether `found` is `wanted`, apart from what the user has added to it."""
    if isinstance(found, dict) and isinstance(wanted, dict):
        return all(_includes(found.get(name), value) for name, value in wanted.items())
    if isinstance(found, list) and isinstance(wanted, list):
        return all(any(_includes(item, value) for item in found) for value in wanted)
    return found == wanted


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()
