"""Searches of recorded edits, through the command line."""

import json
import os
import shutil

import pytest

from tests.support.evals import FIXTURES
from tests.support.project import ASSERTS, BUG, CALC, CHECK, HALF_DONE, PYTHON, SECOND_BUG, SOURCE, harmless, undone

TEST_FILE = f"PYTHONPATH=. {PYTHON} -S tests/test_total.py"


@pytest.mark.skipif(not shutil.which("node"), reason="needs Node")
def test_the_scripted_node_session(p):
    session = json.loads((FIXTURES / "node-session/session.json").read_text())
    p.start({name: (FIXTURES / "node-session" / name).read_text() for name in ("cart.js", "test.js")})
    for edit in session["edits"]:
        p.edit((edit["old"], edit["new"]), path=edit["file"])
    result = p.blames(13, "node test.js")
    assert (p.edits, result["culprit"]["edits_ago"]) == (20, 7)
    assert result["steps"] <= 5
    assert result["runs"] <= 12


def test_the_card_has_the_evidence(p):
    p.start()
    p.play({6: BUG}, until=9)
    result = p.blames(6)
    assert result["runs"] == p.runs()
    assert result["proof"] == "passed before it, failed after it, passes today without it"
    shown = [
        "is edit 6",
        "3 edits ago",
        "turn 2",
        "Request number 2",
        "Edit, model-1",
        result["culprit"]["commit"][:12],
    ]
    for part in (*shown, "t.jsonl at t6", "+    return len(xs)", "wrong total", "% confidence"):
        assert part in result["card"]


def silently(p):
    return {
        "check.py": p.count
        + "try:\n"
        + "".join(f"    {line}\n" for line in ASSERTS.splitlines())
        + "except BaseException:\n    raise SystemExit(1)\n"
    }


WORKAROUND = ("size = 40\n    return size\n", "size = 40\n    return size\ntotal = sum\n")
HISTORIES = {
    "a broken stretch before": ({3: HALF_DONE, 8: undone(HALF_DONE), 9: BUG}, 9),
    "a broken stretch after": ({3: BUG, 5: HALF_DONE, 11: undone(HALF_DONE)}, 3),
    "inside a broken stretch": ({4: HALF_DONE, 7: BUG, 10: undone(HALF_DONE)}, 7),
    "mended and broken again": ({2: BUG, 8: undone(BUG), 10: BUG}, 10),
    "worked around, then the workaround removed": ({2: BUG, 8: WORKAROUND, 10: undone(WORKAROUND)}, 10),
    "rewritten while still broken": ({4: BUG, 9: ("return len(xs)", "return len(xs) + 1")}, 4),
    "an import error": ({3: HALF_DONE, 5: undone(HALF_DONE), 8: ("def largest", "def biggest")}, 8),
    "a syntax error": ({3: BUG, 5: undone(BUG), 8: HALF_DONE}, 8),
}


@pytest.mark.parametrize("silent", [False, True])
@pytest.mark.parametrize("name", HISTORIES)
def test_messy_histories(p, name, silent):
    special, culprit = HISTORIES[name]
    p.start(silently(p) if silent else None)
    p.play(special, until=12)
    others = [9] if name == "rewritten while still broken" else []  # Its `+ 1` is a fault too.
    assert [other["edit"] for other in p.blames(culprit)["others"]] == others


@pytest.mark.parametrize(("first", "accused"), [("sum(xs, 1)", [5]), ("sum(xs, start)", [5, 8])])
def test_a_silent_check_blames_a_rewritten_edit_only_if_it_cannot_be_unfinished(p, first, accused):
    p.start({CALC: SOURCE.replace("sum(xs)", "sum(xs, 0)")} | silently(p))
    p.play({5: ("sum(xs, 0)", first), 8: (first, "sum(xs, 2)")}, until=10)
    result = p.cli("bisect", CHECK, exits=len(accused) - 1)
    assert [change["edit"] for change in result["suspects"] or [result["culprit"]]] == accused


def test_a_bug_in_the_edit_that_ends_a_broken_stretch(p):
    p.start()
    p.play({3: HALF_DONE, 6: lambda: p.edit(undone(HALF_DONE), BUG)}, until=8)
    result = p.blames(6, CHECK, "--revert")
    assert ["len(xs)" in hunk["diff"] for hunk in result["culprit"]["hunks"]] == [True]
    assert result["revert"]["passes"]


