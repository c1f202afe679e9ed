"""The trials as tables: one for each mode, with a row for each package and one for all."""

from collections import Counter
from statistics import fmean, median

from benchmarks.table import table

# In a shorter suite, the time to start any search outweighs the runs that it makes.
SLOW_SUITE_SECONDS = 3
NOTHING = "–"


def _verdicts(answers):
    counts = Counter(answer.verdict for answer in answers)
    return " / ".join(str(counts[verdict]) for verdict in ("right", "wrong", "undecided"))


def _figure(summarise, values):
    values = list(values)
    if not values or None in values:
        return NOTHING
    return f"{summarise(values):.1f}"


def _runs_to_answer(trials):
    """A search that names nobody has spent all its runs on the attempt."""
    return [each.result.get("runs_to_answer") if each.result.get("culprit") else each.ours.runs for each in trials]


def _against_peer(runs, trials):
    if None in runs:
        return NOTHING
    return f"{sum(runs) / sum(each.peer.runs for each in trials):.2f}×"


def _slow(trials):
    return [each for each in trials if each.suite_seconds >= SLOW_SUITE_SECONDS]


ACCURACY = {
    "Right / wrong / undecided": lambda trials: _verdicts(each.ours for each in trials),
    "Hunks hold the bug": lambda trials: sum(each.hunks_hold_the_bug for each in trials),
}
TIME = {
    "Suite, s": lambda trials: _figure(median, (each.suite_seconds for each in trials)),
    "Search, s": lambda trials: _figure(median, (each.ours.seconds for each in trials)),
    "In suite runs": lambda trials: _figure(median, (each.suite_runs for each in _slow(trials))),
}
RUNS = {
    "Executions": lambda trials: _figure(fmean, (each.ours.runs for each in trials)),
    "To the answer": lambda trials: _figure(fmean, _runs_to_answer(trials)),
}
PEER = {
    "Peer: right / wrong / undecided": lambda trials: _verdicts(each.peer for each in trials),
    "Peer: executions": lambda trials: _figure(fmean, (each.peer.runs for each in trials)),
    "Peer: s": lambda trials: _figure(median, (each.peer.seconds for each in trials)),
    "Executions ÷ peer's": lambda trials: _against_peer([each.ours.runs for each in trials], trials),
    "To the answer ÷ peer's": lambda trials: _against_peer(_runs_to_answer(trials), trials),
}
TABLES = {
    "edits": ("An agent's edits", ACCURACY | TIME | RUNS),
    "commits": ("Commits, beside `git bisect run`", ACCURACY | TIME | RUNS | PEER),
    "flaky": ("Flaky bugs, beside git-bayesect", ACCURACY | {"Search, s": TIME["Search, s"]} | RUNS | PEER),
}


def print_tables(trials):
    print(
        f"Times are medians, and runs are means. Suite runs are given for suites of {SLOW_SUITE_SECONDS} s or more.\n"
    )
    for mode, (title, columns) in TABLES.items():
        of_mode = [each for each in trials if each.mode == mode]
        if not of_mode:
            continue
        groups = {}
        for each in of_mode:
            groups.setdefault(each.package, []).append(each)
        groups["All"] = of_mode
        rows = ([name, *(column(group) for column in columns.values())] for name, group in groups.items())
        table([title, *columns], rows)
