"""Searches that run only the failing tests, and the ways in which they fall back on more."""

import json

import pytest

from tests.support.forked import run_cli
from tests.support.project import BUG, PYTHON, SECOND_BUG, harmless

UNITTEST = f"{PYTHON} -S -m unittest discover -s tests"
PYTEST = f"PYTEST_DISABLE_PLUGIN_AUTOLOAD=1 {PYTHON} -m pytest -q -p no:cacheprovider"
TOTAL = "assert calc.total([1, 2, 3]) == 6"
LARGEST = "assert calc.largest([1, 2, 3]) == 3"


def module(**tests):
    methods = "".join(f"    def test_{name}(self):\n        {body}\n\n" for name, body in tests.items())
    return f"import os, unittest\nfrom app import calc\n\n\nclass Test(unittest.TestCase):\n{methods}"


def suite(p, **tests):
    """The first test of all counts the runs of the whole suite."""
    return {"tests/test_a_count.py": module(count=p.count.strip()), "tests/test_calc.py": module(**tests)}


def test_the_whole_suite_runs_once_in_a_search_of_commits(p):
    good = p.create(suite(p, total=TOTAL, largest=LARGEST))
    commits = p.commits([harmless(1), BUG, harmless(3)])
    result = p.cli("bisect", PYTEST, "--good", good)
    assert result["culprit"]["commit"] == commits[1]
    assert result["narrowed"] == PYTEST.replace("pytest -q", "pytest tests/test_calc.py::Test::test_total -q")
    assert p.runs() == 1


def test_narrowing_costs_one_more_run_stores_no_secret_and_can_be_turned_off(p):
    p.start(suite(p, total=TOTAL))
    p.play({2: BUG}, until=3)
    secret = "hunter2hunter2hunter2"
    narrowed = p.blames(2, f"DB_PASSWORD={secret} {UNITTEST}")
    assert narrowed["narrowed"].startswith("DB_PASSWORD=[redacted")
    assert secret.encode() not in (p.root / ".git/culprit-mcp/ledger.db").read_bytes()
    whole = p.blames(2, UNITTEST, "--no-narrow")
    assert whole["narrowed"] is None
    assert p.runs() == 1 + whole["runs"]
    assert narrowed["runs"] <= whole["runs"] + 1


def test_after_the_agents_failure_only_a_repair_runs_the_whole(p):
    p.start(suite(p, total=TOTAL, largest=LARGEST))
    p.play({2: BUG}, until=3)
    p.agent_runs(f"{UNITTEST} 2>&1 | tail -30")
    p.add("NOTES.md", "A document changes no result.\n")
    result = p.blames(2, UNITTEST)
    assert "-p test_calc.py -k '*test_calc.Test.test_total'" in result["narrowed"]
    assert "narrowed" in result["proof"]
    assert result["narrowed"] in run_cli(["report"], p.root, p.env).stdout
    assert p.runs() == 1

    p.edit(("return len(xs)", "return sum(xs) + 0"))
    verdict = p.cli("verify-fix")
    assert (verdict["status"], p.runs()) == ("verified_fix", 1 + verdict["runs"])
    p.edit(SECOND_BUG)
    assert "test_largest" in p.cli("verify-fix", exits=1)["message"]


def test_a_failure_that_needs_a_neighbour_falls_back_on_its_file(p):
    p.start(suite(p, a_leak="calc.leak = calc.total([1, 2, 3])", b_sees="assert getattr(calc, 'leak', 6) == 6"))
    p.play({2: BUG}, until=2)
    assert p.blames(2, UNITTEST)["narrowed"].endswith("-p test_calc.py")
    assert p.runs() == 1


def test_a_test_that_never_passes_alone_falls_back_on_the_whole(p):
    files = suite(p, total=f"{TOTAL} and os.environ.get('READY')")
    p.start(files | {"tests/test_b_prepares.py": module(prepares="os.environ['READY'] = '1'")})
    p.play({2: BUG}, until=2)
    result = p.blames(2, UNITTEST)
    assert result["narrowed"] is None
    assert not any("went back" in note for note in result["notes"])


def test_a_change_that_only_made_a_test_need_its_neighbour_is_not_blamed(p):
    files = suite(p, total=f"{TOTAL} and (calc.step9() == 9 or os.environ.get('READY'))")
    p.start(files | {"tests/test_b_prepares.py": module(prepares="os.environ['READY'] = '1'")})
    p.play({1: ("size = 9\n", "size = None\n"), 3: BUG}, until=3)
    assert p.blames(3, UNITTEST)["others"] == []


