"""A project whose history holds a planted bug, ready for a search."""

import random
import shlex
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from benchmarks.real.bugs import Bug, find_bug
from benchmarks.real.packages import PACKAGES
from benchmarks.real.project import RealProject
from benchmarks.real.replay import Replay

MODES = ("edits", "commits", "flaky")
RATES = (0.2, 0.9)  # A flaky bug's rate is drawn evenly from between these.
DRAWS = 2000  # More runs than any search may make.


@dataclass(frozen=True)
class Regression:
    """The project, and the truth about it."""

    project: RealProject
    history: Replay
    bug: Bug
    arguments: list[str]  # Of `culprit-mcp bisect`.
    culprit: dict[str, int | str]  # What the result's `culprit` must hold: the edit, or the commit.
    path: str
    line: int  # The same after the culprit and today. For a deleted line, it is the line that followed.
    rate: float  # The share of runs in which the bug strikes.

    def be_unlucky(self, seed):
        """Draw the runs, from the next one on, in which a flaky bug strikes."""
        dice = random.Random(seed)
        first = self.project.runs() + 1
        unlucky = [number for number in range(first, first + DRAWS) if dice.random() < self.rate]
        self.project.unlucky_runs.write_text("".join(f"{number}\n" for number in unlucky))


def prepare(name, seed, mode, folder):
    """Replay a package in an empty folder. A flaky regression is a history of edits."""
    package = PACKAGES[name]
    bug = find_bug(package, seed, mode)
    path = bug.mutant.path
    history = bug.history

    Path(folder).mkdir(parents=True, exist_ok=True)
    p = RealProject(folder, package)
    p.become(history.old)
    p.git("init", "-qb", "main")
    start = p.commit(f"Release {package.old}")
    if mode == "commits":
        arguments = [package.command, "--good", start]
        culprit = {"commit": _commit(p, history)[path]}
    else:
        arguments = [package.command + package.agents_suffix]
        culprit = {"edit": _edit(p, history, arguments[0])[path]}

    rate = random.Random(f"rate {name} {seed}").uniform(*RATES) if mode == "flaky" else 1
    regression = Regression(p, history, bug, arguments, culprit, path, bug.line, rate)
    regression.be_unlucky(f"luck {name} {seed}")
    return regression


def _commit(p, history):
    """Returns each file's commit."""
    commits = {}
    for number, path in enumerate(history.order, 1):
        p.become(history.state(number))
        commits[path] = p.commit(f"Update {path}")
    return commits


def _edit(p, history, check):
    """Work as an agent that runs its check before and after. Returns each file's edit."""
    p.event("SessionStart")
    p.agent_runs(check)
    for number, path in enumerate(history.order, 1):
        change = partial(p.become, history.state(number))
        if path in history.new:
            p.call("Edit" if path in history.old else "Write", {"file_path": str(p.root / path)}, change)
        else:
            p.shell(change, shlex.join(["rm", path]))
    # Nobody asks about a flaky bug before it has struck.
    p.unlucky_runs.write_text(f"{p.runs() + 1}\n")
    p.agent_runs(check)
    return {path: edit["edit"] for edit in p.cli("log")["edits"] for path in edit["files"]}
