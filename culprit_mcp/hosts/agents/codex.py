"""Codex."""

import shutil
from contextlib import suppress
from pathlib import Path
from typing import Any

from culprit_mcp.hosts import wiring
from culprit_mcp.hosts.asking import ask_program
from culprit_mcp.hosts.programs import HOOK_PROGRAM, PROGRAM
from culprit_mcp.hosts.settings_file import SettingsFile
from culprit_mcp.hosts.wiring import PLUGIN, SERVER, Host, Scope, Setting, Trust, Wiring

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
            self.folder(scope) / "hooks.json": _hooks(scope),
            self.folder(scope) / "config.toml": [_server(scope, "mcp_servers", **approval)],
            **wiring.skill(scope, (scope.root or Path.home()) / ".agents"),
        }

    def plugin(self) -> dict[str, str]:
        parts = {"skills": "./skills/", "mcpServers": "./.mcp.json", "hooks": "./hooks/hooks.json"}
        return {
            ".codex-plugin/plugin.json": wiring.as_json([], **wiring.about_us(), **parts),
            ".mcp.json": wiring.as_json([_server(PLUGIN, "mcpServers")]),
            "hooks/hooks.json": wiring.as_json(_hooks(PLUGIN)),
            **{str(path): text for path, text in wiring.skill(PLUGIN, Path()).items()},
        }

    def has_the_plugin(self, root: Path) -> bool:
        plugins = SettingsFile(self.user_folder() / "config.toml").get("plugins") or {}
        return any(name.startswith(f"{SERVER}@") and own.get("enabled", True) for name, own in plugins.items())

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
    requests: list[dict[str, Any]] = [
        {"id": 1, "method": "initialize", "params": {"clientInfo": {"name": PROGRAM, "version": "1"}}},
        {"method": "initialized"},
        {"id": 2, "method": "hooks/list", "params": {"cwds": [str(root)]}},
    ]
    with suppress(LookupError):  # An older Codex, which cannot be asked.
        return list(ask_program([codex, "app-server"], root, requests, _ANSWER_SECONDS).result["data"][0]["hooks"])
    return None


def _hooks(scope: Scope) -> list[Setting]:
    return [
        *wiring.grouped_hooks(scope, ["SessionStart", "UserPromptSubmit", "Stop", *scope.session_end()]),
        *wiring.grouped_hooks(scope, ["PreToolUse", "PostToolUse"], "^(Bash|apply_patch|mcp__.*)$"),
    ]


def _server(scope: Scope, table: str, **options: str) -> Setting:
    return wiring.server_setting(scope, table, startup_timeout_sec=30, **options)


HOST = Codex()
