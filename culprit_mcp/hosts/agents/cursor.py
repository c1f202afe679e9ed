"""Cursor."""

from pathlib import Path

from culprit_mcp.hosts import wiring
from culprit_mcp.hosts.programs import PROGRAM, finder, hook_command, script
from culprit_mcp.hosts.wiring import SERVER, Host, Scope, Setting, Wiring

_WRITERS = "^(Shell|Write|Delete|MCP:.*)$"


class Cursor(Host):
    """Hooks go in hooks.json and the server in mcp.json. /bisect is a skill."""

    programs = ("cursor", "cursor-agent")
    project_folder = ".cursor"

    def user_folder(self) -> Path:
        return Path.home() / ".cursor"

    def wiring(self, scope: Scope) -> Wiring:
        hook = {"command": hook_command(scope.lookup), "timeout": wiring.HOOK_TIMEOUT}
        # Cursor does not promise to start a server in the workspace.
        if scope.lookup == "absolute":
            launch = ["-c", 'cd "$1"; exec "$0" serve', script(PROGRAM), "${workspaceFolder}"]
        else:
            launch = ["-c", 'cd "$1"; ' + finder(scope.lookup, '"$p" serve'), PROGRAM, "${workspaceFolder}"]
        server = wiring.server_setting(scope, type="stdio", command="/bin/sh", args=launch)
        settings = [Setting((), "version", 1)]
        for event in ("sessionStart", "beforeSubmitPrompt", "stop", *scope.session_end("sessionEnd")):
            settings.append(Setting(("hooks", event), None, hook))
        # preToolUse is left out: it is a permission gate, and a recorder should neither allow nor block a call.
        for event in ("postToolUse", "postToolUseFailure"):
            settings.append(Setting(("hooks", event), None, hook | {"matcher": _WRITERS}))
        return {
            self.folder(scope) / "hooks.json": settings,
            self.folder(scope) / "mcp.json": [server],
            **wiring.skill(scope, self.folder(scope)),
        }

    def next_steps(self, scope: Scope) -> list[str]:
        steps = [f"Trust the workspace in Cursor, and enable the `{SERVER}` server in its MCP settings."]
        if scope.allow_bisect:
            steps.append(f"Add `{SERVER}` to Cursor's MCP allowlist; install cannot do that.")
        return steps


HOST = Cursor()
