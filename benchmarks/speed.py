"""Time beside a peer's: the hook, a whole search, and four workers."""

import sys
from functools import partial
from statistics import median

from benchmarks.projects import hook_seconds, measured_search, project, timed
from benchmarks.table import table
from shadow import upkeep
from tests.support.project import ASSERTS, BUG, CHECK

INSTANT = "grep -q 'return sum' app/calc.py"


def fresh_index(p):
    variables = f"GIT_INDEX_FILE={p.base}/index"
    p.run("sh", "-c", f"rm -f {p.base}/index; {variables} git add -A && {variables} git write-tree").check_returncode()


def floor(p):
    p.run("git", "status")
    p.run(sys.executable, "-c", "pass")


def hook_rows(files):
    with project(files) as p:
        p.cli("record")
        samples = [
            (hook_seconds(p, number), timed(lambda: fresh_index(p)), timed(lambda: floor(p))) for number in range(15)
        ]
        hook, fresh, least = (1000 * median(column) for column in zip(*samples, strict=True))
        yield (
            f"Hook, {files:,} files",
            f"{hook:.0f} ms",
            "`git add -A`, `write-tree`",
            f"{fresh:.0f} ms",
            f"{fresh / hook:.1f}× faster",
        )
        yield "", "", "`git status`, bare Python", f"{least:.0f} ms", f"{hook / least:.1f}× the floor"
        if files == 10_000:
            p.cli("gc")
            before = upkeep.store_size(p.store())
            for number in range(100):
                hook_seconds(p, number * 97)
            p.cli("gc")
            yield (
                "Store, for a one-line edit",
                f"{(upkeep.store_size(p.store()) - before) / 100 / 1024:.1f} KB",
                "",
                "",
                "",
            )


def search_row():
    with project(10_000) as p:
        p.event("SessionStart")
        p.play({13: BUG})

        def worktree_for_each(steps):
            for _ in range(steps):
                p.git("worktree", "add", "-q", "--detach", p.base / "peer")
                p.run("sh", "-c", INSTANT, cwd=p.base / "peer")
                p.git("worktree", "remove", "--force", p.base / "peer")

        samples = []
        for _ in range(3):
            result, seconds, _ = measured_search(p, INSTANT, "--no-reuse")
            counts = (result["steps"] + 2, result["runs"])
            samples.append((seconds, *(timed(partial(worktree_for_each, count)) for count in counts)))
        ours, *peers = map(median, zip(*samples, strict=True))
        for each, peer in zip(("step and end", "run"), peers, strict=True):
            name = f"`git worktree add` for each {each}"
            yield "Search, 10,000 files", f"{ours:.1f} s", name, f"{peer:.1f} s", f"{peer / ours:.1f}× faster"


def worker_row(name, rate, seeds):
    seconds = {"1": 0, "4": 0}
    for seed in range(seeds):
        with project() as p:
            luck = (
                f"import random\nif random.Random(f'{seed}{{os.getpid()}}').random() > {rate}:\n    raise SystemExit\n"
            )
            p.write("check.py", f"import os, time\ntime.sleep(2)\nimport app.calc\n{luck}{ASSERTS}")
            p.event("SessionStart")
            p.play({(13, 6, 17, 9)[seed]: BUG})
            for workers in seconds:
                seconds[workers] += measured_search(p, CHECK, "--workers", workers, "--no-reuse")[1] / seeds
    yield (
        f"`--workers 4`, {name}",
        f"{seconds['4']:.0f} s",
        "One worker",
        f"{seconds['1']:.0f} s",
        f"{seconds['1'] / seconds['4']:.1f}× faster",
    )


def main():
    parts = [
        hook_rows(10_000),
        hook_rows(50_000),
        search_row(),
        worker_row("steady", 1, 1),
        worker_row("50% flaky", 0.5, 4),
    ]
    table(["Measure", "Ours", "Peer", "Peer's", "Ratio"], (row for part in parts for row in part))
