"""What an earlier release stored opens whole."""

import json
import sqlite3
from contextlib import closing

import pytest

from shadow.sightings import sightings
from tests.support.evals import FIXTURES
from tests.support.forked import run_cli
from tests.support.provider import Provider


def load_store(p, fixture):
    """Rebuild a store from its text dumps, and check its latest snapshot out."""
    store = p.store()
    store.git.create("sha1")
    store.git("fast-import", "--quiet", stdin=(fixture / "snapshots.txt").read_bytes())
    store.git("read-tree", "--reset", "-u", "refs/culprit/edits/s1")
    for name in ("timeline", "ledger"):
        with closing(sqlite3.connect(f"{store.folder}/{name}.db")) as database:
            database.executescript((fixture / f"{name}.sql").read_text())


def in_ledger(p, statement, *values):
    """Run SQL on the ledger, and return the first column."""
    with closing(sqlite3.connect(p.root / ".git/culprit-mcp/ledger.db")) as database, database:
        return [row[0] for row in database.execute(statement, values)]


def searches(p):
    """The ids of the stored searches, oldest first."""
    return in_ledger(p, "SELECT id FROM searches ORDER BY time")


def search_with_note(p, kind):
    return in_ledger(p, "SELECT search FROM notes WHERE kind LIKE ?", kind)[0]


def search_of(p, command):
    return in_ledger(p, "SELECT id FROM searches WHERE json_extract(plan, '$.request.command') = ?", command)[0]


def printed(p, *args):
    done = run_cli(args, p.root, p.env)
    assert done.returncode == 0, done.stderr
    return done.stdout


@pytest.fixture
def old(p):
    """Format 1: six edits of which the third broke a check, a finished search, and one that was stopped."""
    p.git("init", "-q")
    load_store(p, FIXTURES / "store-format-1")
    return p


@pytest.fixture
def full(p):
    """Format 1, with every kind of note in its ledger. fixtures/README.md tells what happened in this project."""
    fixture = FIXTURES / "store-format-1-full"
    p.git("init", "-qb", "main")
    p.run("git", "fast-import", "--quiet", stdin=(fixture / "commits.txt").read_text()).check_returncode()
    p.git("reset", "-q")
    load_store(p, fixture)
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
    finished, stopped = searches(old)
    assert "+2" in old.cli("fix-it", finished)["brief"]
    assert old.cli("resume", stopped)["culprit"]["edit"] == 3
    assert old.cli("revert", 3, "--hunks")["passes"]
    assert old.cli("verify-fix", finished)["status"] == "verified_fix"


def test_a_file_is_forgotten_and_its_searches_go_on(old):
    stopped = searches(old)[-1]
    assert old.cli("forget", "note1")["dropped_searches"] == []
    assert old.cli("resume", stopped)["culprit"]["edit"] == 3


def test_a_run_whose_tests_had_shorter_ids_is_made_again(old):
    """Compared with new runs, its failure would look like another one, and theirs like a pass."""
    stopped = searches(old)[-1]
    old.cli("resume", "--max-runs", 4, exits=1)  # It takes this machine's environment.
    [plan] = in_ledger(old, "SELECT plan FROM searches WHERE id = ?", stopped)
    in_ledger(old, "UPDATE runs SET scope = ?", json.loads(plan)["scope"])
    result = old.cli("resume")
    assert (result["culprit"]["edit"], result["failing_tests"]) == (3, ["shop TestRate"])


def test_a_stopped_suite_search_keeps_the_tasks_that_it_took_from_disk(full):
    assert not (full.root / "suite").exists()
    result = full.cli("resume", search_with_note(full, "files suite"))
    assert result["culprit"]["edit"] == 2
    assert [task["id"] for task in result["evaluation"]["flipped"]] == ["a", "b", "c"]


def test_a_stopped_prompt_search_keeps_the_eval_set_that_it_began_with(full):
    def model(system, message):
        if system.startswith("You grade"):
            return json.dumps({"score": 0.9 if "please" in message else 0.1})
        return "Be off." if "rude" in system else "Sit down, please."

    search = search_with_note(full, "call %")
    full.write("eval.yaml", "[not an eval set")
    with Provider(model) as provider:
        address = f"{provider.url}/v1"  # The stored one has a port that is long gone.
        in_ledger(
            full, "UPDATE searches SET plan = json_set(plan, '$.request.base_url', ?) WHERE id = ?", address, search
        )
        result = full.cli("resume", search, "--base-url", address)
        provider.shutdown()
    assert result["culprit"]["message"] == "Change the tone"


def test_a_search_that_distrusted_older_runs_remembers_it(full):
    (full.home / "limit").write_text("4")
    result = full.cli("resume", search_with_note(full, "stale"))
    assert result["culprit"]["edit"] == 5
    assert any("did not match a fresh one" in note for note in result["notes"])


def test_a_search_that_fell_back_to_one_worker_remembers_it(full):
    (full.home / "seconds").write_text("0")
    result = full.cli("resume", search_with_note(full, "crowded"))
    assert result["culprit"]["edit"] == 2
    assert any("one worker" in note for note in result["notes"])


def test_files_that_were_untracked_in_a_search_of_commits_are_no_part_of_its_repair(full):
    full.write("greeting", "hello\n")
    verdict = full.cli("verify-fix", search_with_note(full, "untracked"))
    assert verdict["status"] == "verified_fix"
    assert "repro.sh" not in verdict["files"]


def test_a_refused_repair_is_reported_and_counts_as_an_attempt(full):
    search = search_of(full, "sh ./check.sh")
    assert "Repair: unverified" in printed(full, "report", search)
    full.write("rate", "1\n")
    verdict = full.cli("verify-fix", search)
    assert (verdict["status"], verdict["attempt"], len(verdict["rejected"])) == ("verified_fix", 2, 1)


def test_an_unattended_repair_is_replayed_without_a_run(full):
    runs = in_ledger(full, "SELECT id FROM runs")
    verdict = full.cli("fix", search_of(full, "sh -u check.sh"), "--replay")
    assert (verdict["status"], verdict["attempt"]) == ("verified_fix", 2)
    assert "-2\n+1\n" in verdict["patch"]
    assert in_ledger(full, "SELECT id FROM runs") == runs


def test_a_replay_is_refused_if_the_gates_want_more_runs_than_that_release_made(full):
    assert "lacks a run" in full.refused("fix", search_of(full, "sh check.sh"), "--replay")


def test_every_stored_search_is_reported(full):
    for search in searches(full):
        assert printed(full, "report", search).startswith("## Bisect")


def test_wiring_without_the_hook_before_our_own_tools_is_no_problem(p):
    p.create()
    p.cli("install", "claude-code")
    settings = json.loads(p.read(".claude/settings.local.json"))
    assert settings["hooks"]["PreToolUse"].pop()["matcher"].startswith("^mcp__")
    p.write(".claude/settings.local.json", json.dumps(settings))
    assert p.cli("doctor")["problems"] == []
