"""What verify-fix demands, and what it says that it ran."""

import pytest

from benchmarks.suites import follow, repairs, suite, whole_search
from culprit_mcp.checks.verifying.recovery import Recovery
from culprit_mcp.repair.wider import wider_check
from culprit_mcp.search.evidence import Evidence, Run
from culprit_mcp.search.judges.judge import Policy
from shadow.sightings import Sighting
from tests.support.evals import small_suite
from tests.support.project import BUG, PYTHON, SECOND_BUG, undone

UNITTEST = f"{PYTHON} -S -m unittest"
CASE = (
    "import unittest\nfrom app.calc import *\nclass Case(unittest.TestCase):\n    def test_it(self):\n        assert "
)


def test_one_task_of_many_must_recover(p):
    script = '[ -e "$1" ] && { [ "$1" != suite/t0.txt ] || grep -q good mode.txt || [ $(($2 % 3)) = 2 ]; }\n'
    script = f'[ "$1" != suite/skipped.txt ] || exit 125\n{script}'
    held_out = {"suite/heldout/unseen.txt": "", "suite/heldout/skipped.txt": ""}
    p.cli(*small_suite(p, script, tasks=6, files=held_out, task="suite/{task}.txt")[0])
    p.write("mode.txt", "still bad")
    assert "not seen to recover: t0" in p.cli("verify-fix", exits=1)["message"]
    p.write("mode.txt", "good again")
    verdict = p.cli("verify-fix")
    assert (verdict["status"], verdict["ran"][1]) == ("verified_fix", "1 held-out task: 3 of 3 runs passed")
    assert verdict["not_run"] == ["1 held-out task (skipped): no run gave a result"]


def test_noisy_repairs_are_told_apart():
    worlds = [suite((2, 0.9, 0.2), seed) for seed in range(10)]
    verdicts = [verdict for world in worlds if (verdict := repairs(world, whole_search(world)))]
    assert len(verdicts) > 3
    assert all(true and not tried_five_times for true, _, _, _, tried_five_times in verdicts)


def test_failing_at_the_good_end_too_is_no_recovery():
    evidence = Evidence()
    recovery = Recovery(evidence, ["fallen", "other"], ["fallen"], 3, Policy(), attempt=1)
    follow(recovery.run(), evidence, lambda side, task: Run("fail" if task == "fallen" else "pass"))
    assert recovery.is_refused


def test_a_command_that_tests_nothing_verifies_nothing(p):
    check = "grep -q skip app/calc.py && exit 125\ngrep -q none app/calc.py && echo 'no tests ran in 0.01s' && exit\n"
    p.start({"check.sh": check + "grep -q 'sum(xs)' app/calc.py\n"})
    p.play({1: BUG}, until=2)
    p.blames(1, "sh check.sh")
    p.replace(undone(BUG))
    for change, reason in ((("# tail", "# none"), "found no tests"), (("# none", "# skip"), "exit 125")):
        p.replace(change)
        verdict = p.cli("verify-fix", "--attempts", 9, exits=1)
        assert (verdict["ran"], reason in verdict["message"]) == ([], True)


def test_the_agents_wider_check_fails_only_on_what_is_new(p):
    tests = {"total": "total([1, 2, 3]) == 6", "largest": "largest([1, 2]) == 2", "unfinished": "False"}
    p.start({f"test_{name}.py": f"{CASE}{claim}\n" for name, claim in tests.items()})
    p.agent_runs(f"{UNITTEST} 2>&1 | tail -3")
    p.play({1: BUG}, until=2)
    p.blames(1, f"{UNITTEST} test_total")
    p.replace(undone(BUG))
    p.replace(SECOND_BUG)
    (failing,) = p.cli("verify-fix", exits=1)["gates"][2]["numbers"]["failing"]
    assert "test_largest" in failing
    p.replace(undone(SECOND_BUG))
    verdict = p.cli("verify-fix")
    assert (verdict["status"], verdict["next_check"]) == ("verified_fix", UNITTEST)
    assert "test_unfinished" in verdict["ran"][1]


@pytest.mark.parametrize(
    ("bisected", "seen", "expected"),
    [
        ("pytest tests/a.py::test_x", ["pytest tests/a.py", "uv run pytest -q -n 4", "pytest tests"], (1, True)),
        ("pytest -k total", ["pytest -k other", "cd /project && pytest"], (1, True)),
        ("go test ./cart -run Total", ["go test ./..."], (0, True)),
        ("npx jest cart.test.js", ["npm run deploy", "npm test"], (1, True)),
        ("pytest", ["pytest tests/a.py", "pytest -q", "python migrate.py"], None),
        ("pytest tests/a.py", ["pytest tests/b.py", "pytest -m live"], None),
        ("pytest tests/a.py", ["pytest && git push"], (0, False)),
        ("pytest tests/a.py", ["DATABASE=production pytest"], (0, False)),
        ("pytest tests/a.py", ["pytest --snapshot-update", "pytest tests"], (1, True)),
        ("pytest tests/a.py", ["make test deploy"], (0, False)),
        ("pytest tests/a.py", ["cd ../other && pytest"], None),
        ("pytest tests/a.py", ["./run_all_tests.sh"], (0, False)),
    ],
)
def test_only_a_plain_test_runner_is_run_unasked(bisected, seen, expected):
    sightings = [Sighting("s1", command, command, ".", 0, True, "", 0, 0) for command in seen]
    found = wider_check(sightings, bisected, ".", "/project")
    assert (found and (seen.index(found.command), found.is_plain)) == expected
