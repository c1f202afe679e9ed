"""`--measure`, with real processes."""

import pytest

from culprit_mcp.checks.number.reading import printed_number
from tests.support.evals import small_suite
from tests.support.project import CALC, HALF_DONE, PYTHON, harmless, undone

BENCH = f"{PYTHON} -S bench.py"
COST = "from app import calc\ncost = sum(getattr(calc, f'step{n}')() for n in range(45)) - 890\n"  # 100 at first.


def costs(number, more):
    return (f"size = {number}\n", f"size = {number} + {more}\n")


def start(p, prints="print(f'took {cost} ms')"):
    p.start({"bench.py": f"{p.count}{COST}{prints}\n"})


def test_the_largest_shift_its_hunk_and_its_repair(p):
    start(p)
    special = {3: costs(3, 20), 5: HALF_DONE, 7: undone(HALF_DONE), 9: lambda: p.edit(harmless(30), costs(9, 60))}
    p.play(special | {11: costs(11, 1)}, until=12)
    result = p.blames(9, BENCH, "--measure", "output")
    assert result["shift"] == {"before": 120, "after": 180, "interval": [60, 60]}
    assert [(other["edit"], other["shift"]["after"]) for other in result["others"]] == [(3, 120)]
    assert [hunk["diff"].count("+ 60") for hunk in result["culprit"]["hunks"]] == [1]
    assert "the number went from 120 ms to 180 ms (+50%)" in result["message"]
    assert result["runs"] == p.runs() <= 30
    assert "<polyline" in p.cli("report", "--format", "html")["report"]
    assert "█  180 ms ←" in p.cli("report")["report"]

    p.edit(("9 + 60", "9 + 30"))
    assert "is 151 ms, against 181 ms" in p.cli("verify-fix", "--attempts", 9, exits=1)["gates"][0]["detail"]
    p.write("bench.py", "print(1)")
    assert p.cli("verify-fix", "--attempts", 9, exits=1)["changed_tests"] == ["bench.py"]
    p.git("checkout", "bench.py")
    p.edit(("9 + 30", "9 + 2"))
    assert p.cli("verify-fix")["status"] == "verified_fix"
    p.edit(("9 + 2", "9 + 60"))
    assert p.cli("revert", 9, "--hunks")["message"].endswith("The number is back.")


def test_noise_and_drift_are_allowed_for_and_a_stop_repeats_nothing(p):
    runs = f"os.path.getsize({str(p.counter)!r})"
    noisy = f"cost * random.Random({runs}).gauss(1, 0.03) * 1.01 ** {runs}"
    start(p, f"import json, os, random\nprint(json.dumps({{'results': [{{'mean': {noisy}}}]}}))\nprint('done in 3 s')")
    p.play({6: costs(6, 20)}, until=10)
    stopped = p.cli("bisect", BENCH, "--measure", "results.0.mean", "--max-runs", 12, "--workers", 4, exits=1)
    assert (stopped["status"], stopped["culprit"]) == ("inconclusive", None)
    result = p.cli("resume")
    assert (result["culprit"]["edit"], result["others"], result["runs"]) == (6, [], p.runs())
    low, high = (bound / result["shift"]["before"] for bound in result["shift"]["interval"])
    assert 0.05 < low < 0.2 < high < 0.4


@pytest.mark.parametrize(
    ("measure", "work"), [("time", "import time; time.sleep(0.25)"), ("memory", "held = b'x' * 60_000_000")]
)
def test_a_processs_own_numbers(p, measure, work):
    start(p)
    p.play({2: ("# tail\n", f"{work}\n")}, until=3)
    result = p.blames(2, f"{BENCH} | tail -1", "--measure", measure)
    assert result["shift"]["after"] - result["shift"]["before"] > {"time": 0.1, "memory": 45}[measure]


def test_a_shift_that_was_taken_back_is_not_blamed(p):
    start(p)
    p.play({2: costs(2, 50), 8: ("2 + 50", "2 + 0"), 10: costs(10, 40)}, until=11)
    assert p.blames(10, BENCH, "--measure", "output")["others"] == []


