"""Cursor."""

from pathlib import Path

from culprit_mcp.hosts import wiring
from culprit_mcp.hosts.wiring import SERVER, Entry, Host, Scope, Wiring

_WRITERS = "^(Shell|Write|Delete|MCP:.*)$"


class Cursor(Host):
    name = "cursor"
    programs = ("cursor", "cursor-agent")
    project_folder = ".cursor"

    def user_folder(self) -> Path:
        return Path.home() / ".cursor"

    def wiring(self, scope: Scope) -> Wiring:
        hook = {"command": wiring.hook_command(), "timeout": wiring.HOOK_TIMEOUT}
        # Cursor does not promise to start a server in the workspace.
        launch = ["-c", 'cd "$1"; exec "$0" serve', wiring.script(wiring.PROGRAM), "${workspaceFolder}"]
        # preToolUse is left out: it is a permission gate, and a recorder should neither allow nor block a call.
        return {
            self.folder(scope) / "hooks.json": [
                Entry((), "version", 1),
                *(Entry(("hooks", event), None, hook) for event in ("sessionStart", "beforeSubmitPrompt", "stop")),
                *(
                    Entry(("hooks", e), None, hook | {"matcher": _WRITERS})
                    for e in ("postToolUse", "postToolUseFailure")
                ),
            ],
            self.folder(scope) / "mcp.json": [wiring.server_entry(type="stdio", command="/bin/sh", args=launch)],
            **wiring.skill(self.folder(scope)),
        }

    def next_steps(self, scope: Scope) -> list[str]:
        approval = [f"Add `{SERVER}` to Cursor's MCP allowlist; install cannot do that."] if scope.allow_bisect else []
        return [f"Trust the workspace in Cursor, and enable the `{SERVER}` server in its MCP settings.", *approval]