def test_untestable_states_that_hide_the_edit(p):
    p.start({"check.py": "import sys\nif 'WIP' in open('app/calc.py').read():\n    sys.exit(125)\n" + ASSERTS})
    steps = {3: ("sum(xs)", "WIP(xs)"), 4: ("WIP(xs)", "WIP_2(xs)"), 5: ("WIP_2(xs)", "len(xs)")}
    p.play(steps, until=8)
    result = p.cli("bisect", CHECK, exits=1)
    assert (result["status"], [suspect["edit"] for suspect in result["suspects"]]) == ("ambiguous", [3, 4, 5])


@pytest.mark.parametrize("order", [(BUG, SECOND_BUG), (SECOND_BUG, BUG)])
def test_two_culprits(p, order):
    p.start()
    p.play({3: order[0], 7: order[1]}, until=9)
    assert [other["edit"] for other in p.blames(3)["others"]] == [7]
    assert [change["edit"] for change in p.cli("revert", 3)["remaining"]] == [7]
    assert p.cli("revert", 7)["passes"]


def test_only_the_responsible_hunks_are_named_and_reverted(p):
    p.start()
    p.play({2: lambda: p.edit(BUG, SECOND_BUG, *map(harmless, range(10, 40, 5)))}, until=3)
    broken = p.read(CALC)
    assert len(p.blames(2)["culprit"]["hunks"]) == 2
    assert p.cli("revert", 2, "--hunks")["passes"]
    assert p.read(CALC) == broken.replace(*undone(BUG)).replace(*undone(SECOND_BUG))


def test_it_passed_only_midway(p):
    p.start({CALC: SOURCE.replace("def largest", "def biggest")} | silently(p))
    p.play({8: ("def biggest", "def largest"), 10: BUG}, until=14)
    p.blames(10)


@pytest.mark.parametrize("start", [None, "# cases\n"])
def test_a_late_test_leads_to_the_older_bug(p, start):
    p.start({"tests/test_total.py": start} if start else None)
    p.play({3: BUG, 6: lambda: p.add("tests/test_total.py", ASSERTS)}, until=8)
    p.blames(3, TEST_FILE)


def test_a_new_test_that_never_passed_is_the_answer(p):
    p.start({"tests/test_total.py": ASSERTS})
    p.play({4: lambda: p.add("tests/test_total.py", ASSERTS + "assert total([]) == 1, 'empty'\n")}, until=6)
    assert p.blames(4, TEST_FILE)["culprit_is_a_test"]


def test_pinning_by_hand(p):
    p.start(
        {
            "cases.txt": "",
            "check.py": (
                "from app.calc import total\nfor line in open('cases.txt'):\n"
                "    assert total([int(line)]) == int(line)\n"
            ),
        }
    )
    p.play({2: BUG, 5: lambda: p.add("cases.txt", "6\n")}, until=6)
    p.blames(5)
    p.blames(2, CHECK, "--pin", "cases.txt")


PYTEST_CASES = (
    "from app.calc import *\n\n"
    "def test_always_broken():\n    assert 1 == 2\n\n"
    "def test_total():\n    assert total([1, 2, 3]) == 6\n"
)


def test_only_the_newly_failing_tests_are_searched_for(p):
    p.start({"test_calc.py": PYTEST_CASES})
    typo = ("return sum(xs)", "return summ(xs)")
    p.play({2: typo, 5: undone(typo), 6: BUG}, until=8)
    result = p.blames(6, f"PYTEST_DISABLE_PLUGIN_AUTOLOAD=1 {PYTHON} -m pytest -q", "--deterministic")
    assert (result["failing_tests"], result["proven"]) == (["test_calc.py::test_total"], True)


def test_a_hang(p):
    p.start()
    p.play({2: ("return sum(xs)", "__import__('time').sleep(60)")}, until=3)
    assert "stopped after" in p.blames(2, CHECK, "--timeout", "2s", "--deterministic")["output"]


def test_a_deleted_script_is_a_regression_and_a_missing_program_is_an_error(p):
    p.create({"run.sh": "exit 0\n"})
    (p.root / "run.sh").chmod(0o755)
    p.event("SessionStart")
    p.play({2: lambda: p.shell((p.root / "run.sh").unlink)}, until=3)
    p.blames(2, "./run.sh")
    assert "cannot be run" in p.cli("bisect", "no-such-program", exits=2)["message"]
    assert "set-up failed" in p.cli("bisect", CHECK, "--setup", "false", exits=2)["message"]


def test_a_flaky_bug(p):
    p.start(p.flaky_check())
    p.play({5: BUG}, until=8)
    assert any("flaky" in note for note in p.blames(5)["notes"])


@pytest.mark.parametrize("seed", range(3))
def test_an_unrelated_flake(p, seed):
    p.start({"check.py": p.count + p.sometimes(0.3, "ConnectionError", seed) + ASSERTS})
    p.play({5: BUG}, until=8)
    assert "wrong total" in p.blames(5)["output"]


