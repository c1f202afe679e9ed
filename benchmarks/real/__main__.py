import argparse
from pathlib import Path

from benchmarks.real import MODES, PACKAGES, SEEDS, measure, print_tables

parser = argparse.ArgumentParser(
    prog="python -m benchmarks.real",
    description="Search for bugs planted in real packages, and print a line for each trial.",
    epilog="Downloads, and the bugs that were found, are kept in .cache/real, or else in $BENCHMARK_CACHE.",
)
parser.add_argument("--packages", nargs="+", choices=PACKAGES, default=list(PACKAGES))
parser.add_argument("--seeds", nargs="+", type=int, default=SEEDS, metavar="SEED")
parser.add_argument("--mode", nargs="+", choices=MODES, default=MODES)
parser.add_argument("--keep", type=Path, metavar="DIR", help="leave each trial's project in this empty folder")
parser.add_argument("--workers", type=int, default=1, metavar="N", help="trials at a time; by default one")
options = parser.parse_args()
if options.workers < 1:
    parser.error("--workers must be at least 1")
if options.keep and options.keep.exists() and (options.keep.is_file() or any(options.keep.iterdir())):
    parser.error(f"{options.keep} is in use; give --keep a new or empty folder")

trials = []
for each in measure(options.packages, options.seeds, options.mode, options.keep, options.workers):
    trials.append(each)
    print(f"- {each}", flush=True)
print()
print_tables(trials)
