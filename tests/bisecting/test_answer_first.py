"""The culprit is named as soon as it is known, and what the agent saw shortens the way there."""

import json

import pytest

from culprit_mcp.checks.command.overdue import time_limit, untestable_if_overdue
from culprit_mcp.request import Request
from culprit_mcp.search.evidence import Run
from tests.support.forked import run_cli
from tests.support.project import BUG, CHECK, HALF_DONE, PYTHON, harmless, undone

PARTS = (2, 3, 4, 5)
TESTS = "import unittest\nfrom app.calc import *\nclass T(unittest.TestCase):\n" + "".join(
    f"    def test_{n}(self):\n        self.assertEqual(step{n}(), {n})\n" for n in PARTS
)
UNITTEST = f"{PYTHON} -S -m unittest"


def test_progress_names_the_leader_and_then_the_culprit(p):
    p.start()
    p.play({5: lambda: p.edit(harmless(30), harmless(35), BUG, harmless(40))}, until=9)
    done = run_cli(["bisect", CHECK, "--json", "--progress", "json"], p.root, p.env)
    result, updates = json.loads(done.stdout), list(map(json.loads, done.stderr.splitlines()))
    known = next(update for update in updates if update["culprit"])
    assert (known["culprit"], known["step"]) == ("5", "The culprit is edit 5.")
    assert known["runs"] == result["runs_to_answer"] < result["runs"] == p.runs()
    assert any("edit 5 leads at" in update["message"] for update in updates if update["runs"] < known["runs"])


def test_a_budget_that_ends_among_further_culprits_keeps_the_first(p):
    p.start({"test_parts.py": TESTS})
    p.play({n: (f"size = {n}\n", "size = None\n") for n in PARTS}, until=6)
    whole = p.blames(2, UNITTEST)
    assert [other["edit"] for other in whole["others"]] == [3, 4, 5]

    stopped = p.blames(2, UNITTEST, "--no-reuse", "--max-runs", whole["runs_to_answer"] + 1)
    assert "further culprits" in " ".join(stopped["notes"])
    resumed = p.cli("resume", "--max-runs", 100)
    assert (resumed["others"], resumed["runs_to_answer"]) == (whole["others"], whole["runs_to_answer"])


def test_the_agents_pass_and_first_failure_point_to_the_edit_between(p):
    p.env["PYTHONDONTWRITEBYTECODE"] = "1"  # The bug keeps the file's size, and may come within the same second.
    p.start()
    p.play({}, until=10)
    p.agent_runs(CHECK)
    p.play({11: BUG}, until=11)
    p.agent_runs(CHECK)
    p.play({}, until=24)
    result = p.blames(11)
    assert (result["trace"][2], result["steps"]) == ("today without edit 11: passes", 2)


def test_a_failure_that_the_agent_saw_and_mended_only_costs_runs(p):
    p.env["PYTHONDONTWRITEBYTECODE"] = "1"
    p.start()
    p.play({2: BUG}, until=2)
    p.agent_runs(CHECK)
    p.play({4: undone(BUG), 8: BUG}, until=10)
    p.blames(8)


def test_a_check_whose_first_step_hides_an_older_fault(p):
    lint = "if 'TODO' in open('app/calc.py').read():\n    raise SystemExit('app/calc.py: leftover TODO')\n"
    p.start({"lint.py": lint})
    p.play({5: BUG, 17: ("# tail\n", "# TODO\n")}, until=22)
    result = p.blames(5, f"{PYTHON} -S lint.py && {CHECK}")
    assert [other["edit"] for other in result["others"]] == [17]
    assert result["runs"] <= 30


def test_a_faulty_line_is_found_where_no_state_runs_and_no_edit_can_be_undone(p):
    """Each edit uses a name that the one before brought, and the whole range is half-finished."""
    p.start({"check.py": "from app.calc import total\nassert total([1, 2, 3]) == 6, 'wrong total'\n"})
    p.edit(HALF_DONE)
    for number in range(2, 22):
        earlier = f"name{number - 1}" if number > 2 else "0"
        chain = (f"def step{2 * number}():", f"name{number} = {earlier}\n\n\ndef step{2 * number}():")
        p.edit(chain, *[("return sum(xs)", "return sum(xs, None)")] * (number == 12))
    p.edit(undone(HALF_DONE))
    result = p.blames(12, f"{PYTHON} check.py")
    assert "sum(xs, None)" in result["culprit"]["hunks"][0]["diff"]
    assert result["runs"] <= 25


QUICK, SLOW, HANG = Run("pass", seconds=1), Run("fail", seconds=10), Run("fail", "timeout", "timeout", seconds=300)


@pytest.mark.parametrize(
    ("options", "runs", "limit"),
    [
        ({}, [QUICK], 30),
        ({}, [SLOW, QUICK], 150),
        ({}, [SLOW], 300),  # A pass may take far longer than a failure.
        ({}, [HANG, QUICK], 300),
        ({"timeout": 200}, [QUICK], 200),
    ],
)
def test_a_state_that_hangs_is_given_up_early_and_is_no_failure(options, runs, limit):
    request = Request(**options)
    assert time_limit(request, runs) == limit
    outcome = untestable_if_overdue(HANG, limit, request).outcome
    assert outcome == ("fail" if limit == request.timeout else "skip")
