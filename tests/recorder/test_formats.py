"""What an earlier release stored opens whole."""

import json
import sqlite3

import pytest

from culprit_mcp.ledger.ledger import Ledger
from shadow.sightings import sightings
from tests.support.evals import FIXTURES


@pytest.fixture
def old(p):
    """Format 1: six edits of which the third broke a check, a finished search, and one that was stopped."""
    p.git("init", "-q")
    store = p.store()
    store.git.create("sha1")
    store.git("fast-import", "--quiet", stdin=(FIXTURES / "store-format-1/snapshots.txt").read_bytes())
    store.git("read-tree", "--reset", "-u", "refs/culprit/edits/s1")
    for name in ("timeline", "ledger"):
        database = sqlite3.connect(f"{store.folder}/{name}.db")
        database.executescript((FIXTURES / f"store-format-1/{name}.sql").read_text())
        database.close()
    return p


def test_the_timeline_keeps_its_edits_and_what_the_agent_saw(old):
    edits = old.cli("log")["edits"]
    assert [(edit["edit"], edit["prompt"]) for edit in edits] == [(number, "Tune the rate") for number in range(1, 7)]
    seen = [(seen.typed, seen.snapshot, seen.passed) for seen in sightings(old.store().timeline)]
    assert seen == [("sh check.sh", 6, False), ("sh check.sh", 0, True)]
    old.add("later", "")
    assert old.cli("bisect")["culprit"]["edit"] == 3
    assert old.cli("log")["edits"][-1]["edit"] == 7


def test_its_searches_are_resumed_reverted_and_verified(old):
    ledger = Ledger(old.store().folder)
    stopped, finished = ledger.latest_searches(2)
    assert "+2" in old.cli("fix-it", finished)["brief"]
    assert old.cli("resume", stopped)["culprit"]["edit"] == 3
    assert old.cli("revert", 3, "--hunks")["passes"]
    assert old.cli("verify-fix", finished)["status"] == "verified_fix"


def test_a_file_is_forgotten_and_its_searches_go_on(old):
    stopped = Ledger(old.store().folder).latest_searches(1)[0]
    assert old.cli("forget", "note1")["dropped_searches"] == []
    assert old.cli("resume", stopped)["culprit"]["edit"] == 3


def test_a_run_whose_tests_had_shorter_ids_is_made_again(old):
    """Compared with new runs, its failure would look like another one, and theirs like a pass."""
    ledger = Ledger(old.store().folder)
    stopped = ledger.latest_searches(1)[0]
    old.cli("resume", "--max-runs", 4, exits=1)  # It takes this machine's environment.
    ledger.database.execute("UPDATE runs SET scope = ?", (ledger.plan(stopped).scope,))
    result = old.cli("resume")
    assert (result["culprit"]["edit"], result["failing_tests"]) == (3, ["shop TestRate"])


def test_wiring_without_the_hook_before_our_own_tools_is_no_problem(p):
    p.create()
    p.cli("install", "claude-code")
    settings = json.loads(p.read(".claude/settings.local.json"))
    assert settings["hooks"]["PreToolUse"].pop()["matcher"] == "^mcp__culprit__.*$"
    p.write(".claude/settings.local.json", json.dumps(settings))
    assert p.cli("doctor")["problems"] == []
