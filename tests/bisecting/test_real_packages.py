"""One trial of the benchmark of real packages."""

import pytest

pytestmark = pytest.mark.external


def test_we_and_git_find_a_bug_in_a_real_package():
    from benchmarks.real import trial  # It needs git-bayesect, which `make test` does not install.

    result = trial("markdown", 0, "commits")
    assert (result.ours.verdict, result.peer.verdict) == ("right", "right"), str(result)
    assert result.hunks_hold_the_bug, result.result["culprit"]["hunks"]
    assert result.ours.runs == result.result["runs"]
