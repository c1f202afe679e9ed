"""Showing and reverting several edits at once, and the log."""

import pytest

import culprit_mcp
from tests.support.project import BUG, CALC, CHECK, SOURCE, harmless, undone


@pytest.fixture(autouse=True)
def no_bytecode(p):
    """Python takes a file of the same size, written in the same second, for unchanged."""
    p.env["PYTHONDONTWRITEBYTECODE"] = "1"


def with_changes(*changes):
    text = SOURCE
    for change in changes:
        text = text.replace(*change)
    return text


def numbers(changes):
    return [change["edit"] for change in changes]


@pytest.mark.parametrize("name", ["5-8", "5..8", "edits 5 \N{EN DASH} 8", "turn:2", "Turn 2"])
def test_a_range_is_shown_net_and_reverted_as_one_edit(p, name):
    p.start()
    p.play({5: BUG, 6: lambda: p.add("new.py", "x = 1\n"), 8: undone(BUG)}, until=9)
    shown = p.cli("show", name)
    assert (shown["range"], shown["files"], numbers(shown["edits"])) == ("5-8", [CALC, "new.py"], [5, 6, 7, 8])
    assert ("+    size = 7 * 1" in shown["diff"], "len(xs)" in shown["diff"]) == (True, False)
    today = p.read(CALC)

    result = p.cli("revert", name)

    assert (result["edit"], "edits 5-8 by the agent in session s1" in result["message"]) == (10, True)
    assert (p.read(CALC), (p.root / "new.py").exists()) == (today.replace(*undone(harmless(7))), False)
    p.cli("revert", 10)
    assert (p.read(CALC), p.read("new.py")) == (today, "x = 1\n")


def test_a_range_that_conflicts_in_one_file_writes_nothing(p):
    p.start()
    p.play({1: lambda: p.add("new.py", "x = 1\n"), 2: BUG, 3: ("len(xs)", "any(xs)")}, until=3)
    before = p.files()
    assert (p.cli("revert", "1-2", exits=1)["conflicts"], p.files()) == ([CALC], before)


def test_back_to_when_it_passed(p):
    p.start()
    p.play({}, until=2)
    p.agent_runs(CHECK)
    p.play({4: BUG}, until=5)
    p.shell_git("stash")
    p.agent_runs(CHECK)
    p.shell_git("stash", "pop")
    p.agent_runs(CHECK)
    p.agent_runs("pytest --no-such-option")
    assert culprit_mcp.revert("since-pass", p.root).reverted.range == "3-7"
    assert p.read(CALC) == with_changes(harmless(1), harmless(2))


def mixed_history(p):
    """Edits 1 and 4 are this session's, 2 is from outside, and 3 is another session's."""
    p.start()
    p.agent_runs(CHECK)
    p.edit(BUG)
    p.replace(("def total(xs)", "def total(xs, unused=0)"))
    p.new_session("s2")
    p.edit(harmless(3))
    p.session = "s1"
    p.edit(harmless(4))
    p.agent_runs(CHECK)


@pytest.mark.parametrize("name", ["1-4", "turn:1", "since-pass"])
def test_others_edits_are_undone_only_when_asked_for(p, name):
    mixed_history(p)
    assert numbers(p.cli("revert", name, "--with-others", "--dry-run")["edits"]) == [1, 2, 3, 4]
    result = p.cli("revert", name)
    assert (numbers(result["edits"]), numbers(result["spared"])) == ([1, 4], [2, 3])
    assert (
        "edit 2 from outside the agent's tools; edit 3 by the agent in session s2; --with-others" in result["message"]
    )
    assert p.read(CALC) == with_changes(("def total(xs)", "def total(xs, unused=0)"), harmless(3))
    p.cli("revert", result["edit"])
    p.cli("revert", name, "--with-others")
    assert p.read(CALC) == SOURCE


