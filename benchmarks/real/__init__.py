"""What a search costs on real packages, beside `git bisect run` and git-bayesect.

`replay` turns two releases of one of the `packages` into a history, `bugs` finds one of the `mutants` that its suite
catches, `regression` builds the `project`, and `trials` has the product and its `peers` search it.
"""

from concurrent.futures import ProcessPoolExecutor
from itertools import product, repeat

from benchmarks.real.packages import PACKAGES
from benchmarks.real.regression import MODES
from benchmarks.real.tables import print_tables
from benchmarks.real.trials import trial

SEEDS = (0, 1, 2)


def measure(packages=PACKAGES, seeds=SEEDS, modes=MODES, keep=None, workers=None):
    """Each trial, as soon as it and those before it are done."""
    modes, names, seeds = zip(*product(modes, packages, seeds), strict=True)
    with ProcessPoolExecutor(workers) as pool:
        yield from pool.map(trial, names, seeds, modes, repeat(keep))


def main():
    trials = []
    for each in measure():
        trials.append(each)
        peer_is_right = not each.peer or each.peer.verdict == "right"
        if not (each.hunks_hold_the_bug and each.is_counted_alike and peer_is_right):
            print(f"- {each}", flush=True)
    print()
    print_tables(trials)