@pytest.mark.parametrize("typed", [f"{UNITTEST} -f", f"{UNITTEST} 2>&1 | tail -14"])
def test_an_older_culprit_behind_the_known_failure_is_found(p, typed):
    hidden, shown = ("z", "a") if "-f" in typed else ("a", "z")
    p.start(suite(p, **{f"{shown}_total": TOTAL, f"{hidden}_largest": LARGEST}))
    p.play({2: SECOND_BUG, 3: BUG}, until=3)
    p.agent_runs(typed)
    result = p.blames(2, typed)
    assert [other["edit"] for other in result["others"]] == [3]
    assert "_largest" in result["narrowed"]
    assert p.runs() <= 3  # The agent's, and one on each cure.


def test_a_cut_list_of_old_failures_does_not_lead_away_from_the_new_one(p):
    p.create(suite(p, a_total=TOTAL, z_largest=LARGEST))
    p.commits([SECOND_BUG])
    p.event("SessionStart")
    p.play({2: BUG}, until=3)
    p.agent_runs(f"{UNITTEST} 2>&1 | tail -14")
    assert "total" in p.blames(2, UNITTEST)["narrowed"]


def test_an_old_failure_that_was_cut_off_starts_no_second_search(p):
    p.start(suite(p, a_broken="assert False", z_total=TOTAL))
    p.play({2: BUG}, until=3)
    p.agent_runs(f"{UNITTEST} 2>&1 | tail -14")
    assert "broken" not in p.blames(2, UNITTEST)["narrowed"]
    assert p.runs() == 2


def test_a_late_test_is_carried_back_beside_one_that_was_always_there(p):
    p.start(suite(p, broken="assert False"))
    p.play({2: BUG, 3: lambda: p.add("tests/test_new.py", module(total=TOTAL))}, until=3)
    result = p.blames(2, UNITTEST)
    assert result["exposed_by"]["edit"] == 3
    assert p.runs() == 1


def test_a_renamed_test_is_no_pass_where_it_is_missing(p):
    p.start(suite(p, total=TOTAL))
    p.play({2: BUG, 3: lambda: p.edit(("test_total", "test_sum"), path="tests/test_calc.py")}, until=3)
    p.blames(2, UNITTEST)


def test_a_flaky_failure_gets_several_tries(p):
    tries = json.dumps(str(p.base / "tries"))
    every_third_run = f"open({tries}, 'a').write('.'); {TOTAL} or os.path.getsize({tries}) % 3 != 2"
    p.start(suite(p, total=every_third_run))
    p.play({2: BUG}, until=3)
    p.agent_runs(UNITTEST)
    p.agent_runs(UNITTEST)
    assert "-k" in p.blames(2, UNITTEST)["narrowed"]
    assert p.runs() == 2


def test_a_resumed_search_repeats_no_run_and_a_second_one_reuses_them(p):
    p.start(suite(p, total=TOTAL))
    p.play({5: BUG}, until=6)
    p.cli("bisect", f"{UNITTEST} -f", "--max-runs", 1, exits=1)
    p.cli("resume", "--max-runs", 3, exits=1)
    resumed = p.cli("resume", "--max-runs", 50)
    assert resumed["culprit"]["edit"] == 5
    assert p.cli("resume")["runs"] == resumed["runs"]
    assert p.runs() == 2  # Today and the cure.
    assert p.blames(5, f"{UNITTEST} -f")["reused"] > 0


def test_only_the_faulty_hunk_is_undone_when_later_work_uses_the_rest(p):
    p.start(suite(p, total=TOTAL))
    p.edit(BUG, ("# tail\n", "def double(x):\n    return 2 * x\n"))
    p.add("tests/test_double.py", module(double="assert calc.double(2) == 4"))
    assert p.blames(1, UNITTEST)["only_hunks_undo"]
    assert p.cli("revert", 1, "--hunks")["passes"]
    assert p.runs() == 2


def test_the_fault_is_told_from_a_needed_function_in_the_same_hunk(p):
    p.start(suite(p, largest=LARGEST))
    p.edit(SECOND_BUG, ("# tail\n", "def double(x):\n    return 2 * x\n"))
    p.add("tests/test_double.py", module(double="assert calc.double(2) == 4"))
    assert p.blames(1, UNITTEST)["only_hunks_undo"]
    assert p.cli("revert", 1, "--hunks")["passes"]
