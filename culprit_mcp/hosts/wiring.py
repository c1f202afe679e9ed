"""The terms in which each host says what it needs."""

import json
import os
import shlex
import shutil
import sys
import sysconfig
from abc import ABC, abstractmethod
from collections.abc import Iterable
from dataclasses import dataclass
from importlib.resources import files
from pathlib import Path
from typing import Any, ClassVar, NamedTuple

from shadow.errors import UserError

SERVER = "culprit"
PROGRAM, HOOK_PROGRAM = "culprit-mcp", "culprit-mcp-hook"
READ_ONLY_TOOLS = ("list_edits", "show_edit", "fix_it", "bisect_status")
SUMMARY = "Find which recorded edit broke a command that used to pass"
# Every file that is wholly ours holds this line, and no other is replaced or deleted.
SIGNATURE = "Written by `culprit-mcp install`, and removed by `culprit-mcp uninstall`."
HOOK_TIMEOUT = 30  # Seconds; the hook itself gives up waiting sooner.


class Entry(NamedTuple):
    """A member of the table at `keys` in a settings file or, with no name, an item of the list there."""

    keys: tuple[str, ...]
    name: str | None
    value: Any


# For each path, the entries that it must hold, or the whole text of a file of our own.
Wiring = dict[Path, list[Entry] | str]


@dataclass(frozen=True)
class Scope:
    root: Path | None  # The project, or None for all of the user's projects.
    allow_bisect: bool = False


class Trust(NamedTuple):
    granted: bool | None  # None when the host keeps the answer to itself.
    remedy: str = ""
    switched_off: bool = False  # By a setting. Missing trust, in contrast, can be given by a flag that we cannot see.


class Host(ABC):
    name: ClassVar[str]
    programs: ClassVar[tuple[str, ...]]
    project_folder: ClassVar[str]

    @abstractmethod
    def user_folder(self) -> Path: ...

    @abstractmethod
    def wiring(self, scope: Scope) -> Wiring: ...

    @abstractmethod
    def next_steps(self, scope: Scope) -> list[str]:
        """What the user must still do in the host."""

    def trust(self, root: Path, scope: Scope) -> Trust:
        """Whether the host, started in `root`, will load what is wired in `scope`."""
        return Trust(None)

    def folder(self, scope: Scope) -> Path:
        return scope.root / self.project_folder if scope.root else self.user_folder()

    def is_in_use(self, root: Path | None) -> bool:
        folders = {self.user_folder(), self.folder(Scope(root))}
        return any(map(shutil.which, self.programs)) or any(folder.is_dir() for folder in folders)

    def is_essential(self, entry: Entry) -> bool:
        """Whether `doctor` misses the entry. Approvals are the user's to withdraw."""
        return entry.keys[:1] != ("permissions",)


def configured_folder(variable: str, default: str) -> Path:
    return Path(os.environ.get(variable) or Path.home() / default).expanduser().absolute()


def script(name: str) -> str:
    """The full path of one of our commands, since a host's PATH is often not the shell's."""
    user_scripts = sysconfig.get_path("scripts", sysconfig.get_preferred_scheme("user"))
    folders = (sysconfig.get_path("scripts"), os.path.dirname(os.path.abspath(sys.argv[0])), user_scripts)
    if not (found := shutil.which(name, path=os.pathsep.join(folders))):
        raise UserError(f"{name} is not beside {sys.executable}; install culprit-mcp again with pip, pipx or uv.")
    return found


def hook_command() -> str:
    # Copilot refuses every tool call when a hook fails, as this one would once the package is removed.
    return f"{shlex.quote(script(HOOK_PROGRAM))} || true"


def server_entry(table: str = "mcpServers", **options: object) -> Entry:
    return Entry((table,), SERVER, {"command": script(PROGRAM), "args": ["serve"], **options})


def grouped_hooks(events: Iterable[str], matcher: str | None = None, **options: object) -> list[Entry]:
    """Hooks in the shape that Claude Code, Codex and Gemini CLI share."""
    handler = {"type": "command", "command": hook_command(), "timeout": HOOK_TIMEOUT, **options}
    group = {"matcher": matcher, "hooks": [handler]} if matcher else {"hooks": [handler]}
    return [Entry(("hooks", event), None, group) for event in events]


def shipped(name: str) -> str:
    return files("culprit_mcp.hosts").joinpath("files", name).read_text(encoding="utf-8")


def javascript(name: str, **facts: object) -> str:
    """A plugin: where our commands are, the code that starts them, and the host's own part."""
    setup = {"python": sys.executable, "program": script(PROGRAM), "hook": script(HOOK_PROGRAM), **facts}
    return f"// {SIGNATURE}\nconst SETUP = {json.dumps(setup, indent=2)};\n\n{shipped('run.js')}\n{shipped(name)}"


def instructions(request: str) -> str:
    return shipped("bisect.md").replace("{request}", request)


def skill(folder: Path) -> Wiring:
    description = f"{SUMMARY}. Use when a test, build or script passed earlier in the session and now fails."
    header = f"---\n# {SIGNATURE}\nname: bisect\ndescription: {description}\n---\n"
    return {folder / "skills/bisect/SKILL.md": header + instructions("what follows the skill's name in their message")}
