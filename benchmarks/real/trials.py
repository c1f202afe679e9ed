"""One search for one planted bug, by the product and by its peer."""

import json
import re
import tempfile
from dataclasses import dataclass
from pathlib import Path

from benchmarks.real.peers import Answer, git_bayesect, git_bisect
from benchmarks.real.regression import prepare

PEERS = {"commits": ("git bisect run", git_bisect), "flaky": ("git-bayesect", git_bayesect)}
MOST_STEADY_RUNS = 60  # A search for a steady bug that has no culprit by then counts as undecided.


@dataclass(frozen=True)
class Trial:
    """All that was measured."""

    package: str
    seed: int
    mode: str
    bug: str  # In words.
    ours: Answer
    result: dict  # What `bisect --json` printed.
    hunks_hold_the_bug: bool
    cpu_seconds: float
    suite_seconds: float | None  # Not measured for a flaky bug.
    peer: Answer | None

    @property
    def suite_runs(self):
        """The search's time, in runs of the whole suite."""
        return self.ours.seconds / self.suite_seconds

    @property
    def is_counted_alike(self):
        return self.ours.runs == self.result.get("runs")

    def __str__(self):
        runs = f"{self.ours.runs} runs"
        if self.result.get("runs_to_answer") is not None:
            runs += f" ({self.result['runs_to_answer']} to the answer)"
        parts = [self.ours.verdict, runs, f"{self.ours.seconds:.1f} s ({self.cpu_seconds:.1f} s of CPU)"]
        if self.suite_seconds:
            parts.append(f"{self.suite_runs:.1f} suites of {self.suite_seconds:.1f} s")
        if self.ours.verdict == "right" and not self.hunks_hold_the_bug:
            parts.append("the hunks miss the bug")
        if not self.is_counted_alike:
            parts.append(f"it says {self.result.get('runs')} runs")
        sentences = [f"{self.package}, seed {self.seed}, {self.mode}: {', '.join(parts)}."]
        if self.peer:
            name = PEERS[self.mode][0]
            sentences.append(f"{name}: {self.peer.verdict}, {self.peer.runs} runs, {self.peer.seconds:.1f} s.")
        sentences.append(self.bug)
        if self.ours.verdict != "right":
            sentences.append(f"It said: {self.result['message']}")
        return " ".join(sentences)


def trial(name, seed, mode, keep=None):
    """With `keep`, the project stays in a folder under it, beside the result and the log of executions."""
    if keep:
        return _measure(prepare(name, seed, mode, Path(keep, f"{name}-{seed}-{mode}")), seed, mode)
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
        return _measure(prepare(name, seed, mode, folder), seed, mode)


def _measure(regression, seed, mode):
    p = regression.project
    suite_seconds = None if mode == "flaky" else _warm_suite_seconds(p)

    runs_before = p.runs()
    limit = [] if mode == "flaky" else ["--max-runs", str(MOST_STEADY_RUNS)]
    done = p.timed("culprit-mcp", "bisect", *regression.arguments, *limit, "--json")
    (p.base / "result.json").write_text(done.stdout)
    (p.base / "progress.txt").write_text(done.stderr)
    assert done.stdout, f"The search of {p.package.name}, seed {seed}, gave no result:\n{done.stderr}"
    result = json.loads(done.stdout)
    ours = Answer(_verdict(result, regression), p.runs() - runs_before, done.seconds)

    peer = None
    if mode in PEERS:
        regression.be_unlucky(f"luck {p.package.name} {seed}")  # The same draws as we had.
        peer = PEERS[mode][1](regression)
    return Trial(
        package=p.package.name,
        seed=seed,
        mode=mode,
        bug=_describe(regression),
        ours=ours,
        result=result,
        hunks_hold_the_bug=ours.verdict == "right" and _holds(result["culprit"]["hunks"], regression),
        cpu_seconds=done.cpu_seconds,
        suite_seconds=suite_seconds,
        peer=peer,
    )


def _warm_suite_seconds(p):
    if not p.runs():
        p.run_suite()
    done = p.run_suite()
    assert done.code != 0, f"The suite of {p.package.name} passes with the bug."
    return done.seconds


def _verdict(result, regression):
    if result.get("culprit"):
        return "right" if regression.culprit.items() <= result["culprit"].items() else "wrong"
    # To say that nothing broke is as false as to name the wrong change.
    return "wrong" if result["status"] == "no_regression" else "undecided"


def _holds(hunks, regression):
    """Whether one of the hunks covers the planted line, or the gap that a deleted one left."""
    for hunk in hunks:
        if hunk["path"] != regression.path:
            continue
        for start, count in re.findall(r"^@@ \S+ \+(\d+)(?:,(\d+))? @@", hunk["diff"], re.MULTILINE):
            lines = int(count or 1)
            first = int(start) if lines else int(start) + 1  # A diff numbers an empty span by the line before it.
            if first <= regression.line < first + max(lines, 1):
                return True
    return False


def _describe(regression):
    bug = regression.bug
    number = regression.history.number_of(regression.path)
    facts = [
        f"Bug: {bug.mutant.kind} at {regression.path}:{regression.line}",
        f"change {number} of {len(regression.history.order)}",
        f"{bug.failing_tests} failing",
    ]
    if not bug.is_steady:
        facts.append("not a steady regression")
    if regression.rate < 1:
        facts.append(f"in {regression.rate:.0%} of runs")
    return f"{', '.join(facts)}."
