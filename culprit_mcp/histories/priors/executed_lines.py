"""A change to lines that the failing run executed is far likelier the culprit than one to lines that it did not.

The trace says how each of today's lines ran, `line_weights` turns that into a weight, and blame says which changes
touched each line. A file that no tracer could see keeps the factor of 1, and so the other clues decide.
"""

from collections import defaultdict
from collections.abc import Callable, Iterable
from posixpath import splitext

from culprit_mcp.histories.alignment import Act
from culprit_mcp.histories.blame import Fate, Touch
from culprit_mcp.histories.priors import files_read
from culprit_mcp.histories.priors.clue import ClueFacts, Weighing
from culprit_mcp.histories.priors.line_weights import LineWeights
from culprit_mcp.search.space import Part
from culprit_mcp.trees.hunks import Hunk
from culprit_mcp.trees.objects import FileChange

_ONE_EXECUTED_LINE = 20.0
_NO_EXECUTED_LINE = 0.03
_GROWTH_WITH_LINES = 0.5
_NEVER_LOADED = 0.2
_IN_A_TEST = 0.3
_BY_ACT = {Act.WROTE: 1.0, Act.REMOVED: 1.0, Act.MOVED: 0.15, Act.RESTYLED: 0.002}
_BY_FATE = {Fate.KEPT: 1.0, Fate.REWRITTEN: 0.3, Fate.GONE: 0.03}


def weigh(facts: ClueFacts) -> Weighing:
    weighing = Weighing(facts)
    if not facts.executed:
        return weighing
    touches = _weighed_touches(facts, lambda touch: True)
    for node, files in enumerate(facts.changes):
        if any((node, file.path) in facts.blame.followed for file in files):
            # `files_read` will say nothing of this change, since one of its files was read.
            others = [file for file in files if (node, file.path) not in facts.blame.followed]
            untraced = [files_read.weigh_file(facts, file) * _weigh_untraced(facts, file) for file in others]
            weighing.factors[node] = _factor(touches[node].values()) + max(untraced, default=0)
        elif read := facts.changes_read[node]:
            weighing.factors[node] = max(_weigh_untraced(facts, file) for file in read)
    return weighing


def weigh_hunks(facts: ClueFacts, parts: list[Part]) -> list[float]:
    if not facts.executed:
        return [1] * len(parts)
    nodes = {part.node for part in parts}
    touches = _weighed_touches(facts, lambda touch: touch.node in nodes)
    by_file = defaultdict(list)
    for node in nodes:
        for touch, weight in touches[node].items():
            by_file[node, touch.path_then].append((touch, weight))
    factors = []
    for part in parts:
        hunk = facts.diffs.hunk(part)
        file = (part.node, hunk.file.path)
        if file in facts.blame.followed:
            factors.append(_factor(weight for touch, weight in by_file[file] if _holds(hunk, touch)))
        else:
            factors.append(_weigh_untraced(facts, hunk.file))
    return factors


def _weighed_touches(facts: ClueFacts, is_wanted: Callable[[Touch], bool]) -> defaultdict[int, dict[Touch, float]]:
    """By node."""
    in_tests = {path for path in facts.blame.texts if facts.diffs.is_test(path)}
    touches: defaultdict[int, dict[Touch, float]] = defaultdict(dict)
    for touch in filter(is_wanted, facts.blame.touches):
        weight = _weigh_place(facts.line_weights, touch) * _BY_ACT[touch.act] * _BY_FATE[touch.place.fate]
        touches[touch.node][touch] = weight * _IN_A_TEST if touch.path in in_tests else weight
    return touches


def _weigh_place(lines: LineWeights, touch: Touch) -> float:
    path, line = touch.path, touch.place.line
    if touch.act is Act.REMOVED or touch.place.fate is Fate.GONE:
        weight = lines.of_gap(path, line)
    else:
        weight = lines.of_line(path, line)
    if touch.removed and touch.act in (Act.WROTE, Act.REMOVED):
        weight = max(weight, lines.of_lost_names(path, line, touch.removed))
    return weight


def _factor(weights: Iterable[float]) -> float:
    """That of the most suspect line, and more for each further one that is as suspect."""
    positive = [weight for weight in weights if weight]
    if not positive:
        return _NO_EXECUTED_LINE
    most = max(positive)
    as_many_lines = sum((weight / most) ** 2 for weight in positive)
    return _NO_EXECUTED_LINE + _ONE_EXECUTED_LINE * most * float(as_many_lines**_GROWTH_WITH_LINES)


def _weigh_untraced(facts: ClueFacts, file: FileChange) -> float:
    """A tracer that saw other code of this kind would most likely have seen this file run, too."""
    is_of_a_traced_kind = splitext(file.path)[1] in facts.traced_suffixes
    if is_of_a_traced_kind and file.path in facts.files_today and file.path not in facts.executed:
        return _NEVER_LOADED
    return 1


def _holds(hunk: Hunk, touch: Touch) -> bool:
    if not hunk.spans:
        return True
    lines = hunk.spans.new
    return touch.line_then in lines or (touch.act is Act.REMOVED and touch.line_then == lines.start)