def test_a_turn_shows_only_its_own_work(p):
    mixed_history(p)
    assert ["+def total(xs, unused=0)" in p.cli("show", name)["diff"] for name in ("1-4", "turn:1")] == [True, False]
    assert "Spares  edit 2 from outside" in p.run("culprit-mcp", "show", "turn:1").stdout


def test_an_outside_edit_to_the_same_words_is_never_dropped(p):
    p.start()
    p.edit(BUG)
    p.replace(("len(xs)", "any(xs)"))
    p.edit(harmless(3))
    before = p.files()
    assert ("--with-others" in p.cli("revert", "1-3", exits=1)["message"], p.files()) == (True, before)
    assert numbers(p.cli("show", "turn:1")["edits"]) == [1, 2, 3]


def test_what_only_a_person_changed_since_the_pass_is_not_undone_unasked(p):
    p.start()
    p.agent_runs(CHECK)
    p.replace(BUG)
    p.agent_runs(CHECK)
    assert "add --with-others" in p.refused("revert", "since-pass")
    assert p.cli("revert", "1-1")["files"] == [CALC]


def test_one_file_under_all_its_names(p):
    p.start()
    p.shell(lambda: (p.replace(BUG), p.write("new.py", "x = 1\n")))
    p.add("other.py", "y = 1\n")
    p.shell(lambda: (p.root / CALC).rename(p.root / "sums.py"))
    p.edit(harmless(4), path="sums.py")
    assert numbers(p.cli("log", "--file", "sums.py")["edits"]) == [1, 3, 4]
    assert numbers(p.cli("log", "--file", "app")["edits"]) == [1, 3]
    assert p.cli("show", 1, "--file", "new.py")["diff"].count("diff --git") == 1
    assert p.cli("revert", "1-2", "--file", "sums.py")["files"] == ["sums.py"]
    assert (p.read("sums.py"), p.read("new.py"), p.read("other.py")) == (
        with_changes(harmless(4)),
        "x = 1\n",
        "y = 1\n",
    )


def test_the_log_has_turns_sizes_and_checks(p):
    p.start()
    p.play({2: lambda: p.add("new.py", "x = 1\ny = 2\n")}, until=2)
    p.agent_runs("python -S check.py")
    p.replace(harmless(9))
    p.prompt("Count them")
    p.shell(lambda: p.replace(BUG), "sed -i s/sum/len/ app/calc.py")
    p.agent_runs("python -S check.py")
    p.agent_runs("python -S check.py")
    assert p.run("culprit-mcp", "log").stdout.splitlines() == [
        "Session s1",
        "  turn 1: “Request number 1”",
        "    edit 1  Edit  app/calc.py  +1 -1",
        "    edit 2  Write  new.py  +2 -0",
        "    ✓ passed  $ python -S check.py",
        "    edit 3  outside  app/calc.py  +1 -1",
        "  turn 2: “Count them”",
        "    edit 4  Bash  $ sed -i s/sum/len/ app/calc.py  app/calc.py  +1 -1",
        "    ✗ failed 2 times  $ python -S check.py",
    ]


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["revert", "4-2"], "write 2-4"),
        (["revert", "3-"], "not understood"),
        (["revert", "3-99"], "no edit 99"),
        (["revert", "1-3"], "dropped"),
        (["revert", "turn:9"], "no turn 9"),
        (["revert", "turn:1"], "made no edit"),
        (["revert", "since-pass"], "is known to fail"),
        (["revert", "3-4", "--hunks"], "one change"),
        (["show", "3-4", "--file", "check.py"], "did not change check.py"),
        (["log", "--file", "check.py"], "No recorded edit changed check.py"),
    ],
)
def test_bad_input(p, arguments, cause):
    p.start()
    p.play({}, until=2)
    p.new_session("s2")
    p.prompt()
    p.prompt()
    p.play({}, until=4)
    p.cli("gc", "--keep", 1)
    assert cause in p.refused(*arguments)
