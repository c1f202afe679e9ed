"""`--find-fix`."""

from tests.support.evals import small_suite
from tests.support.project import ASSERTS, BUG, CALC, CHECK, HALF_DONE, SECOND_BUG, SOURCE, harmless, undone

BROKEN = {CALC: SOURCE.replace(*BUG)}
FIX = ("return len(xs)", "return sum(list(xs))")


def test_a_fix_among_half_finished_commits(p):
    old = p.create(BROKEN)
    made = p.commits([harmless(1), HALF_DONE, harmless(2), FIX, undone(HALF_DONE), SECOND_BUG, undone(SECOND_BUG)])
    result = p.cli("bisect", CHECK, "--find-fix", "--good", old)
    assert (result["culprit"]["commit"], result["aim"], result["runs"]) == (made[3], "fix", p.runs())
    assert (result["timeline"][0]["verdict"], result["timeline"][-1]["verdict"]) == ("bad", "good")
    assert result["message"].startswith("The fix is commit")
    assert "wrong total" in result["output"]
    words = result["card"] + p.cli("report")["report"] + "".join(result["trace"])
    assert ("fails today without it" in words, "culprit" in words, "broke" in words) == (True, False, False)
    assert "nothing to repair" in p.refused("verify-fix")
    assert "drop --revert" in p.refused("bisect", CHECK, "--find-fix", "--revert")


def test_the_agents_own_failure_in_a_session_that_began_well(p):
    p.start()
    p.play({3: BUG}, until=3)
    p.agent_runs(CHECK)
    p.play({5: FIX}, until=12)
    p.agent_runs(CHECK)
    assert p.cli("bisect", "--find-fix")["culprit"]["edit"] == 5


def test_an_edit_that_only_changed_how_it_fails_is_no_fix(p):
    p.start({CALC: SOURCE.replace(*BUG).replace(*SECOND_BUG)})
    p.play({2: FIX, 6: undone(SECOND_BUG)}, until=8)
    p.blames(6, CHECK, "--find-fix")


def test_a_flake_that_was_fixed(p):
    p.start(BROKEN | p.flaky_check())
    p.play({3: FIX}, until=5)
    p.blames(3, CHECK, "--find-fix")


def test_with_no_fix_it_says_which_end_is_wrong(p):
    p.start({"check.py": ASSERTS})
    p.play({}, until=2)
    passing = p.cli("bisect", CHECK, "--find-fix", "--deterministic", exits=1)
    assert (passing["status"], "It fails in none" in passing["message"]) == ("no_regression", True)
    p.edit(BUG)
    failing = p.cli("bisect", CHECK, "--find-fix", exits=1)
    assert (failing["status"], failing["runs"], "wrong total" in failing["output"]) == ("never_passed", 2, True)


def test_a_suites_fix(p):
    search, fix = small_suite(p, "grep -q bad mode.txt", tasks=2)
    result = p.cli(*search, "--find-fix")
    assert result["culprit"]["commit"] == fix
    assert (result["evaluation"]["good"]["passed"], result["timeline"][0]["verdict"]) == (0, "bad")
