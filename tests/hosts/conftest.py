import shutil
import sys
from pathlib import Path

import pytest

from shadow.project import find_project

_FOLDER_VARIABLES = (
    "CLAUDE_CONFIG_DIR",
    "CODEX_HOME",
    "COPILOT_HOME",
    "GEMINI_CLI_HOME",
    "GEMINI_CLI_TRUST_WORKSPACE",
    "PI_CODING_AGENT_DIR",
    "XDG_STATE_HOME",
)


@pytest.fixture
def project(p, monkeypatch):
    """A created project, on a machine that seems to have no coding agent."""
    tools = p.base / "bin"
    tools.mkdir()
    (tools / "git").symlink_to(shutil.which("git"))
    for name in ("culprit-mcp", "culprit-mcp-hook"):
        (tools / name).symlink_to(Path(sys.executable).with_name(name))
    p.env["PATH"] = str(tools)
    monkeypatch.setenv("PATH", str(tools))
    for name in _FOLDER_VARIABLES:
        monkeypatch.delenv(name, raising=False)
    p.create()
    return find_project(str(p.root))
