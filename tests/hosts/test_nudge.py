import json

import pytest

from shadow.sightings import last_failure
from tests.support.project import BUG, CALC, CHECK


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


def test_the_edit_that_wrote_a_named_line_is_a_suspect(p):
    p.start()
    p.agent_runs(CHECK)
    pushed_down = ("def total", "import os\n\n\ndef total")
    p.play({2: ("sum(xs)", "sum(ys)"), 3: pushed_down, 4: ("return sum(ys)", "return  sum( ys )")}, until=5)
    assert "suspects wrote lines that the output names: edit 2 (`app/calc.py:5`). If" in p.agent_runs(CHECK)


@pytest.mark.parametrize(
    ("printed", "is_ours"),
    [
        ("app/calc.py:2: TypeError", True),
        ("    at total (file://{root}/app/calc.py:2:11)", True),
        ("calc.py(2,5): error", True),
        ("app/calc.py:1: an old line", False),
        ("app/calc.py:6: a line from before the pass", False),
        ('File "/usr/lib/site-packages/app/calc.py", line 2', False),
    ],
)
def test_only_recent_lines_of_the_project_have_suspects(p, printed, is_ours):
    p.start()
    p.edit(("size = 0", "size = 100"))
    run(p, True)
    p.play({3: BUG}, until=4)
    error = "Exit code 1\n" + printed.format(root=str(p.root).replace(" ", "%20"))
    note = p.hook("PostToolUseFailure", tool_name="Bash", tool_input={"command": "npm test"}, error=error)
    assert ("`bisect`" in note, "suspect" in note, f"edit 3 (`{CALC}:2`)" in note) == (True, is_ours, is_ours)
