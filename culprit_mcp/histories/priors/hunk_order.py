"""Orders the hunks of one change by the clues that weigh whole changes."""

from culprit_mcp.histories.priors import executed_lines, files_read, named_in_output
from culprit_mcp.histories.priors.clue import ClueFacts
from culprit_mcp.histories.prose import is_prose
from culprit_mcp.search.space import Part

# Taking a test out silences it without mending anything, so even code that is not known to have run comes first.
_IN_A_TEST = 0.02
_IN_PROSE = 0.005


def likeliest_first(facts: ClueFacts, parts: list[Part]) -> list[Part]:
    """Hunks that weigh the same keep their order."""
    hunks = [facts.diffs.hunk(part) for part in parts]
    by_output = named_in_output.weigh_hunks(facts, parts)
    by_lines = executed_lines.weigh_hunks(facts, parts)
    weights = {}
    for part, hunk, named, executed in zip(parts, hunks, by_output, by_lines, strict=True):
        weights[part] = files_read.weigh_file(facts, hunk.file) * named * executed * _weigh_kind(facts, part)
    return sorted(parts, key=lambda part: -weights[part])


def _weigh_kind(facts: ClueFacts, part: Part) -> float:
    if facts.diffs.is_in_a_test(part):
        return _IN_A_TEST
    if is_prose(facts.diffs.hunk(part).file.path):
        return _IN_PROSE
    return 1
