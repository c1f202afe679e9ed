"""A change to a file that the failure's output names is likelier the culprit, and more so if it wrote that line."""

from collections import defaultdict
from posixpath import basename

from culprit_mcp.histories.alignment import Act
from culprit_mcp.histories.blame import Touch
from culprit_mcp.histories.priors.clue import ClueFacts, Weighing
from culprit_mcp.histories.testfiles import is_test_path
from culprit_mcp.search.space import Part
from shadow.suspects import PLACE

# Each saves two or three halvings if it is right. They are modest, since a traceback names innocent callers too.
_NAMED_FILE = 4
_NAMED_LINE = 6
_LINES_AFTER_A_GAP = 3  # Two blank lines may stand between removed code and the next statement.
_OUTPUTS_READ = 3  # Further runs of the same failure name the same places.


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


def weigh_hunks(facts: ClueFacts, parts: list[Part]) -> list[float]:
    named = _named_lines(facts)
    if not named:
        return [1] * len(parts)
    touches = facts.blamer.blame(facts.today, named).touches
    at_named_lines = [touch for touch in touches if _is_at_one_of(touch, named[touch.path])]
    factors: list[float] = []
    for part in parts:
        hunk = facts.diffs.hunk(part)
        if any(touch.node == part.node and touch.lies_in(hunk) for touch in at_named_lines):
            factors.append(_NAMED_FILE * _NAMED_LINE)
        elif hunk.file.path in named:
            factors.append(_NAMED_FILE)
        else:
            factors.append(1)
    return factors


def _is_at_one_of(touch: Touch, numbers: set[int]) -> bool:
    """A removal lies between two lines, and a compiler may complain of either."""
    if touch.act is Act.REMOVED:
        return any(0 <= number - touch.place.line <= _LINES_AFTER_A_GAP for number in numbers)
    return touch.act is not Act.RESTYLED and touch.place.line + 1 in numbers


def _named_lines(facts: ClueFacts) -> dict[str, set[int]]:
    """The line numbers that the output names in each changed file. Not in tests: a failure always names its own."""
    by_name = defaultdict(list)
    for path in facts.diffs.changed_paths:
        by_name[basename(path)].append(path)
    named = defaultdict(set)
    for run in facts.failures[:_OUTPUTS_READ]:
        for printed, line in PLACE.findall(run.output):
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
