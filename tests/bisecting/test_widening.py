"""A range that the user left open grows until the check passes at its start."""

import pytest

from tests.support.project import ASSERTS, BUG, CALC, CHECK, PYTHON, harmless, undone


def test_past_several_sessions(p):
    p.start()
    p.play({2: BUG}, until=3)
    for number in range(2, 6):
        p.new_session(f"s{number}")
        p.play({}, until=p.edits + 2)
    result = p.blames(2)
    assert (result["runs"], "went back to snapshot 0" in result["notes"][0]) == (p.runs(), True)
    assert result["runs"] <= 14


def test_uncommitted_work_on_the_day_of_the_install(p):
    p.create()
    for change in (harmless(10), BUG, harmless(20)):
        p.replace(change)
    broken = p.read(CALC)

    result = p.blames(None, CHECK, "--revert")

    assert (result["culprit"]["uncommitted"], len(result["culprit"]["hunks"])) == (True, 1)
    assert p.read(CALC) == broken.replace(*undone(BUG))
    assert "size = 10 * 1" in p.cli("show", result["culprit"]["commit"][:12])["diff"]
    assert "the uncommitted work" in p.cli("report", "--format", "html")["report"].lower()


@pytest.mark.parametrize("recorded", [0, 3])
def test_back_through_commits(p, recorded):
    p.create()
    made = p.commits([harmless(20), BUG, *map(harmless, range(21, 30))])
    p.replace(harmless(35))
    if recorded:
        p.event("SessionStart")
        p.play({}, until=recorded)
    before = p.files()

    result = p.blames(None)

    assert (result["culprit"]["commit"], result["proven"], p.files()) == (made[1], True, before)
    p.replace(("return len(xs)", "return sum(xs) + 0"))
    assert p.cli("verify-fix")["status"] == "verified_fix"


def test_a_new_test_for_a_bug_that_was_committed_long_ago(p):
    p.create({"tests/test_total.py": "# cases\n"})
    made = p.commits([harmless(20), BUG, harmless(21), harmless(22)])
    p.event("SessionStart")
    p.play({2: lambda: p.add("tests/test_total.py", ASSERTS)}, until=3)
    result = p.blames(None, f"PYTHONPATH=. {PYTHON} -S tests/test_total.py")
    assert (result["culprit"]["commit"], result["exposed_by"]["edit"]) == (made[1], 2)


def test_a_check_that_only_passed_between_two_strides(p):
    p.create({CALC: ""})
    p.write(CALC, "def total(xs):\n    return sum(xs)\n\n\n\n\n\nlargest = max\n# tail\n")
    p.commit("The feature")
    made = p.commits([BUG, *((f"# tail{'!' * n}\n", f"# tail{'!' * (n + 1)}\n") for n in range(5))])
    assert p.blames(None)["culprit"]["commit"] == made[0]


def test_a_range_that_the_user_fixed_stays(p):
    p.create()
    p.commits([BUG])
    p.event("SessionStart")
    p.play({}, until=2)
    result = p.cli("bisect", CHECK, "--from", "edit:1", "--deterministic", exits=1)
    assert (result["status"], result["runs"]) == ("never_passed", 3)


def test_the_limit_is_stated_when_nothing_passes(p):
    p.create({"check.py": "raise SystemExit('never')\n"})
    p.commits(map(harmless, range(3)))
    result = p.cli("bisect", CHECK, "--deterministic", exits=1)
    assert (result["status"], result["runs"]) == ("never_passed", 3)
    assert "at most 256 commits" in result["notes"][0]


def test_a_repository_with_no_commit(p):
    p.git("init", "-q")
    p.write("check.py", "raise SystemExit('never')\n")
    assert p.cli("bisect", CHECK, "--deterministic", exits=1)["status"] == "never_passed"


@pytest.mark.parametrize("budget", [2, 3, 5, 7])
def test_a_search_that_stops_while_it_widens_is_resumed_with_no_repeat(p, budget):
    p.create()
    made = p.commits([harmless(20), BUG, *map(harmless, range(21, 30))])
    p.replace(harmless(35))
    whole = p.blames(None, CHECK, "--deterministic")["runs"]
    stopped = p.cli("bisect", CHECK, "--deterministic", "--no-reuse", "--max-runs", budget, exits=1)
    resumed = p.cli("resume")
    assert (stopped["status"], resumed["culprit"]["commit"], resumed["runs"]) == ("inconclusive", made[1], whole)


def test_a_copilot_subagent_works_in_its_parents_session(p):
    p.start()
    call = {"timestamp": "2026-01-01T00:00:00Z", "tool_name": "Edit", "tool_input": {"path": str(p.root / CALC)}}
    p.replace(BUG)
    p.event("PostToolUse", **call, session_id="sub", parent_agent_id="s1")
    assert p.cli("log")["edits"][0]["session"] == "s1"
