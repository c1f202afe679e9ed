"""Steps beside `git bisect run`, on histories in which most commits touch what the check never reads."""

import random
from statistics import fmean

from benchmarks.projects import import_commits, measured_search, project
from benchmarks.table import table
from tests.support.project import PYTHON

COMMITS, TRIALS, MODULES = 100, 20, 40
COMMAND = f"{PYTHON} -S -B -m tests.test_0"


def module(name, count=6):
    return (
        "".join(f"def f{index}(x):\n    y = x + {index}\n    return y\n\n\n" for index in range(count)) + f"# {name}\n"
    )


def history(dice, imported, raises):
    """A quarter of the commits change docs, a fifth tests, and the rest any of the modules."""
    files = {f"pkg/m{number}.py": module(number) for number in range(MODULES)}
    files |= {f"docs/page{number}.md": "Text\n" for number in range(10)}
    files |= {f"tests/test_{number}.py": "" for number in range(10)}
    # All imports come first, as in a real test, so an early failure does not spare the later modules a read.
    lines = ("from pkg import m{}\n", "assert m{}.f0(1) == 1\n")
    files["tests/test_0.py"] = "".join(line.format(number) for line in lines for number in range(imported))
    changes, culprit = [dict(files)], dice.randrange(1, COMMITS + 1)
    for number in range(1, COMMITS + 1):
        roll = dice.random()
        if number == culprit:
            path = f"pkg/m{dice.randrange(imported)}.py"
            files[path] = files[path].replace("y = x + 0", "y = x + zero" if raises else "y = x + 9")
        else:
            folder = "docs/page{}.md" if roll < 0.25 else "tests/test_{}.py" if roll < 0.45 else "pkg/m{}.py"
            path = folder.format(dice.randrange(10 if roll < 0.45 else MODULES))
            files[path] += f"NOTE_{number} = {number}\n"
        changes.append({path: files[path]})
    return changes, culprit


def trial(seed, imported):
    changes, culprit = history(random.Random(seed), imported, raises=seed % 2)
    with project() as p:
        commits = import_commits(p, changes)
        result = measured_search(p, COMMAND, "--good", commits[0])[0]
        assert result["culprit"]["commit"] == commits[culprit]
        p.git("bisect", "start", "HEAD", commits[0])
        p.git("bisect", "run", "sh", "-c", f"printf . >> {p.counter}; {COMMAND}")
        return result["steps"], p.runs(), result["runs"]


def measure(imported):
    ours, theirs, runs = map(fmean, zip(*(trial(seed, imported) for seed in range(TRIALS)), strict=True))
    return [f"{imported} of {MODULES}", f"{ours:.1f}", f"{theirs:.1f}", f"{ours / theirs:.2f}", f"{runs:.1f}"]


def main():
    header = ["Modules that the check imports", "Steps", "`git bisect run`", "Ratio", "All runs, with ends and proof"]
    table(header, map(measure, (4, 10, 40)))
