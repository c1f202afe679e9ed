"""A change to a file that the failure's output names is likelier the culprit, and more so if it wrote that line."""

import re
from collections import defaultdict
from posixpath import basename

from culprit_mcp.histories.priors.clue import ClueFacts, Weighing
from culprit_mcp.histories.testfiles import is_test_path
from culprit_mcp.trees.hunks import Hunk

# Each saves two or three halvings if it is right. They are modest, since a traceback names innocent callers too.
_NAMED_FILE = 4
_NAMED_LINE = 6
_OUTPUTS_READ = 3  # Further runs of the same failure name the same places.
# Such as `calc.py:12`, `calc.py", line 12` and `calc.ts(12`.
_PLACE = re.compile(r'([^\s"\'():]+\.\w+)(?:", line |:|\()(\d+)')


def weigh(facts: ClueFacts) -> Weighing:
    weighing = Weighing(facts)
    named = _named_lines(facts)
    if not named:
        return weighing
    for node, files in enumerate(facts.changes):
        changes_code_that_ran = any(not is_test_path(file.path) for file in facts.changes_read[node])
        if changes_code_that_ran and any(file.path in named for file in files):
            weighing.factors[node] = _NAMED_FILE
    writers = facts.overlaps.writers_of(set(named), _texts_of(facts, named))
    weighing.factors[writers] *= _NAMED_LINE
    return weighing


def weigh_hunks(facts: ClueFacts, hunks: list[Hunk]) -> list[float]:
    named = _named_lines(facts)
    texts = {text.decode(errors="replace") for text in _texts_of(facts, named) if text}
    factors: list[float] = []
    for hunk in hunks:
        if hunk.file.path not in named:
            factors.append(1)
        elif any(line.strip() in texts for line in hunk.lines("+")):
            factors.append(_NAMED_FILE * _NAMED_LINE)
        else:
            factors.append(_NAMED_FILE)
    return factors


def _named_lines(facts: ClueFacts) -> dict[str, set[int]]:
    """The line numbers that the output names in each changed file. Not in tests: a failure always names its own."""
    by_name = defaultdict(list)
    for path in facts.diffs.changed_paths:
        by_name[basename(path)].append(path)
    named = defaultdict(set)
    for run in facts.failures[:_OUTPUTS_READ]:
        for printed, line in _PLACE.findall(run.output):
            for path in by_name.get(basename(printed), []):
                if _may_be_one_file(printed, path) and not facts.diffs.is_test(path):
                    named[path].add(int(line))
    return dict(named)


def _may_be_one_file(printed: str, path: str) -> bool:
    """A printed path may be absolute, or relative to a folder within the project."""
    return f"/{printed}".endswith(f"/{path}") or f"/{path}".endswith(f"/{printed}")


def _texts_of(facts: ClueFacts, named: dict[str, set[int]]) -> set[bytes]:
    """What those lines say today."""
    texts = set()
    for path, numbers in named.items():
        entry = facts.files_today.get(path)
        if entry and entry.is_file:
            lines = facts.objects.read(entry.oid).split(b"\n")
            texts |= {lines[number - 1].strip() for number in numbers if 0 < number <= len(lines)}
    return texts
