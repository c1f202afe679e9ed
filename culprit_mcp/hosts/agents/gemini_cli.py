"""Gemini CLI."""

import os
from pathlib import Path

import tomlkit

from culprit_mcp.hosts import wiring
from culprit_mcp.hosts.programs import PROGRAM
from culprit_mcp.hosts.settings_file import SettingsFile
from culprit_mcp.hosts.wiring import PLUGIN, SERVER, Host, Scope, Setting, Trust, Wiring

_WRITERS = f"^(write_file|replace|run_shell_command|mcp_(?!{SERVER}_).*)$"


class GeminiCli(Host):
    """Hooks and the server both go in settings.json."""

    aliases = ("gemini",)
    programs = ("gemini",)
    project_folder = ".gemini"

    def user_folder(self) -> Path:
        return wiring.configured_folder("GEMINI_CLI_HOME", "") / ".gemini"

    def wiring(self, scope: Scope) -> Wiring:
        approval = {"trust": True} if scope.allow_bisect else {}
        server = wiring.server_setting(scope, "mcpServers", **approval)
        return {
            self.folder(scope) / "settings.json": [*_hooks(scope), server],
            self.folder(scope) / "commands/bisect.toml": _command(scope),
        }

    def plugin(self) -> dict[str, str]:
        return {
            "gemini-extension.json": wiring.as_json([wiring.server_setting(PLUGIN)], **wiring.about_us()),
            "hooks/hooks.json": wiring.as_json(_hooks(PLUGIN)),
            "commands/bisect.toml": _command(PLUGIN),
        }

    def has_the_plugin(self, root: Path) -> bool:
        return (self.user_folder() / "extensions" / SERVER).is_dir()

    def next_steps(self, scope: Scope) -> list[str]:
        place = " in the project's root, the only place where it finds these settings" if scope.root else ""
        return [f"Restart Gemini CLI{place}. Trust the folder when it asks; --skip-trust loads no hooks."]

    def trust(self, root: Path, scope: Scope) -> Trust:
        user = SettingsFile(self.user_folder() / "settings.json")
        for file in (SettingsFile(root / ".gemini/settings.json"), user):
            disabled = file.get("hooksConfig", "disabled")
            if file.get("hooksConfig", "enabled") is False or (disabled and PROGRAM in disabled):
                return Trust(False, f"Enable the {PROGRAM} hooks under hooksConfig in {file.path}.", switched_off=True)
        is_asked = user.get("security", "folderTrust", "enabled") is not False
        if not is_asked or os.environ.get("GEMINI_CLI_TRUST_WORKSPACE") == "true":
            return Trust(True)
        return Trust(self._trusts_folder(root), f"Start Gemini CLI in {root} and trust the folder.")

    def _trusts_folder(self, root: Path) -> bool:
        """Of the saved rules that cover `root`, the one with the longest path decides."""
        covering = []
        for path, rule in SettingsFile(self.user_folder() / "trustedFolders.json").get().items():
            folder = os.path.dirname(path) if rule == "TRUST_PARENT" else path
            if root.is_relative_to(os.path.realpath(folder)):
                covering.append((len(path), rule != "DO_NOT_TRUST"))
        if not covering:
            return False
        _, is_trusted = max(covering)
        return bool(is_trusted)


def _hooks(scope: Scope) -> list[Setting]:
    events = ["SessionStart", "BeforeAgent", "BeforeModel", "AfterAgent", *scope.session_end()]
    milliseconds = wiring.HOOK_TIMEOUT * 1000
    return [
        *wiring.grouped_hooks(scope, events, name=PROGRAM, timeout=milliseconds),
        *wiring.grouped_hooks(scope, ["BeforeTool", "AfterTool"], _WRITERS, name=PROGRAM, timeout=milliseconds),
    ]


def _command(scope: Scope) -> str:
    prompt = tomlkit.string(wiring.instructions("{{args}}"), multiline=True)
    return f"# {scope.signature}\n" + tomlkit.dumps({"description": wiring.SUMMARY, "prompt": prompt})


HOST = GeminiCli()
