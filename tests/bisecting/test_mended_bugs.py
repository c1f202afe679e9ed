"""A fault that was mended is not the culprit, whatever hides the moment of its mending."""

import pytest

from tests.support.project import BUG, CALC, CHECK, HALF_DONE, SECOND_BUG, SOURCE, undone

# Both bugs then fail in one way, so that no state tells them apart.
ALIKE = {"check.py": "from app.calc import *\nassert (total([1, 2, 3]), largest([1, 2, 3])) == (6, 3)\n"}
WORKAROUND = ("size = 40\n    return size\n", "size = 40\n    return size\ntotal = sum\n")
MENDED_OTHERWISE = ("return len(xs)", "return sum(x for x in xs)")
COMMENTS = [("len(xs)\n", "len(xs)  # noqa\n"), ("min(xs)\n", "min(xs)  # noqa\n")]

HISTORIES = {
    "written again inside a broken stretch": ({2: BUG, 3: HALF_DONE, 4: undone(BUG), 6: BUG, 8: undone(HALF_DONE)}, 6),
    "mended in other words, and written again": (
        {2: BUG, 3: HALF_DONE, 4: MENDED_OTHERWISE, 6: undone(MENDED_OTHERWISE), 8: undone(HALF_DONE)},
        6,
    ),
    "all three inside a broken stretch": ({1: HALF_DONE, 2: BUG, 4: undone(BUG), 6: BUG, 8: undone(HALF_DONE)}, 6),
    "written again while another bug fails alike": (
        {1: BUG, 2: SECOND_BUG, 3: undone(BUG), 5: BUG, 7: undone(SECOND_BUG)},
        5,
    ),
    "a workaround that came and went inside a broken stretch": (
        {2: BUG, 3: HALF_DONE, 4: WORKAROUND, 6: undone(WORKAROUND), 8: undone(HALF_DONE)},
        6,
    ),
    "mended while a hidden bug fails alike": (
        {1: BUG, 2: HALF_DONE, 4: SECOND_BUG, 5: MENDED_OTHERWISE, 7: undone(HALF_DONE)},
        4,
    ),
    "two wrong repairs inside a broken stretch": (
        {2: BUG, 3: HALF_DONE, 4: ("len(xs)", "min(xs)"), 6: ("min(xs)", "xs[0]"), 8: undone(HALF_DONE)},
        2,
    ),
}


@pytest.mark.parametrize("name", HISTORIES)
def test_the_blame_goes_to_the_fault_that_still_stands(p, name):
    special, culprit = HISTORIES[name]
    p.start(ALIKE)
    p.play(special, until=9)
    p.blames(culprit, CHECK, "--deterministic")


def test_one_later_edit_touched_the_lines_of_both_bugs(p):
    p.start(ALIKE)
    p.play({1: BUG, 2: SECOND_BUG, 3: lambda: p.edit(*COMMENTS), 4: undone(BUG)}, until=5)
    result = p.blames(2)
    assert (result["others"], result["proven"]) == ([], True)


def test_a_bug_is_written_again_in_the_file_to_which_its_function_moved(p):
    def move():
        p.write("app/sums.py", "def total(xs):\n    return sum(xs)\n")
        p.write(CALC, p.read(CALC).replace("def total(xs):\n    return sum(xs)\n", "from app.sums import total\n"))

    p.start({CALC: SOURCE} | ALIKE)
    special = {1: BUG, 2: HALF_DONE, 3: undone(BUG), 4: lambda: p.shell(move), 7: undone(HALF_DONE)}
    p.play(special | {5: lambda: p.edit(BUG, path="app/sums.py")}, until=8)
    p.blames(5, CHECK, "--deterministic")


def test_a_file_that_is_measured_but_never_read_is_not_passed_over(p):
    """Undoing edit 1 helps too, and it is the only edit to a file that the check reads."""
    check = "import os\nfrom limits import MOST\nassert os.path.getsize('bundle.js') <= MOST\n"
    p.start({"check.py": check, "limits.py": "MOST = 5000\n", "bundle.js": "x" * 500})
    p.play({1: lambda: p.edit(("5000", "1000"), path="limits.py"), 3: lambda: p.add("bundle.js", "x" * 2000)}, until=3)
    p.blames(3)


def test_a_search_that_stops_before_it_has_ruled_a_mend_out_names_nobody(p):
    p.start(ALIKE)
    p.play(HISTORIES["written again inside a broken stretch"][0], until=9)
    runs = p.blames(6, CHECK, "--deterministic")["runs"]
    stopped = p.cli("bisect", CHECK, "--deterministic", "--no-reuse", "--max-runs", runs - 1, exits=1)
    assert (stopped["status"], [suspect["edit"] for suspect in stopped["suspects"]]) == ("inconclusive", [2, 4, 6])
    assert p.cli("resume")["culprit"]["edit"] == 6
