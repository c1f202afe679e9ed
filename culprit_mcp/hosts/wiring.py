"""What a host's module provides for `install` and `doctor`, and the parts that those modules share."""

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
PROGRAM = "culprit-mcp"
HOOK_PROGRAM = "culprit-mcp-hook"
READ_ONLY_TOOLS = ("list_edits", "show_edit", "blame", "fix_it", "bisect_status")
SUMMARY = "Find which recorded edit broke a command that used to pass"
# Every file that is wholly ours holds this line, and no other is replaced or deleted.
SIGNATURE = "Written by `culprit-mcp install`, and removed by `culprit-mcp uninstall`."
HOOK_TIMEOUT = 30  # Seconds; the hook itself gives up waiting sooner.


class Setting(NamedTuple):
    """A member of the table at `keys` in a settings file or, with no name, an item of the list there."""

    keys: tuple[str, ...]
    name: str | None
    value: Any


# For each path, the settings that it must hold, or the whole text of a file of our own.
Wiring = dict[Path, list[Setting] | str]


@dataclass(frozen=True)
class Scope:
    """Where a host is wired, and what the user has allowed there."""

    root: Path | None  # The project, or None for all of the user's projects.
    allow_bisect: bool = False
    auto: bool = False  # Automatic searches are on, so the hook must hear when a session ends.

    def session_end(self, event: str = "SessionEnd") -> list[str]:
        """That event, if it needs a hook. A host may ask the user to trust each hook, so none is added idly."""
        return [event] if self.auto else []


class Trust(NamedTuple):
    """Whether the user lets a host run our hooks and our server."""

    granted: bool | None  # None when the host keeps the answer to itself.
    remedy: str = ""
    switched_off: bool = False  # A setting forbids it. Otherwise a flag that we cannot see may still give the trust.


class Host(ABC):
    """How one coding agent is wired."""

    aliases: ClassVar[tuple[str, ...]] = ()  # Other names that a user may type for it.
    programs: ClassVar[tuple[str, ...]]  # Its commands. One on PATH shows that it is in use.
    project_folder: ClassVar[str]  # Where it keeps a project's settings, from the project's root.

    @abstractmethod
    def user_folder(self) -> Path:
        """Where it keeps the settings for all of the user's projects."""

    @abstractmethod
    def wiring(self, scope: Scope) -> Wiring:
        """The files that it needs. The one with the hooks comes first."""

    @abstractmethod
    def next_steps(self, scope: Scope) -> list[str]:
        """What the user must still do in the host."""

    def trust(self, root: Path, scope: Scope) -> Trust:
        """Whether the host, started in `root`, will load what is wired in `scope`."""
        return Trust(None)

    def folder(self, scope: Scope) -> Path:
        if scope.root:
            return scope.root / self.project_folder
        return self.user_folder()

    def is_in_use(self, root: Path | None) -> bool:
        folders = {self.user_folder(), self.folder(Scope(root))}
        return any(map(shutil.which, self.programs)) or any(folder.is_dir() for folder in folders)

    def is_essential(self, setting: Setting) -> bool:
        """Whether `doctor` complains when the setting is missing. The user is free to withdraw an approval."""
        return setting.keys[:1] != ("permissions",)


def configured_folder(variable: str, default: str) -> Path:
    """The folder that the environment variable names, or else `default` in the home folder."""
    return Path(os.environ.get(variable) or Path.home() / default).expanduser().absolute()


def script(name: str) -> str:
    """The full path of one of our commands, since a host's PATH is often not the shell's."""
    user_scripts = sysconfig.get_path("scripts", sysconfig.get_preferred_scheme("user"))
    folders = (sysconfig.get_path("scripts"), os.path.dirname(os.path.abspath(sys.argv[0])), user_scripts)
    found = shutil.which(name, path=os.pathsep.join(folders))
    if not found:
        raise UserError(f"{name} is not beside {sys.executable}; install culprit-mcp again with pip, pipx or uv.")
    return found


def hook_command() -> str:
    # Copilot refuses every tool call when a hook fails, as this one would once the package is removed.
    return f"{shlex.quote(script(HOOK_PROGRAM))} || true"


def server_setting(table: str = "mcpServers", **options: object) -> Setting:
    """The setting that registers our MCP server."""
    return Setting((table,), SERVER, {"command": script(PROGRAM), "args": ["serve"], **options})


def grouped_hooks(events: Iterable[str], matcher: str | None = None, **options: object) -> list[Setting]:
    """Hooks in the shape that Claude Code, Codex and Gemini CLI share."""
    handler = {"type": "command", "command": hook_command(), "timeout": HOOK_TIMEOUT, **options}
    group = {"matcher": matcher, "hooks": [handler]} if matcher else {"hooks": [handler]}
    return [Setting(("hooks", event), None, group) for event in events]


def shipped(name: str) -> str:
    """The text of a file in `files/`."""
    return files("culprit_mcp.hosts").joinpath("files", name).read_text(encoding="utf-8")


def javascript(name: str, **facts: object) -> str:
    """A plugin: where our commands are, the code that starts them, and the host's own part."""
    setup = {"python": sys.executable, "program": script(PROGRAM), "hook": script(HOOK_PROGRAM), **facts}
    return f"// {SIGNATURE}\nconst SETUP = {json.dumps(setup, indent=2)};\n\n{shipped('run.js')}\n{shipped(name)}"


def instructions(request: str) -> str:
    """What /bisect tells the agent. `request` is the host's placeholder for what the user typed after it."""
    return shipped("bisect.md").replace("{request}", request)


def skill(folder: Path) -> Wiring:
    """/bisect as a skill, for a host that has no custom commands."""
    description = f"{SUMMARY}. Use when a test, build or script passed earlier in the session and now fails."
    header = f"---\n# {SIGNATURE}\nname: bisect\ndescription: {description}\n---\n"
    return {folder / "skills/bisect/SKILL.md": header + instructions("what follows the skill's name in their message")}
