"""A change to lines that the failing run executed is far likelier the culprit than one to lines that it did not.

The trace says how each of today's lines ran, `line_weights` turns that into a weight, and blame says which changes
touched each line. `topic` favours the lines that are about the failing tests. Changes to files that no tracer could see
all get one middling factor, and so the other clues decide among them.
"""

from collections import defaultdict
from posixpath import basename, splitext
from statistics import fmean
from typing import NamedTuple

from culprit_mcp.histories.alignment import Act
from culprit_mcp.histories.blame import Fate, Touch
from culprit_mcp.histories.outline import Statement
from culprit_mcp.histories.priors import files_read
from culprit_mcp.histories.priors.clue import ClueFacts, Weighing
from culprit_mcp.search.space import Part
from culprit_mcp.trees.objects import FileChange

# Measured on 21 commits of five public projects that broke a test, among 60 to 270 each, and 12 seeded bugs. With this
# clue, the culprit's median rank went from 34 to 1, and its median share of the prior from 3% to 24%. The leader's
# share was 45% on average, and it was the culprit in 61%. A bit is one halving of the search, and so about one run.
_ONE_EXECUTED_LINE = 20.0  # Against 1 for a file that cannot be traced. From 8 to 50 it made no difference.
_NO_EXECUTED_LINE = 0.01
_NEVER_LOADED = 0.2  # Jest and linters read every file, so that being read says little.
# A change to n such statements weighs n to this power. Large changes break more, but far from in proportion: 0 and
# 0.25 did equally well, and 0.75 cost a quarter of a bit.
_GROWTH_WITH_STATEMENTS = 0.3
_NEW_LINE = 0.5  # Against one that was written over old code. That saved 0.1 bits.
_IN_A_TEST = 0.5
_BY_ACT = {Act.WROTE: 1.0, Act.REMOVED: 1.0, Act.MOVED: 0.3, Act.RESTYLED: 0.002}
_BY_FATE = {Fate.KEPT: 1.0, Fate.REWRITTEN: 0.3, Fate.GONE: 0.03}
# How often a trace is taken to mislead, as when a linter is what fails. That share is spread as if there were none, so
# a wrong trace costs at most about four runs.
_MISLEADS = 0.05


class _Suspect(NamedTuple):
    """A touch to a statement, with its weight."""

    touch: Touch
    statement: Statement
    weight: float


def weigh(facts: ClueFacts) -> Weighing:
    weighing = Weighing(facts)
    if not facts.executed:
        return weighing
    suspects = _suspects_by_node(facts, facts.blame.touches)
    for node, files in enumerate(facts.changes):
        if any((node, file.path) in facts.blame.followed for file in files):
            # `files_read` will say nothing of this change, since one of its files was read.
            others = [file for file in files if (node, file.path) not in facts.blame.followed]
            untraced = [files_read.weigh_file(facts, file) * _weigh_untraced(facts, file) for file in others]
            weighing.factors[node] = _factor(suspects[node]) + max(untraced, default=0)
        elif read := facts.changes_read[node]:
            weighing.factors[node] = max(_weigh_untraced(facts, file) for file in read)
    # Against the average change that was read, or at least against one that cannot be traced.
    were_read = [factor for factor, read in zip(weighing.factors, facts.changes_read, strict=True) if read]
    average = max(fmean(were_read or [1]), 1)
    weighing.factors = (1 - _MISLEADS) * weighing.factors / average + _MISLEADS
    return weighing


def weigh_hunks(facts: ClueFacts, parts: list[Part]) -> list[float]:
    if not facts.executed:
        return [1] * len(parts)
    nodes = {part.node for part in parts}
    suspects = _suspects_by_node(facts, [touch for touch in facts.blame.touches if touch.node in nodes])
    factors = []
    for part in parts:
        hunk = facts.diffs.hunk(part)
        if (part.node, hunk.file.path) in facts.blame.followed:
            factors.append(_factor([suspect for suspect in suspects[part.node] if suspect.touch.lies_in(hunk)]))
        else:
            factors.append(_weigh_untraced(facts, hunk.file))
    return factors


def _suspects_by_node(facts: ClueFacts, touches: list[Touch]) -> defaultdict[int, list[_Suspect]]:
    in_tests = {path for path in facts.blame.texts if facts.diffs.is_test(path)}
    suspects = defaultdict(list)
    for touch in touches:
        statement, weight = facts.line_weights.of(touch)
        if not statement:
            continue
        weight *= _BY_ACT[touch.act] * _BY_FATE[touch.place.fate]
        if touch.act is Act.WROTE and not touch.removed:
            weight *= _NEW_LINE
        if touch.path in in_tests:
            weight *= _IN_A_TEST
        else:
            weight *= facts.topic.factor(touch, statement)
        suspects[touch.node].append(_Suspect(touch, statement, weight))
    return suspects


def _factor(suspects: list[_Suspect]) -> float:
    """That of the most suspect statement, and more for each further one that is as suspect."""
    weights: defaultdict[Statement, float] = defaultdict(float)
    for _, statement, weight in suspects:
        weights[statement] = max(weights[statement], weight)
    most = max(weights.values(), default=0)
    if not most:
        return _NO_EXECUTED_LINE
    as_many = sum((weight / most) ** 2 for weight in weights.values())
    return _NO_EXECUTED_LINE + _ONE_EXECUTED_LINE * most * float(as_many**_GROWTH_WITH_STATEMENTS)


def _weigh_untraced(facts: ClueFacts, file: FileChange) -> float:
    """A tracer that saw other code of this kind would most likely have seen this file run, too."""
    if splitext(file.path)[1] not in facts.traced_suffixes:
        return 1
    if file.path in facts.executed or file.path not in facts.files_today:  # Blame did not reach it, or it is gone.
        return 1
    if any(basename(file.path) in run.output for run in facts.failures):  # It may have failed to compile.
        return 1
    return _NEVER_LOADED
