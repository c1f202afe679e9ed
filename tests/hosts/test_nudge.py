import json

import pytest

from shadow.sightings import last_failure


def run(p, passed, command="npm test", **arguments):
    """What the hook says about a shell call."""
    name = "PostToolUse" if passed else "PostToolUseFailure"
    return p.hook(name, tool_name="Bash", tool_input={"command": command, **arguments})


def test_each_breakage_gets_one_line(p):
    p.start()
    p.play({}, until=2)
    assert run(p, True) == ""
    p.play({}, until=5)

    output = json.loads(run(p, False))["hookSpecificOutput"]
    assert output["hookEventName"] == "PostToolUseFailure"
    assert "`npm test` last passed at edit 2, 3 edits ago" in output["additionalContext"]
    assert "`bisect`" in output["additionalContext"]
    assert run(p, False) == ""

    run(p, True)
    p.play({}, until=8)
    assert "at edit 5" in run(p, False)


def test_a_failure_that_showed_at_once_stays_unremarked(p):
    p.start()
    run(p, True)
    p.play({}, until=2)
    assert run(p, False) == ""
    p.play({}, until=4)
    assert run(p, False) == ""


@pytest.mark.parametrize("case", ["switched off", "not a check", "only launched", "another session"])
def test_silence(p, case):
    p.start({"culprit-mcp.toml": "nudge = false\n"} if case == "switched off" else {})
    command = "grep total app/calc.py" if case == "not a check" else "npm test"
    run(p, True, command, run_in_background=case == "only launched")
    p.play({}, until=3)
    p.session = "s2" if case == "another session" else p.session

    assert run(p, False, command) == ""
    failure = last_failure(p.store().timeline)
    assert (failure and failure.typed) == (None if case == "not a check" else command)
