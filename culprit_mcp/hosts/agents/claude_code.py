"""Claude Code."""

import os
from pathlib import Path

from culprit_mcp.hosts import wiring
from culprit_mcp.hosts.settings_file import SettingsFile
from culprit_mcp.hosts.wiring import SERVER, Entry, Host, Scope, Trust, Wiring

_WRITERS = f"^(Write|Edit|MultiEdit|NotebookEdit|Bash|mcp__(?!{SERVER}__).*)$"
# Before a call of our own tools, the hook tells the server which work tree the agent is in.
_OUR_TOOLS = f"^mcp__{SERVER}__.*$"


class ClaudeCode(Host):
    name = "claude-code"
    programs = ("claude",)
    project_folder = ".claude"

    def user_folder(self) -> Path:
        return wiring.configured_folder("CLAUDE_CONFIG_DIR", ".claude")

    def wiring(self, scope: Scope) -> Wiring:
        tools = [f"mcp__{SERVER}"] if scope.allow_bisect else [f"mcp__{SERVER}__{t}" for t in wiring.READ_ONLY_TOOLS]
        header = f'---\n# {wiring.SIGNATURE}\ndescription: {wiring.SUMMARY}\nargument-hint: "[command]"\n---\n'
        # The shared settings.json is not found from a subdirectory, and the local file is.
        settings = self.folder(scope) / ("settings.local.json" if scope.root else "settings.json")
        servers = scope.root / ".mcp.json" if scope.root else self._state_file()
        return {
            settings: [
                *wiring.grouped_hooks(["SessionStart", "UserPromptSubmit", "Stop"]),
                *wiring.grouped_hooks(["PreToolUse", "PostToolUse", "PostToolUseFailure"], _WRITERS),
                *wiring.grouped_hooks(["PreToolUse"], _OUR_TOOLS),
                *(Entry(("permissions", "allow"), None, tool) for tool in tools),
            ],
            # Without alwaysLoad, the model sees the tools' names and not what they are for.
            servers: [wiring.server_entry(type="stdio", alwaysLoad=True)],
            self.folder(scope) / "commands/bisect.md": header + wiring.instructions("$ARGUMENTS"),
        }

    def is_essential(self, entry: Entry) -> bool:
        # Without it, the server follows the agent from its next shell call or edit.
        return super().is_essential(entry) and entry not in wiring.grouped_hooks(["PreToolUse"], _OUR_TOOLS)

    def next_steps(self, scope: Scope) -> list[str]:
        if not scope.root:
            return ["Restart Claude Code."]
        return [f"Restart Claude Code. When it asks, trust the folder and enable the `{SERVER}` server."]

    def trust(self, root: Path, scope: Scope) -> Trust:
        paths = (root / ".claude/settings.local.json", root / ".claude/settings.json")
        layers = [SettingsFile(path) for path in (*paths, self.user_folder() / "settings.json")]
        switch = next((file for file in layers if file.get("disableAllHooks") is not None), None)
        if switch and switch.get("disableAllHooks"):
            return Trust(False, f"Remove disableAllHooks from {switch.path}.", switched_off=True)
        for file in layers:
            if scope.root and SERVER in (file.get("disabledMcpjsonServers") or []):
                return Trust(False, f"Remove {SERVER} from disabledMcpjsonServers in {file.path}.", switched_off=True)
        # Without a saved answer it asks, and under -p it runs the hooks anyway.
        projects = SettingsFile(self._state_file()).get("projects") or {}
        accepted = (projects.get(str(folder), {}).get("hasTrustDialogAccepted") for folder in (root, *root.parents))
        return Trust(any(accepted) or None)

    def _state_file(self) -> Path:
        return (self.user_folder() if os.environ.get("CLAUDE_CONFIG_DIR") else Path.home()) / ".claude.json"
