"""A short run of the benchmark of messy histories."""

import pytest

from benchmarks.messy import trial

pytestmark = pytest.mark.external


@pytest.mark.parametrize("seed", range(1006, 1010))
def test_the_culprit_is_named(seed):
    result = trial(seed)
    assert result.verdict == "right", (result.message, sorted(result.traits))
