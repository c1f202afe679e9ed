"""pi. One extension reports its events, registers the server and provides /bisect."""

from pathlib import Path

from culprit_mcp.hosts import wiring
from culprit_mcp.hosts.settings_file import SettingsFile
from culprit_mcp.hosts.wiring import Host, Scope, Trust, Wiring


class Pi(Host):
    name = "pi"
    programs = ("pi",)
    project_folder = ".pi"

    def user_folder(self) -> Path:
        return wiring.configured_folder("PI_CODING_AGENT_DIR", ".pi/agent")

    def wiring(self, scope: Scope) -> Wiring:
        return {self.folder(scope) / "extensions/culprit-mcp.ts": wiring.javascript("pi.js")}

    def next_steps(self, scope: Scope) -> list[str]:
        if not scope.root:
            return ["Restart pi, or run /reload."]
        return ["Restart pi in the project's root, and trust the project when it asks. Headless, pass --approve."]

    def trust(self, root: Path, scope: Scope) -> Trust:
        if not scope.root:
            return Trust(True)
        saved = SettingsFile(self.user_folder() / "trust.json").get()
        answers = (saved.get(str(folder)) for folder in (root, *root.parents))
        default = SettingsFile(self.user_folder() / "settings.json").get("defaultProjectTrust") == "always"
        granted = next((answer for answer in answers if answer is not None), default)
        return Trust(bool(granted), f"Start pi in {root} and run /trust; it skips the extension silently until then.")
