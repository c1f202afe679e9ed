"""Whether a line is about what the failing tests are about.

Much of what a test runs is shared machinery. If `test_fish_completion` fails, a line in `FishComplete` is more suspect
than one in the parser that every test goes through.
"""

import re
from collections import Counter
from functools import cache
from itertools import islice
from posixpath import basename

from culprit_mcp.histories.blame import Touch
from culprit_mcp.histories.outline import Statement
from culprit_mcp.search.evidence import Run

# On 21 real commits, 5 saved a whole bit against 1. More saved a little more there, but not on seeded bugs.
_FOR_EACH_WORD = 5.0
_MOST_WORDS = 2.0
_COMMON = 0.3  # A word that this share of the executed statements have tells nothing.
_FEW = 10  # In a short trace, a word must still be in this many to tell nothing.
_TESTS_READ = 10
_STEM_LETTERS = 6  # "complete" and "completion" are one word.
_WORD = re.compile(r"[A-Z]?[a-z]{3,}|[A-Z]{3,}(?![a-z])")
_FILLER = (
    "test spec should when with without and for the not from does can has self return case src lib none true false"
)


class Topic:
    """The words in the names of the failing tests, each with how much it tells."""

    def __init__(self, failure: Run, executed: list[tuple[str, Statement]]) -> None:
        names = " ".join(islice(failure.failed_tests, _TESTS_READ))
        self._stems = _stems_of(names) - _stems_of(_FILLER)
        self._around = cache(self._stems_around)
        counts = Counter(stem for path, statement in executed for stem in self._found(path, statement, statement.text))
        common = max(_COMMON * len(executed), _FEW)
        self._worth = {stem: max(1 - counts[stem] / common, 0) for stem in self._stems}

    def factor(self, touch: Touch, statement: Statement) -> float:
        found = self._found(touch.path, statement, f"{touch.written} {touch.removed}")
        words = sum(self._worth[stem] for stem in sorted(found))
        return float(_FOR_EACH_WORD ** min(words, _MOST_WORDS))

    def _found(self, path: str, statement: Statement, code: str) -> set[str]:
        if not self._stems:
            return set()
        return (self._stems & _stems_of(code)) | self._around(path, statement.parent)

    def _stems_around(self, path: str, block: Statement | None) -> set[str]:
        """Those of the topic's that are in the names of the file, and of the block and those that hold it."""
        if block is None:
            return self._stems & _stems_of(basename(path))
        return (self._stems & _stems_of(" ".join(block.defines))) | self._around(path, block.parent)


def _stems_of(text: str) -> set[str]:
    return {word.lower().removesuffix("s")[:_STEM_LETTERS] for word in _WORD.findall(text)}
