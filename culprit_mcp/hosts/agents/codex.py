"""Codex."""

import json
import shutil
import subprocess
import threading
from contextlib import suppress
from pathlib import Path
from typing import Any

from culprit_mcp.hosts import wiring
from culprit_mcp.hosts.wiring import HOOK_PROGRAM, Host, Scope, Trust, Wiring

_REVIEW = "Run /hooks in Codex and trust the culprit-mcp hooks; it skips them silently until then."
_ANSWER_SECONDS = 20  # How long `doctor` waits for Codex to list its hooks.


class Codex(Host):
    """Hooks go in hooks.json and the server in config.toml. /bisect is a skill."""

    programs = ("codex",)
    project_folder = ".codex"

    def user_folder(self) -> Path:
        return wiring.configured_folder("CODEX_HOME", ".codex")

    def wiring(self, scope: Scope) -> Wiring:
        approval = {"default_tools_approval_mode": "approve"} if scope.allow_bisect else {}
        return {
            self.folder(scope) / "hooks.json": [
                *wiring.grouped_hooks(["SessionStart", "UserPromptSubmit", "Stop", *scope.session_end()]),
                *wiring.grouped_hooks(["PreToolUse", "PostToolUse"], "^(Bash|apply_patch|mcp__.*)$"),
            ],
            self.folder(scope) / "config.toml": [
                wiring.server_setting("mcp_servers", startup_timeout_sec=30, **approval)
            ],
            **wiring.skill((scope.root or Path.home()) / ".agents"),
        }

    def next_steps(self, scope: Scope) -> list[str]:
        if not scope.root:
            return ["Restart Codex.", _REVIEW]
        return ["Restart Codex, and trust the project when it asks.", _REVIEW]

    def trust(self, root: Path, scope: Scope) -> Trust:
        hooks = _list_hooks(root)
        if hooks is None:
            return Trust(None)
        ours = [hook for hook in hooks if HOOK_PROGRAM in str(hook.get("command"))]
        if not ours:
            return Trust(False, f"Start Codex in {root} and trust the project. {_REVIEW}")
        if not all(hook.get("enabled", True) for hook in ours):
            return Trust(False, "Run /hooks in Codex and enable the culprit-mcp hooks.", switched_off=True)
        return Trust(all(hook.get("trustStatus") in ("trusted", "managed") for hook in ours), _REVIEW)


def _list_hooks(root: Path) -> list[dict[str, Any]] | None:
    """Codex's own account of its hooks. Trust is tied to a hash of each one that only Codex can work out."""
    codex = shutil.which("codex")
    if not codex:
        return None
    requests = (
        {"id": 1, "method": "initialize", "params": {"clientInfo": {"name": wiring.PROGRAM, "version": "1"}}},
        {"method": "initialized"},
        {"id": 2, "method": "hooks/list", "params": {"cwds": [str(root)]}},
    )
    pipe = subprocess.PIPE
    with (
        suppress(OSError, ValueError, LookupError),  # An older Codex, which cannot be asked.
        subprocess.Popen([codex, "app-server"], stdin=pipe, stdout=pipe, stderr=subprocess.DEVNULL, cwd=root) as server,
    ):
        assert server.stdin and server.stdout
        deadline = threading.Timer(_ANSWER_SECONDS, server.terminate)
        deadline.start()
        try:
            server.stdin.write("".join(json.dumps(request) + "\n" for request in requests).encode())
            server.stdin.flush()
            for message in map(json.loads, server.stdout):
                if message.get("id") == 2:
                    return list(message["result"]["data"][0]["hooks"])
        finally:
            deadline.cancel()
            server.terminate()
    return None


HOST = Codex()
