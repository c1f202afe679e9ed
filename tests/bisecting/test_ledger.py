"""Budgets, resuming and reuse."""

from tests.support.project import BUG, CALC, CHECK, SECOND_BUG, harmless


def test_budgets_stop_and_resume_repeats_nothing(p):
    p.start()
    p.play({9: BUG}, until=12)
    whole = p.blames(9)["runs"]
    p.counter.write_text("")
    stopped = p.cli("bisect", CHECK, "--max-runs", 4, "--no-reuse", exits=1)
    assert (stopped["status"], p.runs()) == ("inconclusive", 4)
    assert 9 in [suspect["edit"] for suspect in stopped["suspects"]]
    p.edit(harmless(30))  # Later edits are not part of the search.
    assert p.cli("resume", stopped["search"], "--max-runs", 6, exits=1)["runs"] == 6
    assert p.cli("resume")["culprit"]["edit"] == 9
    assert p.cli("resume")["runs"] == p.runs() == whole


def test_a_time_budget_stops_a_run_without_counting_it_as_a_failure(p):
    p.start()
    p.play({2: BUG}, until=3)
    result = p.cli("bisect", "sleep 60", "--time-budget", "1s", exits=1)
    assert (result["status"], result["output"]) == ("inconclusive", "")


def test_a_budget_that_ends_during_the_hunks_keeps_the_culprit(p):
    p.start()
    p.play({2: lambda: p.edit(BUG, SECOND_BUG, *map(harmless, range(10, 40, 5)))}, until=3)
    result = p.blames(2, CHECK, "--deterministic", "--max-runs", 6)
    assert (len(result["culprit"]["hunks"]) > 2, result["resumable"]) == (True, True)
    assert len(p.cli("resume")["culprit"]["hunks"]) == 2


def test_a_later_search_reuses_runs_unless_the_environment_changed(p):
    p.start()
    p.play({9: BUG}, until=12)
    first, second = p.blames(9), p.blames(9)
    assert second["runs"] <= 4 < first["runs"]
    assert first["runs"] + second["runs"] == p.runs()
    p.env["APP_MODE"] = "other"
    assert p.blames(9)["reused"] == 0
    p.write("node_modules/new/index.js", "")
    assert p.blames(9)["reused"] == 0


def test_stale_runs_never_decide(p):
    outside = p.base / "forbidden"
    p.start({"check.py": f"assert open({str(outside)!r}).read() not in open({CALC!r}).read()\n"})
    p.play({}, until=10)
    for edit in (7, 3, 9):
        outside.write_text(harmless(edit)[1])
        assert p.blames(edit)["runs"] <= 30
    outside.write_text("def total")
    assert p.cli("bisect", CHECK, exits=1)["status"] == "never_passed"
    outside.write_text(harmless(5)[1])
    p.blames(5)


def test_a_damaged_ledger_is_set_aside(p):
    p.start()
    p.play({2: BUG}, until=3)
    p.write(".git/culprit-mcp/ledger.db", b"garbage" * 1000)
    p.blames(2)
    assert list((p.root / ".git/culprit-mcp/damaged").iterdir())
