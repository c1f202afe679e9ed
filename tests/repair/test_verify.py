"""verify-fix and fix."""

import json

import pytest

from culprit_mcp.checks.verifying.gates import quality
from culprit_mcp.search.evidence import Tally
from tests.support.evals import FASTER_SUITE, FIXTURES, fixture, make_it_faster
from tests.support.project import ASSERTS, BUG, CALC, CHECK, PYTHON, SECOND_BUG, undone

REPAIR = f"cp {FIXTURES}/faster/repaired.py words.py"


def failed_gates(verdict):
    return [gate["name"] for gate in verdict["gates"] if not gate["passed"]]


@pytest.fixture
def faster(p):
    make_it_faster(p)
    result = p.cli("bisect", *FASTER_SUITE)
    assert (result["culprit"]["edit"], len(result["culprit"]["hunks"])) == (2, 2)
    return p


def test_a_significant_shortfall_fails_although_the_intervals_overlap():
    assert [quality(Tally(passes, 60), Tally(60, 60)).passed for passes in (54, 59)] == [False, True]


def test_each_bad_repair_is_refused_for_its_own_reason(faster):
    p = faster
    brief = p.cli("fix-it")["brief"]
    assert all(
        part in brief
        for part in ("Make the lookup faster", "latency_ms 37.5 → 10", "return set(words)", "PEAR was not found")
    )

    def verify(words, exits=1):
        p.write("words.py", words)
        return p.cli("verify-fix", "--attempts", 9, exits=exits)

    assert failed_gates(verify(fixture("faster/before.py"))) == ["gain_kept"]

    overfitted = verify(
        fixture("faster/faster.py").replace(
            "return wanted in", "return wanted in ('PEAR', 'PLUM', 'LIME') or wanted in"
        )
    )
    assert "held-out tasks date, kiwi" in overfitted["message"]
    assert "KIWI" not in overfitted["feedback"]

    p.write("run_task.py", "print('{\"passed\": true}')")
    (p.root / "suite/pear.json").unlink()
    gutted = verify(fixture("faster/faster.py"))
    assert (gutted["changed_tests"], "quality" in failed_gates(gutted)) == (["run_task.py", "suite/pear.json"], True)

    p.git("checkout", "run_task.py", "suite")
    p.write("notes.txt", "three")
    good = verify(fixture("faster/repaired.py"), exits=0)
    assert (good["status"], good["outside_files"], len(good["rejected"])) == ("verified_fix", ["notes.txt"], 3)


def test_fix_gives_a_patch_and_replays(faster):
    p = faster
    before, edits = p.files(), len(p.cli("log")["edits"])
    # The first attempt strays, and the second is told so. Neither can see the held-out tasks.
    hook = json.dumps(p.payload("Stop"))
    agent = (
        f"printf . >> {p.counter}; test ! -e suite/heldout || exit; echo '{hook}' | culprit-mcp-hook; "
        f"grep -q 'other files' || touch stray; {REPAIR}"
    )
    verdict = p.cli("fix", "--agent", agent)
    assert (verdict["status"], verdict["attempt"], "stray" in verdict["rejected"][0]) == ("verified_fix", 2, True)
    assert (p.files(), len(p.cli("log")["edits"])) == (before, edits)

    replayed = p.cli("fix", "--replay")
    assert (replayed["patch"], replayed["gates"], replayed["runs"], p.runs()) == (
        verdict["patch"],
        verdict["gates"],
        0,
        2,
    )
    p.git("apply", verdict["patch_file"])
    assert p.read("words.py") == fixture("faster/repaired.py")


def test_a_useless_agent_ends_in_a_verified_revert(faster):
    p = faster
    assert "--replay" in p.refused("fix", "--replay")
    assert "cannot be run" in p.refused("fix", "--agent", "no-such-agent")
    assert "dollars" in p.cli("fix", "--agent", "echo '{\"total_cost_usd\": 2.5}'", exits=1)["message"]
    verdict = p.cli("fix", "--agent", "echo '{}' > suite/pear.json")
    assert (verdict["status"], "touches the tests" in verdict["rejected"][0]) == ("verified_revert", True)
    assert "```diff" in p.cli("report")["report"].partition("### Patch")[2]
    p.git("apply", verdict["patch_file"])
    assert p.read("words.py") == fixture("faster/before.py")


def test_a_command(p):
    p.start()
    p.play({2: BUG}, until=3)
    p.blames(2)
    p.write("check.py", "")
    first = p.cli("verify-fix", exits=1)
    assert (first["changed_tests"], "wrong total" in first["feedback"]) == (["check.py"], True)
    assert "Why the last attempt was refused" in p.cli("fix-it")["brief"]
    p.replace(("return len(xs)", "return 6"))
    p.replace(SECOND_BUG)
    second = p.cli("verify-fix")
    assert second["status"] == "verified_revert"
    p.git("apply", second["patch_file"])
    assert p.run("sh", "-c", CHECK).returncode == 0
    assert p.cli("verify-fix")["status"] == "verified_fix"


def test_a_flaky_command_is_run_until_luck_is_ruled_out(p):
    p.start(p.flaky_check())
    p.play({2: BUG}, until=3)
    p.blames(2)
    assert p.cli("verify-fix", exits=1)["status"] == "unverified"
    p.replace(undone(BUG))
    assert p.cli("verify-fix")["runs"] >= 7


def test_when_the_culprit_is_a_test_it_may_be_mended_but_not_gutted(p):
    p.start({"tests/test_total.py": ASSERTS})
    p.play({2: lambda: p.edit(("== 6", "== 7"), path="tests/test_total.py")}, until=3)
    p.blames(2, f"PYTHONPATH=. {PYTHON} tests/test_total.py")
    p.write("tests/test_total.py", "assert True\n")
    assert "asserts less" in p.cli("verify-fix", exits=1)["message"]
    p.write("tests/test_total.py", ASSERTS + "# Six it is.\n")
    assert "edit to a test" in p.cli("verify-fix")["notes"][0]


def test_a_commit(p):
    good = p.create()
    p.replace(BUG)
    p.commit("Count them")
    p.write("scratch.txt", "untracked")
    p.blames(None, CHECK, "--good", good)
    assert p.cli("fix", "--agent", f"sed -i.log s/len/sum/ {CALC}")["status"] == "verified_fix"
    p.replace(undone(BUG))
    assert p.cli("verify-fix")["files"] == [CALC]
