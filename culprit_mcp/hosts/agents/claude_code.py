"""Claude Code."""

import os
from pathlib import Path

from culprit_mcp.hosts import wiring
from culprit_mcp.hosts.settings_file import SettingsFile
from culprit_mcp.hosts.wiring import SERVER, Host, Scope, Setting, Trust, Wiring

_WRITERS = f"^(Write|Edit|MultiEdit|NotebookEdit|Bash|mcp__(?!{SERVER}__).*)$"
# Before a call of our own tools, the hook tells the server which work tree the agent is in.
_OUR_TOOLS = f"^mcp__{SERVER}__.*$"


class ClaudeCode(Host):
    """Hooks and approvals go in its settings, and the server in .mcp.json or in its state file."""

    aliases = ("claude",)
    programs = ("claude",)
    project_folder = ".claude"

    def user_folder(self) -> Path:
        return wiring.configured_folder("CLAUDE_CONFIG_DIR", ".claude")

    def wiring(self, scope: Scope) -> Wiring:
        if scope.allow_bisect:
            tools = [f"mcp__{SERVER}"]
        else:
            tools = [f"mcp__{SERVER}__{tool}" for tool in wiring.READ_ONLY_TOOLS]
        if scope.root:
            # The shared settings.json is not found from a subdirectory, and the local file is.
            settings = self.folder(scope) / "settings.local.json"
            servers = scope.root / ".mcp.json"
        else:
            settings = self.folder(scope) / "settings.json"
            servers = self._state_file()
        header = f'---\n# {wiring.SIGNATURE}\ndescription: {wiring.SUMMARY}\nargument-hint: "[command]"\n---\n'
        return {
            settings: [
                *wiring.grouped_hooks(["SessionStart", "UserPromptSubmit", "Stop", *scope.session_end()]),
                *wiring.grouped_hooks(["PreToolUse", "PostToolUse", "PostToolUseFailure"], _WRITERS),
                *wiring.grouped_hooks(["PreToolUse"], _OUR_TOOLS),
                *(Setting(("permissions", "allow"), None, tool) for tool in tools),
            ],
            # Without alwaysLoad, the model sees the tools' names and not what they are for.
            servers: [wiring.server_setting(type="stdio", alwaysLoad=True)],
            self.folder(scope) / "commands/bisect.md": header + wiring.instructions("$ARGUMENTS"),
        }

    def is_essential(self, setting: Setting) -> bool:
        # Without the hook before our own tools, the server still follows the agent from its next shell call or edit.
        return super().is_essential(setting) and setting not in wiring.grouped_hooks(["PreToolUse"], _OUR_TOOLS)

    def next_steps(self, scope: Scope) -> list[str]:
        if not scope.root:
            return ["Restart Claude Code."]
        return [f"Restart Claude Code. When it asks, trust the folder and enable the `{SERVER}` server."]

    def trust(self, root: Path, scope: Scope) -> Trust:
        # An earlier layer overrides a later one.
        layers = [
            SettingsFile(root / ".claude/settings.local.json"),
            SettingsFile(root / ".claude/settings.json"),
            SettingsFile(self.user_folder() / "settings.json"),
        ]
        deciding = [file for file in layers if file.get("disableAllHooks") is not None]
        if deciding and deciding[0].get("disableAllHooks"):
            return Trust(False, f"Remove disableAllHooks from {deciding[0].path}.", switched_off=True)
        for file in layers:
            disabled = file.get("disabledMcpjsonServers")
            if scope.root and disabled and SERVER in disabled:
                return Trust(False, f"Remove {SERVER} from disabledMcpjsonServers in {file.path}.", switched_off=True)
        if self._has_saved_trust(root):
            return Trust(True)
        return Trust(None)  # It will ask, and under -p it runs the hooks anyway.

    def _has_saved_trust(self, root: Path) -> bool:
        projects = SettingsFile(self._state_file()).get("projects")
        if not projects:
            return False
        return any(projects.get(str(folder), {}).get("hasTrustDialogAccepted") for folder in (root, *root.parents))

    def _state_file(self) -> Path:
        if os.environ.get("CLAUDE_CONFIG_DIR"):
            return self.user_folder() / ".claude.json"
        return Path.home() / ".claude.json"


HOST = ClaudeCode()
