"""pi."""

from pathlib import Path

from culprit_mcp.hosts import wiring
from culprit_mcp.hosts.programs import PROGRAM
from culprit_mcp.hosts.settings_file import SettingsFile
from culprit_mcp.hosts.wiring import PLUGIN, Host, Scope, Trust, Wiring


class Pi(Host):
    """One extension reports its events, registers the server and provides /bisect."""

    programs = ("pi",)
    project_folder = ".pi"

    def user_folder(self) -> Path:
        return wiring.configured_folder("PI_CODING_AGENT_DIR", ".pi/agent")

    def wiring(self, scope: Scope) -> Wiring:
        return {self.folder(scope) / "extensions/culprit-mcp.ts": wiring.javascript(scope, "pi.js")}

    def plugin(self) -> dict[str, str]:
        extension = "extensions/culprit-mcp.ts"
        facts = {**wiring.about_us(), "name": PROGRAM, "keywords": ["pi-package"], "pi": {"extensions": [extension]}}
        return {"package.json": wiring.as_json([], **facts), extension: wiring.javascript(PLUGIN, "pi.js")}

    def has_the_plugin(self, root: Path) -> bool:
        for folder in (self.user_folder(), root / self.project_folder):
            for package in SettingsFile(folder / "settings.json").get("packages") or []:
                source = str(package.get("source") if isinstance(package, dict) else package)
                if SettingsFile(folder / Path(source).expanduser() / "package.json").get("name") == PROGRAM:
                    return True
        return False

    def next_steps(self, scope: Scope) -> list[str]:
        if not scope.root:
            return ["Restart pi, or run /reload."]
        return ["Restart pi in the project's root, and trust the project when it asks. Headless, pass --approve."]

    def trust(self, root: Path, scope: Scope) -> Trust:
        if not scope.root:
            return Trust(True)
        remedy = f"Start pi in {root} and run /trust; it skips the extension silently until then."
        return Trust(self._trusts_project(root), remedy)

    def _trusts_project(self, root: Path) -> bool:
        """The answer that was saved for the nearest folder decides, or else the user's default."""
        saved = SettingsFile(self.user_folder() / "trust.json").get()
        default = SettingsFile(self.user_folder() / "settings.json").get("defaultProjectTrust")
        for folder in (root, *root.parents):
            answer = saved.get(str(folder))
            if answer is not None:
                return bool(answer)
        return bool(default == "always")


HOST = Pi()
