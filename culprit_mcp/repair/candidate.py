"""A repaired tree, as it is judged: with the tests put back as they were at the search."""

import re
from collections.abc import Collection
from dataclasses import dataclass
from posixpath import basename

from culprit_mcp.histories.history import tree_before
from culprit_mcp.histories.objects import Entry, is_within
from culprit_mcp.histories.space import GitSpace

# These can switch a test off as surely as deleting it.
_RUNNER_SETTINGS = re.compile(
    r"(?:pytest|tox)\.(?:ini|toml)|pyproject\.toml|setup\.cfg|package\.json|Makefile|(?:jest|vitest)\.config\.\w+|\.mocharc.*"
)
_ASSERTION = re.compile(rb"(?im)^(?![ \t]*(?:#|//)).*(?:assert|expect\(|\bt\.(?:Error|Fatal))(?!\(?\s*True\b)")


@dataclass(frozen=True)
class Candidate:
    tree: str  # To be run.
    files: list[str]  # Changed since the search.
    tests: list[str]  # Of those, the ones that were put back.
    outside: list[str]  # And the others that are not among the responsible files.
    restored: dict[str, Entry | None]


def examine(
    space: GitSpace, repaired: str, responsible: Collection[str], disregarded: Collection[str] = ()
) -> Candidate:
    def is_test(path: str) -> bool:
        guarded = space.is_test(path) or path in space.shape.named or _RUNNER_SETTINGS.fullmatch(basename(path))
        return is_within(path, set(space.shape.pinned_roots)) or bool(guarded and path not in responsible)

    changes = space.objects.changes(space.today, repaired, renames=False)
    changes = [file for file in changes if file.old or file.path not in disregarded]
    restored = {file.path: file.old for file in changes if is_test(file.path)}
    files = [file.path for file in changes]
    outside = [path for path in files if path not in restored and path not in responsible]
    return Candidate(space.shaped(space.objects.overlay(repaired, restored)), files, list(restored), outside, restored)


def weakened_tests(space: GitSpace, repaired: str, culprit: int, responsible: Collection[str]) -> list[str]:
    """When the culprit edited a test, the repair may too, but it must assert as much as the test did before."""
    tests = [path for path in responsible if space.is_test(path) or path in space.shape.named]

    before = tree_before(space.objects, space.nodes[culprit])

    def assertions(tree: str, path: str) -> int:
        entry = space.objects.entries(tree, [path]).get(path)
        return len(_ASSERTION.findall(space.objects.read(entry.oid))) if entry else 0

    return [path for path in tests if assertions(repaired, path) < assertions(before, path)]
