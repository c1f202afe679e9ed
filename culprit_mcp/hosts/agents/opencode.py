"""opencode."""

from pathlib import Path

from culprit_mcp.hosts import wiring
from culprit_mcp.hosts.wiring import SERVER, Host, Scope, Trust, Wiring


class Opencode(Host):
    """One plugin reports its events, registers the server and provides /bisect."""

    programs = ("opencode",)
    project_folder = ".opencode"

    def user_folder(self) -> Path:
        return wiring.configured_folder("XDG_CONFIG_HOME", ".config") / "opencode"

    def wiring(self, scope: Scope) -> Wiring:
        command = {"description": wiring.SUMMARY, "template": wiring.instructions("$ARGUMENTS")}
        guarded = []  # The tools that need approval wherever the shell does.
        if not scope.allow_bisect:
            guarded = [f"{SERVER}_{tool}" for tool in ("bisect", "verify_fix", "revert_edit")]
        plugin = wiring.javascript(scope, "opencode.js", command=command, guarded=guarded)
        return {self.folder(scope) / "plugins/culprit-mcp.js": plugin}

    def next_steps(self, scope: Scope) -> list[str]:
        return ["Restart opencode."]

    def trust(self, root: Path, scope: Scope) -> Trust:
        return Trust(True)


HOST = Opencode()
