"""Ten times the usual size."""

import importlib
import random
import time
from statistics import median

from benchmarks.projects import filler, hook_seconds, import_commits, measured_search, project, timed
from benchmarks.simulation import World
from benchmarks.table import table
from culprit_mcp.search.engine import Search
from culprit_mcp.search.evidence import Evidence
from culprit_mcp.search.graph import Graph
from culprit_mcp.search.judges.command import CommandJudge
from culprit_mcp.search.judges.judge import Policy
from culprit_mcp.search.logbook import Logbook
from tests.support.project import BUG, CALC, CHECK, SOURCE


def search_cell(p, *args):
    result, seconds, memory = measured_search(p, *args)
    return f"{seconds:.0f} s, {result['runs']} runs, {memory:.0f} MB"


def many_files():
    with project(100_000) as p:
        yield "100,000 files: the first hook returns after", f"{timed(lambda: p.hook('SessionStart')):.1f} s"
        p.play({3: BUG}, until=6)
        yield (
            "100,000 files: a later scan",
            f"{1000 * median(hook_seconds(p, number)[0] for number in range(9)):.0f} ms",
        )
        yield "100,000 files: a search", search_cell(p, CHECK)


def many_edits():
    with project(200) as p:
        p.event("SessionStart")
        early = median(hook_seconds(p, number)[1] for number in range(20))
        for number in range(20, 1980):
            p.replace(BUG) if number == 1300 else p.write(filler(number % 200), f"EDIT = {number}\n")
            p.event("PostToolUse", tool_name="Bash", tool_input={"command": "./edit"})
        p.cli("record")  # Packs, as the hook would have on the way.
        late = median(hook_seconds(p, number)[1] for number in range(20))
        yield "The hook at edit 20, and at edit 2,000", f"{1000 * early:.0f} ms, {1000 * late:.0f} ms"
        yield "2,000 edits: a search", search_cell(p, CHECK)


def many_commits():
    with project() as p:
        sources = (SOURCE.replace(*BUG) if number >= 6173 else SOURCE for number in range(10_000))
        commits = import_commits(p, [{CALC: f"{source}NOTE = {number}\n"} for number, source in enumerate(sources)])
        yield "10,000 commits: a search", search_cell(p, CHECK, "--good", commits[0])
        loud = f"yes | head -c 1000000000; {CHECK}"
        yield (
            "1 GB of output from each run: a search",
            search_cell(p, loud, "--good", commits[6160], "--bad", commits[6180]),
        )


def choosing():
    """The engine alone, on a flaky check, with a merge of five commits after every ten."""
    parents = [[]] + [[node - 1] for node in range(1, 10_000)]
    for merge in range(15, 10_000, 15):
        parents[merge] = [merge - 6, merge - 1]
        parents[merge - 5] = [merge - 12]
    world, evidence, waits = World(Graph(parents), (6173,), after=0.5, dice=random.Random(1)), Evidence(), []
    engine = Search(world, CommandJudge(evidence, Policy(), world.tree(0), world.tree(9999)), Logbook())
    importlib.import_module("scipy.special")  # A real search loads it during the first checkout.
    resumed = time.perf_counter()
    for batch in engine.run():
        waits.append(time.perf_counter() - resumed)
        for job in batch.jobs:
            evidence.add(job, world.run(job.tree))
        resumed = time.perf_counter()
    yield (
        "10,000 commits: choosing a step, median and worst",
        f"{1000 * median(waits):.0f} ms, {1000 * max(waits):.0f} ms",
    )


def main():
    table(["Measure", "Figure"], (row for part in (choosing, many_commits, many_edits, many_files) for row in part()))
