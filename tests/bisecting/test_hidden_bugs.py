"""Bugs that land while the project is half-finished."""

import pytest

from tests.support.project import BUG, CALC, CHECK, HALF_DONE, SECOND_BUG, SOURCE, harmless, undone

USERS = [f"app/user{number}.py" for number in range(4)]
USER = "from app.old import scale\n" + "\n" * 8 + "def price():\n    base = 2 + 3\n    return scale(base)\n"
FILES = dict.fromkeys(USERS, USER) | {
    "app/old.py": "def scale(x):\n    return 2 * x\n",
    "check.py": "".join(f"import app.user{n}\nassert app.user{n}.price() == 10, 'wrong price'\n" for n in range(4)),
}
RENAME = ("scale", "double")


def renaming(p, third):
    """Edit 1 renames a function, and 2 to 5 each mend one of its users. Edit 3 makes these changes too."""
    p.start(FILES)
    p.edit(RENAME, path="app/old.py")
    for index, path in enumerate(USERS):
        p.edit(RENAME, *(third if index == 1 else []), path=path)


def test_a_bug_on_the_line_next_to_one_that_is_needed(p):
    renaming(p, [("2 + 3", "2 * 3")])
    result = p.blames(3, CHECK, "--revert")
    assert [hunk["diff"] for hunk in result["culprit"]["hunks"]] == [
        "@@ -11,1 +11,1 @@\n-    base = 2 + 3\n+    base = 2 * 3\n"
    ]
    assert (result["others"], result["revert"]["passes"]) == ([], True)
    assert p.read(USERS[1]) == USER.replace(*RENAME)


def test_a_bug_whose_own_line_was_formatted_afterwards(p):
    renaming(p, [("2 + 3", "2*3")])
    p.play({}, until=7)
    p.shell(lambda: p.replace(("2*3", "2 * 3"), USERS[1]), "ruff format")
    result = p.blames(3, CHECK, "--revert")
    assert (result["proven"], result["revert_conflicts"], result["revert"]["passes"]) == (True, False, True)
    assert p.read(USERS[1]) == USER.replace(*RENAME)


def test_a_bug_that_cannot_be_taken_out_of_a_rename_is_not_blamed_on_the_rename(p):
    renaming(p, [("double(base)", "double(-base)")])
    result = p.cli("bisect", CHECK, exits=1)
    assert (result["status"], 3 in [suspect["edit"] for suspect in result["suspects"]]) == ("ambiguous", True)
    assert "undone together: edit 1, edit 2, edit 3, edit 4, edit 5." in result["notes"][0]


def test_two_edits_to_one_line_within_a_broken_stretch_are_undone_together(p):
    p.start()
    p.play({2: HALF_DONE, 4: BUG, 5: ("len(xs)", "len(xs) + 1"), 7: undone(HALF_DONE)}, until=8)
    result = p.blames(4)
    assert ([other["edit"] for other in result["others"]], result["proven"]) == ([5], True)


def test_an_edit_whose_other_hunk_was_rewritten(p):
    p.start()
    special = {2: HALF_DONE, 4: lambda: p.edit(BUG, harmless(20)), 5: ("20 * 1", "1 * 20"), 7: undone(HALF_DONE)}
    p.play(special, until=8)
    assert p.blames(4)["only_hunks_undo"]


@pytest.mark.parametrize("formatted", [False, True])
def test_a_later_edit_that_only_changed_how_it_fails(p, formatted):
    p.start()
    special = {3: BUG, 6: ("return len(xs)", "return len(xs)[0]")}
    p.play(special | ({8: ("len(xs)[0]", "len( xs )[0]")} if formatted else {}), until=9)
    result = p.blames(3)
    assert [other["edit"] for other in result["others"]] == [6]
    if not formatted:
        assert [p.cli("revert", edit)["passes"] for edit in (6, 3)] == [False, True]
        assert p.read(CALC).startswith(SOURCE[:40])


@pytest.mark.parametrize("start", range(5, 8))
def test_the_edit_that_first_used_the_code_is_not_blamed_when_its_state_passes(p, start):
    """Undoing edit 12 helps as much as undoing 13, and both lie just after a broken stretch."""
    source = "def price():\n    return 5\n" + "\n" * 9 + "def shown():\n    return 5\n" + "\n" * 9 + SOURCE
    p.start({CALC: source, "check.py": "from app.calc import shown\nassert shown() == 5\n"})
    use = ("def shown():\n    return 5", "def shown():\n    return price()")
    fault = ("def price():\n    return 5", "def price():\n    return 6")
    p.play({start: HALF_DONE, 11: undone(HALF_DONE), 12: use, 13: fault}, until=20)
    assert p.blames(13)["confidence"] >= 0.99


def test_two_bugs_between_the_two_halves_of_a_file_rename(p):
    """Undoing everything helps too, and its first edit is the innocent rename."""
    p.start({"check.py": "from app.calc import *\nassert (total([1, 2, 3]), largest([1, 2, 3])) == (6, 3)\n"})
    p.shell(lambda: (p.root / CALC).rename(p.root / "app/sums.py"))
    p.edit(BUG, path="app/sums.py")
    p.edit(SECOND_BUG, path="app/sums.py")
    p.edit(("app.calc", "app.sums"), path="check.py")
    assert [other["edit"] for other in p.blames(2, CHECK, "--deterministic")["others"]] == [3]


def test_a_move_is_not_blamed_for_a_bug_that_was_written_in_the_new_place(p):
    """Undoing the move helps too, since it brings the sound copy back."""

    def move():
        p.write("app/sums.py", "def total(xs):\n    return sum(xs)\n")
        p.replace(("def total(xs):\n    return sum(xs)\n", "from app.sums import total\n"))

    p.start()
    special = {2: HALF_DONE, 3: lambda: p.shell(move), 5: lambda: p.edit(BUG, path="app/sums.py")}
    p.play(special | {7: undone(HALF_DONE)}, until=8)
    p.blames(5, CHECK, "--deterministic")
