"""What the hook keeps of a long output."""

from pathlib import Path

import pytest

from culprit_mcp.checks.runners import read_tests
from culprit_mcp.text import printable
from shadow.shell.digest import KEPT_END, digest

OUTPUTS = Path(__file__).parents[2] / "fixtures/outputs"
NOISE = "a line that some test logged\n" * 1000
NAMES = [
    "pytest",
    "unittest",
    "jest",
    "vitest",
    "mocha/spec",
    "node/tap",
    "node/spec",
    "go/packages",
    "cargo/no-fail-fast",
]


@pytest.mark.parametrize("name", NAMES)
def test_the_failing_tests_are_kept_however_far_from_the_end(name):
    output = printable((OUTPUTS / f"{name}.txt").read_text())
    kept = digest(output + NOISE)
    assert read_tests(kept, []).failed.keys() == read_tests(output, []).failed.keys()
    assert len(kept) < KEPT_END + len(output)


def test_a_list_that_was_cut_is_known_to_be_incomplete():
    output = "".join(f"FAILED tests/test_a.py::test_{number} - assert 0\n" for number in range(2000))
    kept = digest(f"{output}2000 failed in 1.00s\n")
    assert len(kept) < 4 * KEPT_END
    assert read_tests(kept, []).is_complete is False


def test_a_secret_far_from_the_end_is_redacted():
    kept = digest(f"FAILED tests/test_a.py::test_x - ValueError: password='hunter2hunter2'\n{NOISE}")
    assert "test_x" in kept
    assert "hunter2" not in kept
