"""GitHub Copilot, on the command line and in VS Code. Both read these files."""

import shutil
from pathlib import Path

from culprit_mcp.hosts import wiring
from culprit_mcp.hosts.wiring import SERVER, Entry, Host, Scope, Wiring

# Spelled this way, events carry their own name and the same fields in both programs.
_EVENTS = ("SessionStart", "UserPromptSubmit", "PreToolUse", "PostToolUse", "PostToolUseFailure", "Stop")


class Copilot(Host):
    name = "copilot"
    programs = ("copilot",)
    project_folder = ".github"

    def user_folder(self) -> Path:
        return wiring.configured_folder("COPILOT_HOME", ".copilot")

    def is_in_use(self, root: Path | None) -> bool:
        """A .github folder alone says nothing."""
        signs = [self.user_folder(), *Path.home().glob(".vscode*/extensions/github.copilot*")]
        signs += root.glob(".github/copilot*") if root else []
        return any(map(shutil.which, self.programs)) or any(sign.exists() for sign in signs)

    def wiring(self, scope: Scope) -> Wiring:
        # No matcher: the two programs name their tools differently, and the hook drops reads before it starts git.
        hook = {"type": "command", "command": wiring.hook_command(), "timeoutSec": wiring.HOOK_TIMEOUT}
        servers = scope.root / ".mcp.json" if scope.root else self.user_folder() / "mcp-config.json"
        return {
            self.folder(scope) / "hooks/culprit-mcp.json": [
                Entry((), "version", 1),
                *(Entry(("hooks", event), None, hook) for event in _EVENTS),
            ],
            servers: [
                wiring.server_entry(type="stdio") if scope.root else wiring.server_entry(type="stdio", tools=["*"])
            ],
            **wiring.skill(self.folder(scope)),
        }

    def next_steps(self, scope: Scope) -> list[str]:
        approval = [f"Start Copilot with --allow-tool {SERVER}; install cannot do that."] if scope.allow_bisect else []
        return [f"Restart Copilot or VS Code. When it asks, trust the folder and the `{SERVER}` server.", *approval]
