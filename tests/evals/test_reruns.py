"""Outages that look like failures, and reused runs that have gone stale."""

from benchmarks.suites import suite, whole_search
from tests.support.evals import small_suite

IS_GOOD = "grep -q good mode.txt"


def down_during(p, first):
    """A script that fails without a word from run `first` on, up to the number in the file `until`."""
    count = f"$(wc -c < {p.counter})"
    return f"printf . >> {p.counter}\n[ {count} -lt {first} ] || [ {count} -gt $(cat {p.base}/until) ] && {IS_GOOD}\n"


def test_an_outage_without_a_word_blames_nobody_and_is_forgotten(p):
    (p.base / "until").write_text("9999")
    search, culprit = small_suite(p, down_during(p, 19))
    stopped = p.cli(*search, exits=2)
    assert (stopped["culprit"], stopped["resumable"], stopped["confidence"]) == (None, True, 0)
    assert "good end no longer passes" in stopped["message"]
    (p.base / "until").write_text("0")
    resumed = p.cli("resume")
    assert (resumed["culprit"]["commit"], any("started over" in note for note in resumed["notes"])) == (culprit, False)


def test_an_outage_that_is_over_blames_nobody(p):
    (p.base / "until").write_text("27")
    search, culprit = small_suite(p, down_during(p, 19))
    assert p.cli(*search)["culprit"]["commit"] == culprit


def test_an_outage_at_the_good_end_hides_no_regression(p):
    (p.base / "until").write_text("9999")
    search, _ = small_suite(p, down_during(p, 5))
    assert p.cli(*search, exits=2)["resumable"]


def test_a_result_that_cannot_be_read_hides_no_regression(p):
    search, _ = small_suite(p, f"[ $1 != t0 ] || {IS_GOOD} || echo \"{{'passed': False}}\"\n")
    assert "Task `t0` gave no result on today's state" in p.cli(*search, exits=2)["message"]


def test_stale_runs_decide_no_answer(p):
    needed = p.base / "needed"
    search, culprit = small_suite(p, f"grep -qE -f {needed} mode.txt\n", tasks=2)
    for pattern, exits, status in ((".", 1, "no_regression"), ("good", 0, "found"), ("^$", 1, "never_passed")):
        needed.write_text(pattern)
        result = p.cli(*search, exits=exits)
        assert result["status"] == status
    needed.write_text("good|3")
    assert p.cli(*search)["culprit"]["commit"] != culprit


def test_a_budget_that_ends_before_the_reruns_names_only_a_suspect(p):
    search, culprit = small_suite(p, IS_GOOD, tasks=2)
    whole = p.cli(*search)["runs"]
    stopped = p.cli(*search, "--no-reuse", "--max-runs", whole - 1, exits=1)
    assert (stopped["status"], [suspect["commit"] for suspect in stopped["suspects"]]) == ("inconclusive", [culprit])
    assert stopped["confidence"] == min(stopped["suspects"][0]["probability"], 0.9999)


def test_a_budget_that_ends_after_the_proof_keeps_the_culprit(p):
    search, culprit = small_suite(p, IS_GOOD, tasks=2)
    search += ["--bad", culprit]
    whole = p.cli(*search)["runs"]
    stopped = p.cli(*search, "--no-reuse", "--max-runs", whole - 1)
    assert (stopped["culprit"]["commit"], stopped["resumable"]) == (culprit, True)


def test_ends_that_differ_by_chance_end_in_no_regression():
    answer = whole_search(suite((0, 0.6, 0.6), seed=1))
    assert (answer.judge.ends_differ, answer.findings.status) == (True, "no_regression")