def test_a_gain_that_was_lost_again(p):
    start(p)
    p.play({1: costs(1, -40), 7: costs(7, 40)}, until=8)
    assert "compared with edit" in p.blames(7, BENCH, "--measure", "output")["notes"][0]


def test_half_finished_states_do_not_hide_a_shift(p):
    start(p)
    p.play({2: HALF_DONE, 4: costs(4, 40), 6: undone(HALF_DONE)}, until=7)
    assert p.blames(4, BENCH, "--measure", "output")["measured"]["undone"] == 100


def test_a_branchs_commit_is_blamed_and_not_its_merge(p):
    good = p.create({"bench.py": f"{COST}print(1000 - cost)\n"})
    p.git("checkout", "-qb", "side")
    _, culprit, _ = p.commits([harmless(1), costs(10, 50), harmless(15)])
    p.git("checkout", "-q", "main")
    p.commits([harmless(30)])
    p.git("merge", "-q", "--no-edit", "side")
    p.commits([harmless(40)])
    search = ("bisect", BENCH, "--good", good, "--measure", "output")
    assert "It got better" in p.cli(*search, exits=1)["message"]
    assert p.cli(*search, "--higher-is-better")["culprit"]["commit"] == culprit


def test_an_open_range_widens_and_then_says_that_nothing_moved(p):
    p.create({"bench.py": f"{COST}print(cost)\n"})
    culprit, _ = p.commits([costs(1, 30), harmless(2)])
    p.event("SessionStart")
    p.edit(harmless(3))
    assert p.cli("bisect", BENCH, "--measure", "output")["culprit"]["commit"] == culprit
    still = p.cli("bisect", f"{BENCH} | wc -l", "--measure", "output", exits=1)
    assert (still["status"], still["message"]) == ("no_regression", "Nothing moved: the number stayed at 1.")


def test_a_suites_number_is_the_mean_of_its_tasks(p):
    slow = 'grep -q good mode.txt && n=1 || n=3; [ $1 = t0 ] || n=1; echo "{\\"passed\\": true, \\"latency_ms\\": $n}"'
    search, culprit = small_suite(p, slow, tasks=2)
    result = p.cli(*search, "--measure", "latency_ms")
    assert (result["culprit"]["commit"], result["shift"]["before"], result["shift"]["after"]) == (culprit, 1, 2)


def test_a_missing_number_gets_its_remedy(p):
    start(p, "print('{\"mean\": 3}')")
    p.play({}, until=1)
    assert "give --measure one of mean" in p.cli("bisect", BENCH, "--measure", "median", exits=2)["message"]
    assert "needs the command" in p.refused("bisect", "--measure", "time")
    assert "add --measure" in p.refused("bisect", BENCH, "--higher-is-better")
    p.write(CALC, "def broken(")
    assert "breaks off today" in p.cli("bisect", BENCH, "--measure", "output", exits=2)["message"]


@pytest.mark.parametrize(
    ("output", "number"),
    [
        ("20 loops, best of 5: 12.3 msec per loop", (12.3, "msec")),
        ("1,234,567 bytes on x86_64", (1234567, "bytes")),
        ("score=-1.5e-3\r\n", (-0.0015, "")),
        ("\x1b[1m97.5%\x1b[0m with v1.2.3 at 2026-01-02 10:11:12, commit 3fa9c1", (97.5, "")),
        ("Found 12 errors.", (12, "")),
        ("4.0K\tdist", (4, "K")),
        ("nothing, nan", None),
    ],
)
def test_the_last_number_printed(output, number):
    assert printed_number(output, "output") == number


def test_a_change_of_unit_is_no_change_of_the_number(p):
    start(p, "print(f'{cost * 9} ms' if cost < 111 else f'{cost * 9 / 1000} s')")
    p.play({2: costs(2, 100)}, until=3)
    shift = p.blames(2, BENCH, "--measure", "output")["shift"]
    assert (shift["before"], shift["after"]) == pytest.approx((0.9, 1.8))
