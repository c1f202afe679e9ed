"""Claude Code."""

import os
from dataclasses import replace
from pathlib import Path

from culprit_mcp.hosts import wiring
from culprit_mcp.hosts.settings_file import PROJECTS, SettingsFile
from culprit_mcp.hosts.wiring import PLUGIN, SERVER, Host, Scope, Setting, Trust, Wiring
from shadow.git import Git
from shadow.project import find_project, is_linked_worktree

_SERVERS = (SERVER, f"plugin_{SERVER}_{SERVER}")  # As it is named in its tools, when installed and as a plugin.
_OURS = f"(?:{'|'.join(_SERVERS)})"
_LOCAL_SETTINGS = ".claude/settings.local.json"


class ClaudeCode(Host):
    """Hooks and approvals go in its local settings, and the server in its state file."""

    aliases = ("claude",)
    programs = ("claude",)
    project_folder = ".claude"

    def user_folder(self) -> Path:
        return wiring.configured_folder("CLAUDE_CONFIG_DIR", ".claude")

    def wiring(self, scope: Scope) -> Wiring:
        has_a_shared_server = scope.root is not None and scope.lookup == "absolute"
        # The shared settings.json is not found from a subdirectory, and the local file is.
        settings = scope.root / _LOCAL_SETTINGS if scope.root else self.user_folder() / "settings.json"
        on_this_machine = replace(scope, lookup="absolute")
        is_committed = scope.root is not None and Git(str(scope.root))("ls-files", "--", _LOCAL_SETTINGS)
        tools = [""] if scope.allow_bisect else [f"__{tool}" for tool in wiring.READ_ONLY_TOOLS]
        approvals = [f"mcp__{server}{tool}" for server in _SERVERS for tool in tools]
        servers, server = self._state_file(), _server(on_this_machine)
        if scope.root and has_a_shared_server:
            servers = scope.root / ".mcp.json"
        elif scope.root:
            server = server._replace(keys=(PROJECTS, _main_work_tree(scope.root), *server.keys))
        return {
            settings: [
                *_hooks(scope if is_committed else on_this_machine),
                *(Setting(("permissions", "allow"), None, approval) for approval in approvals),
            ],
            servers: [server],
            self.folder(scope) / "commands/bisect.md": _command(scope),
        }

    def local_files(self, scope: Scope) -> list[Path]:
        return [self.folder(scope) / name for name in ("settings.local.json", "commands/bisect.md")]

    def plugin(self) -> dict[str, str]:
        return {
            ".claude-plugin/plugin.json": wiring.as_json([_server(PLUGIN)], **wiring.about_us(), author=wiring.AUTHOR),
            "hooks/hooks.json": wiring.as_json(_hooks(PLUGIN)),
            "commands/bisect.md": _command(PLUGIN),
        }

    def has_the_plugin(self, root: Path) -> bool:
        enabled: dict[str, object] = {}
        for file in reversed(self._layers(root)):
            enabled |= file.get("enabledPlugins") or {}
        return any(name.startswith(f"{SERVER}@") and is_on for name, is_on in enabled.items())

    def essential_part(self, setting: Setting) -> Setting | None:
        """Earlier matchers did not know the plugin's tools, which the hook tells apart anyway."""
        if setting.keys[0] != "hooks" or "matcher" not in setting.value:
            return super().essential_part(setting)
        # Without the hook before our own tools, the server still follows the agent from its next shell call or edit.
        if setting.value["matcher"].startswith("^mcp__"):
            return None
        return setting._replace(value={"hooks": setting.value["hooks"]})

    def next_steps(self, scope: Scope) -> list[str]:
        if not scope.root:
            return ["Restart Claude Code."]
        return ["Restart Claude Code. When it asks, trust the folder."]

    def trust(self, root: Path, scope: Scope) -> Trust:
        layers = self._layers(root)
        deciding = [file for file in layers if file.get("disableAllHooks") is not None]
        if deciding and deciding[0].get("disableAllHooks"):
            return Trust(False, f"Remove disableAllHooks from {deciding[0].path}.", switched_off=True)
        for file in layers:
            disabled = file.get("disabledMcpjsonServers")
            if scope.root and scope.lookup == "absolute" and disabled and SERVER in disabled:
                return Trust(False, f"Remove {SERVER} from disabledMcpjsonServers in {file.path}.", switched_off=True)
        if self._has_saved_trust(root):
            return Trust(True)
        return Trust(None)  # It will ask, and under -p it runs the hooks anyway.

    def _layers(self, root: Path) -> list[SettingsFile]:
        """An earlier one overrides a later one."""
        paths = (root / _LOCAL_SETTINGS, root / ".claude/settings.json", self.user_folder() / "settings.json")
        return list(map(SettingsFile, paths))

    def _has_saved_trust(self, root: Path) -> bool:
        projects = SettingsFile(self._state_file()).get("projects")
        if not projects:
            return False
        return any(projects.get(str(folder), {}).get("hasTrustDialogAccepted") for folder in (root, *root.parents))

    def _state_file(self) -> Path:
        if os.environ.get("CLAUDE_CONFIG_DIR"):
            return self.user_folder() / ".claude.json"
        return Path.home() / ".claude.json"


def _hooks(scope: Scope) -> list[Setting]:
    writers = f"^(Write|Edit|MultiEdit|NotebookEdit|Bash|mcp__(?!{_OURS}__).*)$"
    return [
        *wiring.grouped_hooks(scope, ["SessionStart", "UserPromptSubmit", "Stop", *scope.session_end()]),
        *wiring.grouped_hooks(scope, ["PreToolUse", "PostToolUse", "PostToolUseFailure"], writers),
        # Before a call of our own tools, the hook tells the server which work tree the agent is in.
        *wiring.grouped_hooks(scope, ["PreToolUse"], f"^mcp__{_OURS}__.*$"),
    ]


def _server(scope: Scope) -> Setting:
    # Without alwaysLoad, the model sees the tools' names and not what they are for.
    return wiring.server_setting(scope, type="stdio", alwaysLoad=True)


def _command(scope: Scope) -> str:
    header = f'---\n# {scope.signature}\ndescription: {wiring.SUMMARY}\nargument-hint: "[command]"\n---\n'
    return header + wiring.instructions("$ARGUMENTS")


def _main_work_tree(root: Path) -> str:
    """Claude Code keeps one set of local servers for all work trees of a repository."""
    project = find_project(str(root))
    return project.common_dir.removesuffix("/.git") if is_linked_worktree(project.git_dir) else str(root)


HOST = ClaudeCode()
