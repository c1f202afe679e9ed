"""Tells tests from the code that they test."""

import re
from collections.abc import Iterable

from culprit_mcp.trees.hunks import Hunk

_TEST_PATH = re.compile(
    r"(?:^|/)(?:tests?|specs?|__tests__|__snapshots__|testdata|e2e)/"
    r"|(?:^|/)(?:tests?|conftest|test[_-][^/]*|[^/]*[_.-](?:test|spec)s?|[^/]*[a-z0-9]Tests?)\.\w+$"
)
_NAME_OF_A_CHECK = re.compile(r"(?i)test|spec|check|repro|verify|smoke|eval|grade|task")
_SKIPS_A_TEST = re.compile(r"(?i)(?:@[\w.]*|#\[|(?:self|pytest|t)\.)(?:skip|xfail|expectedFailure|ignore|disabled)")
# Blank lines, comments, imports, empty bodies and closing brackets. In Rust, what follows `///` may be a test.
_CHECKS_NOTHING = re.compile(
    r"\s*(?:$|#|//(?![/!])|/?\*|import\b|from \S+ import\b|pass\s*$|\.\.\.\s*$|[\])}]+[;,]?\s*$)"
)


def is_test_path(path: str) -> bool:
    return bool(_TEST_PATH.search(path))


def is_named_like_a_check(path: str) -> bool:
    """Tells `python check.py` from `python app.py`, where the script is the code under test."""
    return bool(_NAME_OF_A_CHECK.search(path.rpartition("/")[2]))


def is_a_skip(line: str) -> bool:
    return bool(_SKIPS_A_TEST.match(line.strip()))


def only_add_tests(hunks: Iterable[Hunk]) -> bool:
    """Whether these hunks of test files bring new checks, rather than alter what an old one expects."""
    added = 0
    removed = 0
    for hunk in hunks:
        old = _lines_of_substance(hunk.lines("-"))
        new = _lines_of_substance(hunk.lines("+"))
        # To remove a skip is to add a test.
        lifted_skips = {line.strip() for line in hunk.lines("-") if is_a_skip(line)} - new
        added += len(new - old) + len(lifted_skips)
        removed += len(old - new - lifted_skips)
    return added > removed


def _lines_of_substance(lines: list[str]) -> set[str]:
    return {line.strip() for line in lines if not _CHECKS_NOTHING.match(line)}
