"""A short run of the benchmark of messy histories."""

import pytest

from benchmarks.messy import record, trial
from benchmarks.messy.story import draw

pytestmark = pytest.mark.external


@pytest.mark.parametrize("seed", range(1006, 1010))
def test_the_culprit_is_named(seed):
    result = trial(seed)
    assert result.verdict == "right", (result.message, sorted(result.traits))


def test_a_bug_in_moved_code_stays_a_suspect_although_undoing_the_move_helps(p):
    """In this story a later bug keeps today's run from the first one's line, so the clues point away from it."""
    story = draw(2)
    assert {"a move", "two bugs"} <= story.traits
    culprit = record(p, story)
    result = p.cli("bisect", story.command, exits=1)
    assert culprit in [suspect["edit"] for suspect in result["suspects"]]
