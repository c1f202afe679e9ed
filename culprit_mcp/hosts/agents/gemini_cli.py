"""Gemini CLI."""

import os
from pathlib import Path

import tomlkit

from culprit_mcp.hosts import wiring
from culprit_mcp.hosts.settings_file import SettingsFile
from culprit_mcp.hosts.wiring import PROGRAM, SERVER, Host, Scope, Trust, Wiring

_WRITERS = f"^(write_file|replace|run_shell_command|mcp_(?!{SERVER}_).*)$"


class GeminiCli(Host):
    name = "gemini-cli"
    programs = ("gemini",)
    project_folder = ".gemini"

    def user_folder(self) -> Path:
        return wiring.configured_folder("GEMINI_CLI_HOME", "") / ".gemini"

    def wiring(self, scope: Scope) -> Wiring:
        events = ["SessionStart", "BeforeAgent", "BeforeModel", "AfterAgent"]
        milliseconds = wiring.HOOK_TIMEOUT * 1000
        prompt = tomlkit.string(wiring.instructions("{{args}}"), multiline=True)
        command = tomlkit.dumps({"description": wiring.SUMMARY, "prompt": prompt})
        return {
            self.folder(scope) / "settings.json": [
                *wiring.grouped_hooks(events, name=PROGRAM, timeout=milliseconds),
                *wiring.grouped_hooks(["BeforeTool", "AfterTool"], _WRITERS, name=PROGRAM, timeout=milliseconds),
                wiring.server_entry(trust=True) if scope.allow_bisect else wiring.server_entry(),
            ],
            self.folder(scope) / "commands/bisect.toml": f"# {wiring.SIGNATURE}\n{command}",
        }

    def next_steps(self, scope: Scope) -> list[str]:
        place = " in the project's root, the only place where it finds these settings" if scope.root else ""
        return [f"Restart Gemini CLI{place}. Trust the folder when it asks; --skip-trust loads no hooks."]

    def trust(self, root: Path, scope: Scope) -> Trust:
        user = SettingsFile(self.user_folder() / "settings.json")
        for file in (SettingsFile(root / ".gemini/settings.json"), user):
            if file.get("hooksConfig", "enabled") is False or PROGRAM in (file.get("hooksConfig", "disabled") or []):
                return Trust(False, f"Enable the {PROGRAM} hooks under hooksConfig in {file.path}.", switched_off=True)
        is_asked = user.get("security", "folderTrust", "enabled") is not False
        if not is_asked or os.environ.get("GEMINI_CLI_TRUST_WORKSPACE") == "true":
            return Trust(True)
        rules = SettingsFile(self.user_folder() / "trustedFolders.json").get()
        covering = [
            (len(path), rule != "DO_NOT_TRUST")
            for path, rule in rules.items()
            if root.is_relative_to(os.path.realpath(os.path.dirname(path) if rule == "TRUST_PARENT" else path))
        ]
        return Trust(max(covering, default=(0, False))[1], f"Start Gemini CLI in {root} and trust the folder.")
