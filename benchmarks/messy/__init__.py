"""How often the whole product is right on messy histories of real code, through the real hook and command line."""

import json
import tempfile
from collections import Counter
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from statistics import median

from benchmarks.messy.story import draw
from benchmarks.table import table
from tests.support.project import Project

HISTORIES = 300


class HookedProject(Project):
    """Every event goes through the hook's own process."""

    event = Project.hook


@dataclass(frozen=True)
class Trial:
    seed: int
    traits: frozenset
    verdict: str  # "right", "wrong" or "undecided".
    runs: int
    message: str


def record(p, story):
    """Play the story as an agent would. Returns the number of the culprit's edit."""
    files, culprit = story.start, None
    _change_files(p, {}, files)
    p.git("init", "-qb", "main")
    p.commit("Start")
    p.event("SessionStart")
    for step in story.played:
        changed = [path for path in files | step.files if files.get(path) != step.files.get(path)]

        def write(before=files, after=step.files):
            _change_files(p, before, after)

        if step.by == "check":
            p.agent_runs(story.command)
        elif step.by == "commit" and p.git("status", "--porcelain"):
            p.shell(lambda: p.commit("Work so far"), "git add -A && git commit -m 'Work so far'")
        elif step.by == "stash" and p.git("status", "--porcelain"):
            p.shell_git("stash", "-u")
            p.shell_git("stash", "pop")
        elif step.by == "outside":
            write()
        elif step.by == "formatter":
            p.shell(write, "ruff format .")
        elif len(changed) == 1 and changed[0] in step.files:
            p.call("Edit", {"file_path": str(p.root / changed[0])}, write)
        elif changed:
            p.shell(write, "python /tmp/rework.py")
        files = step.files
        if step.is_the_culprit:
            culprit = p.cli("log")["edits"][-1]["edit"]
    return culprit


def _change_files(p, before, after):
    for path in before.keys() - after.keys():
        (p.root / path).unlink()
    for path, text in after.items():
        if before.get(path) != text:
            p.write(path, text)


def trial(seed):
    story = draw(seed)
    with tempfile.TemporaryDirectory() as base:
        p = HookedProject(base)
        culprit = record(p, story)
        result = json.loads(p.run("culprit-mcp", "bisect", story.command, "--json", timeout=1800).stdout)
    if result.get("culprit"):
        verdict = "right" if result["culprit"]["edit"] == culprit else "wrong"
    else:  # To say that nothing broke is as false as to name the wrong edit.
        verdict = "wrong" if result["status"] == "no_regression" else "undecided"
    message = f"{result['message']} It was edit {culprit}."
    return Trial(seed, frozenset(story.traits), verdict, result.get("runs", 0), message)


def _row(name, trials):
    verdicts = Counter(each.verdict for each in trials)
    counts = (verdicts[verdict] for verdict in ("right", "wrong", "undecided"))
    return [name, len(trials), *counts, f"{median(each.runs for each in trials):g}"]


def main():
    trials = []
    with ProcessPoolExecutor() as pool:
        for each in pool.map(trial, range(HISTORIES)):
            trials.append(each)
            if each.verdict != "right":
                print(f"- Seed {each.seed}, {each.verdict}: {each.message}", flush=True)
    print()
    traits = sorted({trait for each in trials for trait in each.traits})
    rows = [_row(f"With {trait}", [each for each in trials if trait in each.traits]) for trait in traits]
    table(["Histories", "Count", "Right", "Wrong", "Undecided", "Median runs"], [_row("All", trials), *rows])
