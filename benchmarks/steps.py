"""Runs of the check beside `git bisect run`, on histories in which most commits touch what the check never reads."""

import random
from statistics import fmean

from benchmarks.projects import import_commits, measured_search, project
from benchmarks.table import table
from tests.support.project import PYTHON

COMMITS = 100
TRIALS = 20
MODULES = 40
PAGES = 10
TESTS = 10
COMMAND = f"{PYTHON} -S -B -m tests.test_0"


def module(name):
    functions = [f"def f{index}(x):\n    y = x + {index}\n    return y\n\n\n" for index in range(6)]
    return "".join(functions) + f"# {name}\n"


def first_files(imported, count_a_run):
    files = {f"pkg/m{number}.py": module(number) for number in range(MODULES)}
    files |= {f"docs/page{number}.md": "Text\n" for number in range(PAGES)}
    files |= {f"tests/test_{number}.py": "" for number in range(TESTS)}
    # All imports come first, as in a real test, so an early failure does not spare the later modules a read.
    imports = [f"from pkg import m{number}\n" for number in range(imported)]
    asserts = [f"assert m{number}.f0(1) == 1\n" for number in range(imported)]
    files["tests/test_0.py"] = "".join([count_a_run, *imports, *asserts])
    return files


def any_file(dice):
    """A quarter of the commits change docs, a fifth tests, and the rest any of the modules."""
    roll = dice.random()
    if roll < 0.25:
        return f"docs/page{dice.randrange(PAGES)}.md"
    if roll < 0.45:
        return f"tests/test_{dice.randrange(TESTS)}.py"
    return f"pkg/m{dice.randrange(MODULES)}.py"


def history(seed, imported, count_a_run):
    """What each commit writes, and the culprit's number. An odd seed's bug raises an error."""
    dice = random.Random(seed)
    bug = "y = x + zero" if seed % 2 else "y = x + 9"
    files = first_files(imported, count_a_run)
    changes = [dict(files)]
    culprit = dice.randrange(1, COMMITS + 1)
    for number in range(1, COMMITS + 1):
        if number == culprit:
            path = f"pkg/m{dice.randrange(imported)}.py"
            files[path] = files[path].replace("y = x + 0", bug)
        else:
            path = any_file(dice)
            files[path] += f"NOTE_{number} = {number}\n"
        changes.append({path: files[path]})
    return changes, culprit


def trial(seed, imported):
    """Our runs, git's runs, and our steps. The check counts its own runs, so both tools are counted alike."""
    with project() as p:
        changes, culprit = history(seed, imported, p.count)
        commits = import_commits(p, changes)

        result = measured_search(p, COMMAND, "--good", commits[0])[0]
        assert result["culprit"]["commit"] == commits[culprit]
        our_runs = p.runs()

        p.git("bisect", "start", "HEAD", commits[0])
        p.git("bisect", "run", "sh", "-c", COMMAND)
        assert p.git("rev-parse", "refs/bisect/bad") == commits[culprit]
        return our_runs, p.runs() - our_runs, result["steps"]


def row(imported):
    trials = [trial(seed, imported) for seed in range(TRIALS)]
    ours, gits, steps = map(fmean, zip(*trials, strict=True))
    return [f"{imported} of {MODULES}", f"{ours:.1f}", f"{gits:.1f}", f"{ours / gits:.2f}", f"{steps:.1f}"]


def main():
    header = ["Modules that the check imports", "Our runs", "Runs of `git bisect run`", "Ratio", "Our steps alone"]
    table(header, map(row, (4, 10, 40)))
