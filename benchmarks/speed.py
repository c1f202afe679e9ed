"""Time beside a peer's: the hook, a whole search, and four workers."""

import sys
from statistics import fmean, median

from benchmarks.projects import hook_seconds, measured_search, project, timed
from benchmarks.table import table
from shadow import upkeep
from tests.support.project import ASSERTS, BUG, CHECK, harmless

INSTANT_CHECK = "grep -q 'return sum' app/calc.py"
EDITS = 20
CULPRIT = 13
SAMPLES = 21


def compared(ours, peers):
    if ours <= peers:
        return f"{peers / ours:.2f}× faster"
    return f"{ours / peers:.2f}× as long"


def snapshot_with_git(p):
    """The simplest recorder. It keeps an index of its own, so git reads only the files that changed."""
    script = 'export GIT_INDEX_FILE="$1"; git add -A && git write-tree'
    p.run("sh", "-c", script, "sh", p.base / "index").check_returncode()


def snapshot_with_git_and_python(p):
    """What the simplest recorder would take as a hook that is written in Python."""
    p.run(sys.executable, "-c", "pass")
    snapshot_with_git(p)


def milliseconds(samples):
    return [1000 * median(column) for column in zip(*samples, strict=True)]


def hook_rows():
    with project(10_000) as p:
        p.cli("record")
        snapshot_with_git(p)
        samples = [
            (*hook_seconds(p, number), hook_seconds(p, number, "Bash")[1], timed(snapshot_with_git_and_python, p))
            for number in range(SAMPLES)
        ]
    *ours, peer = milliseconds(samples)
    for name, time in zip(("before a call", "after an edit tool", "after a shell call"), ours, strict=True):
        what = "`git add -A`, `write-tree` and a bare Python"
        yield f"Hook {name}, 10,000 files", f"{time:.0f} ms", what, f"{peer:.0f} ms", compared(time, peer)


def growth_rows():
    with project(1000) as small, project(100_000) as large:
        for p in (small, large):
            p.cli("record")
        samples = [[hook_seconds(p, number)[1] for p in (small, large)] for number in range(SAMPLES)]
    at_1000, at_100_000 = milliseconds(samples)
    name = "Hook after an edit tool, 100,000 files"
    yield name, f"{at_100_000:.0f} ms", "The same at 1,000", f"{at_1000:.0f} ms", compared(at_100_000, at_1000)


def store_rows():
    edits = 100
    with project(10_000) as p:
        p.cli("record")
        p.cli("gc")
        before = upkeep.store_size(p.store())
        for number in range(edits):
            hook_seconds(p, number * 97)  # Spread over all the folders.
        p.cli("gc")
        growth = upkeep.store_size(p.store()) - before
    yield "Store, for a one-line edit", f"{growth / edits / 1024:.1f} KB", "", "", ""


def git_bisect(p, folder):
    p.git("bisect", "start", "HEAD", f"HEAD~{EDITS}", cwd=folder)
    p.git("bisect", "run", "sh", "-c", INSTANT_CHECK, cwd=folder)
    p.git("bisect", "reset", cwd=folder)


def git_bisect_in_a_worktree(p):
    """Like our search, this leaves the user's files alone."""
    folder = p.base / "peer"
    p.git("worktree", "add", "-q", "--detach", folder)
    git_bisect(p, folder)
    p.git("worktree", "remove", "--force", folder)


def search_rows():
    """We search the changes as recorded edits, and git searches the same changes as commits."""
    with project(10_000) as edited, project(10_000) as committed:
        edited.event("SessionStart")
        edited.play({CULPRIT: BUG}, until=EDITS)
        committed.commits([BUG if number == CULPRIT else harmless(number) for number in range(1, EDITS + 1)])
        samples = [
            (
                measured_search(edited, INSTANT_CHECK, "--no-reuse")[1],
                timed(git_bisect, committed, committed.root),
                timed(git_bisect_in_a_worktree, committed),
            )
            for _ in range(3)
        ]
    ours, in_place, apart = map(median, zip(*samples, strict=True))
    for peer, time in (("`git bisect run` in your checkout", in_place), ("`git bisect run` in one worktree", apart)):
        yield "Search, 10,000 files", f"{ours:.1f} s", peer, f"{time:.2f} s", compared(ours, time)


def slow_check(rate, seed):
    """It takes 2 s, and notices the bug at `rate`."""
    return (
        "import os, random, time\n"
        "time.sleep(2)\n"
        "import app.calc\n"
        f"if random.Random(f'{seed}{{os.getpid()}}').random() > {rate}:\n"
        "    raise SystemExit\n"
        f"{ASSERTS}"
    )


def worker_rows(name, rate, culprits):
    seconds = {"1": [], "4": []}
    for seed, culprit in enumerate(culprits):
        with project() as p:
            p.write("check.py", slow_check(rate, seed))
            p.event("SessionStart")
            p.play({culprit: BUG}, until=EDITS)
            for workers, times in seconds.items():
                times.append(measured_search(p, CHECK, "--workers", workers, "--no-reuse")[1])
    four = fmean(seconds["4"])
    one = fmean(seconds["1"])
    yield f"`--workers 4`, {name}", f"{four:.0f} s", "One worker", f"{one:.0f} s", compared(four, one)


def rows():
    yield from hook_rows()
    yield from growth_rows()
    yield from search_rows()
    yield from worker_rows("steady", rate=1, culprits=[CULPRIT])
    yield from worker_rows("50% flaky", rate=0.5, culprits=[CULPRIT, 6, 17, 9])
    yield from store_rows()


def main():
    table(["Measure", "Ours", "Peer", "Peer's", "Ratio"], rows())
