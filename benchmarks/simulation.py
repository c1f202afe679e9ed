"""Made-up histories for the product's own search code. The calibration and the property tests share them."""

import random
from dataclasses import dataclass, field

import numpy as np

from culprit_mcp.search.engine import Search
from culprit_mcp.search.evidence import Evidence, Run
from culprit_mcp.search.graph import Graph
from culprit_mcp.search.judges.command import CommandJudge
from culprit_mcp.search.judges.judge import Policy
from culprit_mcp.search.logbook import Logbook
from culprit_mcp.search.space import Clues, Part

# A replayed refactor of 130 edits: `.` passes, `t` has a type error and `X` a syntax or import error.
REFACTOR = (
    "..........tttt.........XX.t..........tttttttt.......................tttttt...Xttttttttttttt.tt...tt......X..."
    "XXXXXXXXXXXXXXXX....."
)
KINDS = {"t": "", "X": "SyntaxError"}  # A type checker raises no exception.


@dataclass
class World:
    """A history in which each of `bugs` makes the check fail at rate `after`."""

    graph: Graph
    bugs: tuple[int, ...] = ()
    before: float = 0.0
    after: float = 1.0
    unrelated: float = 0.0  # The rate of a flake that has nothing to do with the bug.
    broken: str = ""  # For edits 1, 2, …: anything but "." is a half-finished state.
    silent: bool = False  # Half-finished states fail just as the bug does.
    conflicts: frozenset[int] = frozenset()  # Edits that cannot be undone today.
    dice: random.Random = field(default_factory=random.Random)

    def identity(self, node):
        return f"{node}|"

    def tree(self, node, without=()):
        undone = {part.node for part in without if self.graph.contains(node, part.node)}
        # The edit that began a broken stretch shares its lines with the one that ended it.
        for start, end in self._stretches():
            if start in undone and end not in undone and end <= node:
                return None
        if undone & self.conflicts - {node}:
            return None
        return f"{node}|{','.join(map(str, sorted(undone)))}"

    def clues(self, failures):
        return Clues(np.ones(self.graph.size), np.zeros(self.graph.size, dtype=bool))

    def likeliest_first(self, hunks, failures):
        return hunks

    def hunks(self, node):
        return [Part(node, 0)]

    def pieces(self, part):
        return []

    def repeated(self, parts):
        return set()

    def may_be_unfinished(self, node):
        return True

    def can_undo(self, node, part):
        return self.tree(node, [part]) is not None

    def reverts_by_lines(self, parts):
        return self.tree(self.graph.today, parts) is not None

    def is_in_a_test(self, part):
        return False

    def rewriters(self, node):
        return [end for start, end in self._stretches() if start == node and end < self.graph.size]

    def rewrites(self, parts):
        return []

    def taken_back(self, node, clues):
        return []

    def possible_mends(self, node, clues):
        return [range(end, end + 1) for end in self.rewriters(node)]

    def adds_tests(self, parts):
        return False

    def run(self, tree, task=""):
        node, undone = self.parse(tree)
        for start, end in self._stretches():
            if start <= node and start not in undone and (node < end or end in undone):
                mark = self.broken[start - 1]
                return self._todays_failure() if self.silent else Run("fail", mark, KINDS[mark])
        if self.dice.random() < self.unrelated:
            return Run("fail", "unrelated", "unrelated")
        rate = self.after if self.has_bug(tree) else self.before
        return self._todays_failure() if self.dice.random() < rate else Run("pass")

    def has_bug(self, tree):
        node, undone = self.parse(tree)
        return any(self.graph.contains(node, bug) and bug not in undone for bug in self.bugs)

    def parse(self, tree):
        node, _, undone = tree.partition("|")
        return int(node), {int(number) for number in undone.split(",") if number}

    def _todays_failure(self):
        return Run("fail", "bug", "exit 1" if self.silent else "bug")

    def _stretches(self):
        marks = f".{self.broken}."
        edges = [index for index in range(1, len(marks)) if (marks[index] == ".") != (marks[index - 1] == ".")]
        return list(zip(edges[::2], edges[1::2], strict=True))


@dataclass
class Outcome:
    findings: object
    runs: int
    steps: int
    rounds: int


def search(world, policy=None, max_runs=400, judge=CommandJudge):
    evidence, logbook = Evidence(), Logbook()
    engine = Search(world, judge(evidence, policy or Policy(), world.tree(0), world.tree(world.graph.today)), logbook)
    runs = rounds = 0
    for batch in engine.run():
        if runs >= max_runs:
            break
        rounds += 1
        for job in batch.jobs:
            evidence.add(job, world.run(job.tree, job.task))
            runs += 1
    return Outcome(engine.findings, runs, len(logbook.steps.keys() - {0, world.graph.today}), rounds)