def test_an_error_with_a_random_message(p):
    check = (
        "import random\nfrom app.calc import total\nassert total([1, 2, 3]) == 6, "
        "''.join(random.choices('ghijklmnop', k=12))\n"
    )
    p.start({"check.py": check})
    p.play({5: BUG}, until=8)
    p.blames(5)


def test_ranges(p):
    p.start()
    p.play({2: BUG}, until=4)
    p.session, p.turn = "s2", 0
    p.event("SessionStart")
    p.blames(2)  # The new session has no edits yet.
    p.play({}, until=10)
    result = p.cli("bisect", CHECK, "--session", "s2", exits=1)
    assert (result["status"], "--session s1" in result["message"]) == ("never_passed", True)
    p.blames(2, CHECK, "--session", "s1")
    p.blames(2, CHECK, "--from", "edit:2")
    assert p.cli("bisect", CHECK, "--from", "turn:2", exits=1)["timeline"][0]["edit"] == 8


def test_runs_and_deterministic(p):
    p.start()
    p.play({5: BUG}, until=8)
    assert p.blames(5, CHECK, "--deterministic")["runs"] == 6
    probed = [state for state in p.blames(5, CHECK, "--runs", 3, "--no-reuse")["timeline"] if state["verdict"]]
    assert min(state["passed"] + state["failed"] for state in probed) >= 3


def test_the_last_failed_command_is_the_default(p):
    p.start()
    p.shell(lambda: None, CHECK)
    p.play({3: BUG}, until=5)
    p.shell(lambda: None, CHECK, after="PostToolUseFailure")
    assert p.cli("bisect")["culprit"]["edit"] == 2


def test_unread_files_are_set_aside(p):
    p.start({f"docs/{number}.md": "old\n" for number in range(16)})
    special = {number: lambda number=number: p.add(f"docs/{number}.md", "new\n") for number in range(16) if number % 5}
    p.play(special | {10: BUG}, until=15)
    result = p.blames(10)
    probe = p.root / "check.py"
    os.utime(probe, (0, 1))
    probe.read_text()
    assert result["set_aside"] == 12 * bool(probe.stat().st_atime)
    assert result["steps"] <= 3 or not result["set_aside"]


@pytest.mark.parametrize("how", ["by its presence", "by its size", "by its absence"])
def test_a_culprit_that_is_never_read_is_still_found(p, how):
    check = "import os, app.calc\nassert os.path.getsize('docs/a.md') < 5 and not os.path.exists('docs/b.md')\n"
    p.start({"check.py": check, "docs/a.md": "a"})
    actions = {
        "by its presence": lambda: p.write("docs/b.md", "b"),
        "by its size": lambda: p.write("docs/a.md", "longer"),
        "by its absence": (p.root / "docs/a.md").unlink,
    }
    p.play({4: lambda: p.shell(actions[how])}, until=8)
    p.blames(4)


@pytest.mark.parametrize(
    ("changes", "culprit"),
    [
        ([BUG, undone(BUG), BUG], 3),
        ([harmless(1), BUG, harmless(2), harmless(3), undone(harmless(3)), undone(harmless(2)), harmless(4)], 2),
        ([harmless(1), BUG, undone(BUG), BUG, undone(BUG), BUG, harmless(2)], 6),
    ],
)
def test_a_tree_that_comes_back(p, changes, culprit):
    p.start()
    p.play(dict(enumerate(changes, 1)), until=len(changes))
    assert p.blames(culprit)["runs"] <= 15


def test_one_culprit_inside_a_broken_stretch_and_another_after_it(p):
    p.start()
    p.play({3: HALF_DONE, 5: BUG, 8: undone(HALF_DONE), 11: SECOND_BUG}, until=13)
    assert [other["edit"] for other in p.blames(5)["others"]] == [11]


def test_later_work_that_needs_the_rest_of_the_culprit(p):
    p.start()
    helper = ("def step20", "def helper():\n    pass\n\n\ndef step20")
    p.play({3: lambda: p.edit(BUG, helper), 6: ("# tail\n", "helper()\n")}, until=8)
    assert p.blames(3, CHECK, "--revert")["revert"]["passes"]


def test_a_feature_that_never_worked_is_not_blamed(p):
    p.start({"check.py": "from app.new import f\nassert f() == 1\n"})
    p.play({4: lambda: p.add("app/new.py", "def f():\n    return 2\n")}, until=6)
    result = p.cli("bisect", CHECK, exits=1)
    assert (result["status"], "first seen at edit 4" in result["message"]) == ("never_passed", True)
