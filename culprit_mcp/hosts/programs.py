"""How a host's settings start our two programs."""

import os
import shlex
import shutil
import sys
import sysconfig
from contextlib import suppress
from typing import Literal

from shadow.errors import UserError
from shadow.project import Project

PROGRAM = "culprit-mcp"
HOOK_PROGRAM = "culprit-mcp-hook"
# "absolute" names this installation. The others look for it, so they can be committed or shipped.
Lookup = Literal["absolute", "project", "plugin"]

# These are shell words, in which $0 is the program's name. A host's PATH is often not the shell's.
_USUAL_PLACES = ('"$(command -v "$0")"', '~/.local/bin/"$0"')
_LINKS = "culprit-mcp/bin"  # In the git directory.
# A plugin runs in every folder, also in one that is not trusted. So only a project's own settings look here.
_LINKED = f'"$(git -c safe.bareRepository=explicit rev-parse --git-common-dir 2>/dev/null)/{_LINKS}/$0"'
_NOT_FOUND = f'echo "$0 was not found; install it, then run {PROGRAM} install." >&2; exit 127'


def script(name: str) -> str:
    """The full path of one of our commands."""
    user_scripts = sysconfig.get_path("scripts", sysconfig.get_preferred_scheme("user"))
    folders = (sysconfig.get_path("scripts"), os.path.dirname(os.path.abspath(sys.argv[0])), user_scripts)
    found = shutil.which(name, path=os.pathsep.join(folders))
    if not found:
        raise UserError(f"{name} is not beside {sys.executable}; install culprit-mcp again with pip, pipx or uv.")
    return found


def finder(lookup: Lookup, then: str) -> str:
    """A script that hands the program's path, as $p, to the command `then`."""
    places = (_LINKED, *_USUAL_PLACES) if lookup == "project" else _USUAL_PLACES
    return f'for p in {" ".join(places)}; do [ -x "$p" ] && exec {then}; done'


def server_argv(lookup: Lookup) -> list[str]:
    if lookup == "absolute":
        return [script(PROGRAM), "serve"]
    return ["/bin/sh", "-c", finder(lookup, '"$p" serve') + f"; {_NOT_FOUND}", PROGRAM]


def hook_argv(lookup: Lookup) -> list[str]:
    """It is silent for a teammate who has not installed culprit-mcp."""
    if lookup == "absolute":
        return [script(HOOK_PROGRAM)]
    return ["/bin/sh", "-c", finder(lookup, '"$p"'), HOOK_PROGRAM]


def hook_command(lookup: Lookup) -> str:
    # Copilot refuses every tool call when a hook fails, as this one would once the package is removed.
    return f"{shlex.join(hook_argv(lookup))} || true"


def link_programs(project: Project) -> None:
    """So that the project's settings find this installation, wherever it is."""
    folder = f"{project.common_dir}/{_LINKS}"
    os.makedirs(os.path.dirname(folder), mode=0o700, exist_ok=True)
    os.makedirs(folder, exist_ok=True)
    for name in (PROGRAM, HOOK_PROGRAM):
        target = script(name)
        if os.path.dirname(target) == folder:  # It was started through its link.
            continue
        with suppress(FileNotFoundError):
            os.unlink(f"{folder}/{name}")
        os.symlink(target, f"{folder}/{name}")
