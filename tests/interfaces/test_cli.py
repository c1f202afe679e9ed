import json
import os

import pytest

from tests.support.project import BUG, CALC, CHECK
from tests.support.terminal import at_a_terminal


def test_demo(p):
    result = p.cli("demo")
    assert (result["culprit"]["edit"], result["revert"]["passes"]) == (13, True)
    assert not os.listdir(p.base / "tmp")


def test_in_a_terminal_there_is_live_progress_and_then_a_choice(p):
    p.start()
    p.play({3: BUG}, until=8)
    screen = at_a_terminal(p, ["culprit-mcp", "bisect", f"sleep 0.2; {CHECK}"], "r\n")
    assert all(part in screen for part in ("steps left", "edit 1 to edit 8", "[f]ix-it", "now passes"))
    assert "sum(xs)" in p.read(CALC)


def test_progress_goes_to_standard_error(p):
    p.start()
    p.play({3: BUG}, until=4)
    done = p.run("culprit-mcp", "bisect", CHECK, "--json", "--fix", "--progress", "json")
    assert "return len(xs)" in json.loads(done.stdout)["brief"]
    assert json.loads(done.stderr.splitlines()[-1])["steps_left"] == 0


def test_bad_usage_gets_one_sentence(p):
    assert "git init" in p.refused("log")
    p.start()
    p.play({}, until=1)
    mistakes = {
        "give the command": ["bisect"],
        "duration": ["bisect", "x", "--timeout", "soon"],
        "--confidence": ["bisect", "x", "--confidence", "99"],
        "turn:N": ["bisect", "x", "--from", "3"],
        "no turn 9": ["bisect", "x", "--from", "turn:9"],
        "s1": ["bisect", "x", "--session", "nope"],
        "within the project": ["bisect", "x", "--pin", "../x"],
        "go together": ["bisect", "--suite", "x"],
        "--nope": ["bisect", "--nope"],
        "no search yet": ["resume"],
        "no edit 0": ["revert", "0"],
        "neither": ["show", "nope"],
    }
    for words, arguments in mistakes.items():
        assert words in p.refused(*arguments)
    assert p.cli("fix-it", "abc", exits=2)["status"] == "error"


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("timeuot = 3", "write timeout"),
        ("[bisect]\nruns = 2", "[bisect]"),
        ("runs = 0", "runs in culprit-mcp.toml"),
        ("runs = ", "line 1"),
        ('max_file_size = "big"', "a size"),
    ],
)
def test_mistakes_in_the_settings_are_named_and_do_not_stop_recording(p, text, words):
    p.start({"culprit-mcp.toml": text + "\n"})
    p.edit(BUG)
    assert words in p.refused("bisect", CHECK)
    assert len(p.cli("log")["edits"]) == 1


def test_flags_win_over_settings(p):
    p.start({"culprit-mcp.toml": f"command = '''{CHECK}'''\nmax-runs = 2\ndeterministic = true\n"})
    p.play({3: BUG}, until=8)
    assert p.cli("bisect", exits=1)["runs"] == 2
    assert p.cli("bisect", "--max-runs", 6, "--no-reuse")["culprit"]["edit"] == 3
