"""GitHub Copilot, on the command line and in VS Code. Both read these files."""

import shutil
from pathlib import Path

from culprit_mcp.hosts import wiring
from culprit_mcp.hosts.programs import hook_command
from culprit_mcp.hosts.wiring import SERVER, Host, Scope, Setting, Wiring

# Spelled this way, events carry their own name and the same fields in both programs.
_EVENTS = ("SessionStart", "UserPromptSubmit", "PreToolUse", "PostToolUse", "PostToolUseFailure", "Stop")


class Copilot(Host):
    """Hooks go in a file named after us, and the server in .mcp.json or mcp-config.json. /bisect is a skill."""

    aliases = ("vscode", "copilot-cli")
    programs = ("copilot",)
    project_folder = ".github"

    def user_folder(self) -> Path:
        return wiring.configured_folder("COPILOT_HOME", ".copilot")

    def is_in_use(self, root: Path | None) -> bool:
        """A .github folder alone says nothing."""
        signs = [self.user_folder(), *Path.home().glob(".vscode*/extensions/github.copilot*")]
        if root:
            signs.extend(root.glob(".github/copilot*"))
        return any(map(shutil.which, self.programs)) or any(sign.exists() for sign in signs)

    def wiring(self, scope: Scope) -> Wiring:
        # No matcher: the two programs name their tools differently, and the hook drops reads before it starts git.
        hook = {"type": "command", "command": hook_command(scope.lookup), "timeoutSec": wiring.HOOK_TIMEOUT}
        if scope.root:
            servers = scope.root / ".mcp.json"
            server = wiring.server_setting(scope, type="stdio")
        else:
            servers = self.user_folder() / "mcp-config.json"
            server = wiring.server_setting(scope, type="stdio", tools=["*"])
        return {
            self.folder(scope) / "hooks/culprit-mcp.json": [
                Setting((), "version", 1),
                *(Setting(("hooks", event), None, hook) for event in (*_EVENTS, *scope.session_end())),
            ],
            servers: [server],
            **wiring.skill(scope, self.folder(scope)),
        }

    def local_files(self, scope: Scope) -> list[Path]:
        """VS Code does not read the command line's local settings, so the hooks' own file is made local."""
        return [self.folder(scope) / name for name in ("hooks/culprit-mcp.json", "skills/bisect/SKILL.md")]

    def next_steps(self, scope: Scope) -> list[str]:
        steps = [f"Restart Copilot or VS Code. When it asks, trust the folder and the `{SERVER}` server."]
        if scope.allow_bisect:
            steps.append(f"Start Copilot with --allow-tool {SERVER}; install cannot do that.")
        return steps


HOST = Copilot()
