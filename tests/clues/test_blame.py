"""Line blame, on real commits."""

import pytest

from culprit_mcp.histories import blame as blame_module
from culprit_mcp.histories.alignment import Act
from culprit_mcp.histories.blame import Fate
from tests.support.project import BUG, CALC, SECOND_BUG, harmless
from tests.support.spaces import space_of_commits


class Blamed:
    """Changes go by their commits' subjects, and lines by a part of today's text."""

    def __init__(self, p, good, paths=(CALC,)):
        with space_of_commits(p.root, good) as space:
            self.blame = space.blamer.blame(space.trees.today, paths)
            self.subjects = [space.history.describe(node).message for node in range(space.graph.size)]
        self.path = paths[0]

    def line(self, text):
        return next(number for number, line in enumerate(self.blame.texts[self.path].split("\n")) if text in line)

    def at(self, text):
        here = [touch for touch in self.blame.touches if (touch.path, touch.place.line) == (self.path, self.line(text))]
        return [(self.subjects[touch.node], touch.act, touch.place.fate) for touch in here]

    def writer(self, text):
        return next((subject for subject, *how in self.at(text) if how == [Act.WROTE, Fate.KEPT]), None)


def test_a_line_keeps_its_earlier_writers_while_others_shift_it(p):
    good = p.create()
    p.commits([SECOND_BUG, ("def total", "import os\n\n\ndef total"), ("min(xs)", "min(values)"), harmless(3)])
    blamed = Blamed(p, good)
    assert blamed.at("min(") == [("Change 2", Act.WROTE, Fate.KEPT), ("Change 0", Act.WROTE, Fate.REWRITTEN)]
    assert (blamed.writer("min("), blamed.writer("import os"), blamed.writer("sum(")) == ("Change 2", "Change 1", None)


@pytest.mark.parametrize(
    ("written", "act"),
    [
        ("return  len( xs )", Act.RESTYLED),
        ("return len(xs)  # How many.", Act.RESTYLED),
        ("return len(\n        xs,\n    )", Act.RESTYLED),
        ("if xs:\n        return len(xs)", Act.MOVED),
    ],
)
def test_a_change_of_looks_does_not_take_the_blame(p, written, act):
    good = p.create()
    p.commits([BUG, (BUG[1], written)])
    assert Blamed(p, good).at("len(") == [("Change 1", act, Fate.KEPT), ("Change 0", Act.WROTE, Fate.KEPT)]


@pytest.mark.parametrize("change", [("', '", "','"), (",)", ")")], ids=["a space in a string", "a tuple's comma"])
def test_what_only_looks_like_a_change_of_looks_is_code(p, change):
    good = p.create({CALC: "SEPARATOR = (', ',)\n"})
    p.commits([change])
    assert Blamed(p, good).writer("SEPARATOR") == "Change 0"


@pytest.mark.parametrize("left", ["", "    # size = 7\n"])
def test_removed_code_has_a_place(p, left):
    good = p.create()
    p.commits([("    size = 7\n", left), ("def total", "import os\n\n\ndef total")])
    blamed = Blamed(p, good)
    (removal,) = [touch for touch in blamed.blame.touches if touch.act is Act.REMOVED]
    assert (blamed.subjects[removal.node], removal.removed) == ("Change 0", "    size = 7")
    assert removal.place.line == blamed.line("def step7") + 1


def test_renames_are_followed_with_or_without_an_edit(p):
    good = p.create()

    def rename_and_edit():
        p.git("mv", "app/moved.py", "app/last.py")
        p.replace(SECOND_BUG, "app/last.py")

    p.commits([BUG, lambda: p.git("mv", CALC, "app/moved.py"), rename_and_edit])
    blamed = Blamed(p, good, ["app/last.py"])
    assert (blamed.writer("len("), blamed.writer("min("), blamed.writer("size = 3")) == ("Change 0", "Change 2", None)


def test_a_line_that_moved_to_another_file_is_followed(p):
    good = p.create()
    line = "    return len(xs) + OFFSET_OF_ALL\n"

    def move():
        p.replace((f"def total(xs):\n{line}", ""))
        p.write("app/sums.py", f"def total(xs):\n{line}")

    p.commits([("    return sum(xs)\n", line), move])
    assert [subject for subject, _, _ in Blamed(p, good, ["app/sums.py", CALC]).at("len(")] == ["Change 1", "Change 0"]


def test_a_merge_is_blamed_only_for_what_neither_side_had(p):
    fork = p.create()
    p.replace(harmless(1))
    good = p.commit("Before the range")
    p.git("checkout", "-qb", "side", fork)
    p.replace(BUG)
    p.commit("Side")
    p.git("merge", "-q", "main", "-m", "Catch up")
    p.git("checkout", "-q", "main")
    p.replace(("def total", "import os\n\n\n\ndef total"))
    p.commit("Main")
    p.git("merge", "-q", "--no-commit", "side")
    p.replace(SECOND_BUG)
    p.commit("Merge")
    blamed = Blamed(p, good)
    writers = [blamed.writer(text) for text in ("len(", "import os", "min(", "size = 1 * 1")]
    assert writers == ["Side", "Main", "Merge", None]


def test_a_long_history_is_followed_only_so_far_and_a_partial_clone_fetches_no_more(p, monkeypatch):
    good = p.create({"other.txt": "first"})
    p.commits([harmless(1), harmless(2), lambda: p.write("other.txt", "second"), BUG, lambda: p.write("other.txt", "")])
    p.git("config", "uploadpack.allowFilter", "true")
    origin, p.root = p.root, p.base / "clone"
    p.git("clone", "-q", "--filter=blob:none", origin.as_uri(), p.root, cwd=origin)
    monkeypatch.setattr(blame_module, "_MAX_REVISIONS", 2)
    unneeded = [p.git("rev-parse", name) for name in (f"{good}:{CALC}", "HEAD~1:other.txt")]
    with space_of_commits(p.root, good) as space:
        assert space.blamer.blame(space.trees.today, [CALC]).followed == {(2, CALC), (4, CALC)}
        answers = space.objects.git("cat-file", "--batch-check", stdin="\n".join(unneeded).encode())
    assert answers.count(b"missing") == 2
