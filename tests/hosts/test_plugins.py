"""The hosts' own packages, and a host that has both one of those and `install`."""

import json
import os
import tomllib
from pathlib import Path

import pytest

from culprit_mcp.hosts.plugins import REGISTRY_NAME, packaged_files
from shadow import adapters
from shadow.sightings import sightings
from tests.support.project import BUG, CHECK

ROOT = Path(__file__).parents[2]


def test_the_checked_in_packages_are_what_the_wiring_gives():
    """Set UPDATE_PLUGINS=1 to accept a change."""
    files = packaged_files()
    for path, text in files.items() if os.environ.get("UPDATE_PLUGINS") else ():
        (ROOT / path).parent.mkdir(parents=True, exist_ok=True)
        (ROOT / path).write_text(text)
    present = {str(file.relative_to(ROOT)) for file in (ROOT / "plugins").rglob("*") if file.is_file()}
    assert {path: (ROOT / path).read_text() for path in {*files, *present}} == files


def test_the_registrys_rules_for_a_server():
    server = json.loads((ROOT / "server.json").read_text())
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    assert (server["version"], server["packages"][0]["identifier"]) == (project["version"], project["name"])
    assert len(server["description"]) <= 100
    assert f"mcp-name: {REGISTRY_NAME} " in (ROOT / project["readme"]).read_text()


@pytest.mark.parametrize("server", ["culprit", "plugin_culprit_culprit"])
def test_the_hook_knows_our_tools_under_both_names(p, server):
    call = {"tool_name": f"mcp__{server}__bisect", "tool_input": {}}
    assert adapters.parse(p.payload("PreToolUse", **call)).kind == "asks"
    assert adapters.parse(p.payload("PostToolUse", **call)) is None


def test_what_two_hooks_report_is_recorded_and_answered_once(p):
    p.start()
    p.agent_runs(CHECK)
    p.play({2: BUG}, until=3)
    call = {"tool_name": "Bash", "tool_input": {"command": CHECK}, "tool_use_id": "twice"}
    for _ in range(2):
        p.event("PreToolUse", **call)
    notes = [p.hook("PostToolUseFailure", error="Exit code 1\nwrong total", **call) for _ in range(2)]
    assert ["last passed" in note for note in notes] == [True, False]
    assert [seen.passed for seen in sightings(p.store().timeline)] == [False, True]
