"""Starts the hook and the server as the hosts' settings do, for `doctor`."""

import os
import subprocess
import time
from pathlib import Path
from typing import Any, NamedTuple

from culprit_mcp.hosts.asking import ask_program
from culprit_mcp.hosts.programs import HOOK_PROGRAM, PROGRAM, Lookup, hook_argv, server_argv
from shadow.hook import OFF_SWITCH

_PATIENCE = 30  # Seconds. No host waits longer for a server.
_CLIENT = {"protocolVersion": "2025-11-25", "capabilities": {}, "clientInfo": {"name": "doctor", "version": "1"}}
_LIST_TOOLS: list[dict[str, Any]] = [
    {"id": 1, "method": "initialize", "params": _CLIENT},
    {"method": "notifications/initialized"},
    {"id": 2, "method": "tools/list"},
]
_REMEDIES: dict[Lookup, str] = {
    "absolute": "Install the culprit-mcp package again.",
    "project": "Run `culprit-mcp install`. If that does not help, install the culprit-mcp package again.",
    "plugin": "The plugin needs it on your PATH or in ~/.local/bin; install it with pipx or `uv tool install`.",
}


class Started(NamedTuple):
    """The tools that the server listed, and how long that took."""

    problems: list[str]
    tools: list[str]
    seconds: float | None


def start_programs(root: Path, lookups: list[Lookup]) -> Started:
    started = Started([], [], None)
    if os.environ.get(OFF_SWITCH):
        started.problems.append(f"{OFF_SWITCH} is set, so hooks started from this shell record nothing. Unset it.")
    for lookup in dict.fromkeys(lookups):
        if not _hook_starts(root, lookup):
            started.problems.append(f"{HOOK_PROGRAM} does not start. {_REMEDIES[lookup]}")
            continue
        began = time.monotonic()
        reply = ask_program(server_argv(lookup), root, _LIST_TOOLS, _PATIENCE)
        if tools := [tool["name"] for tool in reply.result.get("tools", [])]:
            started = started._replace(tools=tools, seconds=time.monotonic() - began)
        else:
            why = reply.complaint or f"no answer in {time.monotonic() - began:.0f} s"
            started.problems.append(f"`{PROGRAM} serve` does not list its tools ({why}). {_REMEDIES[lookup]}")
    return started


def _hook_starts(root: Path, lookup: Lookup) -> bool:
    try:
        subprocess.run(hook_argv(lookup), input=b"{}", capture_output=True, check=True, cwd=root)
    except (OSError, subprocess.CalledProcessError):
        return False
    return True
