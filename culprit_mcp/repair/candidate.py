"""A repaired tree, as it is judged: with the tests put back as they were at the search."""

import re
from collections.abc import Collection
from dataclasses import dataclass
from posixpath import basename

from culprit_mcp.histories.history import tree_before
from culprit_mcp.histories.space import GitSpace
from culprit_mcp.histories.testfiles import is_a_skip
from culprit_mcp.search.space import Part
from culprit_mcp.trees.hunks import hunks_of, pieces_of, reversal
from culprit_mcp.trees.objects import Entry, is_within

# These can switch a test off as surely as deleting it.
_RUNNER_SETTINGS = re.compile(
    r"(?:pytest|tox)\.(?:ini|toml)|pyproject\.toml|setup\.cfg|package\.json|Makefile|(?:jest|vitest)\.config\.\w+|\.mocharc.*"
)
_ASSERTION = re.compile(rb"(?im)^(?![ \t]*(?:#|//)).*(?:assert|expect\(|\bt\.(?:Error|Fatal))(?!\(?\s*True\b)")
_PROSE = re.compile(r"\s*(?://(?!.*assert)|$)")


@dataclass(frozen=True)
class Candidate:
    """A repair, ready to be run."""

    tree: str  # To be run.
    files: list[str]  # Changed since the search.
    tests: list[str]  # Of those, the ones that were put back.
    outside: list[str]  # And the others that are not among the responsible files.
    restored: dict[str, Entry | None]  # The test files as they were.


def examine(space: GitSpace, repaired: str, parts: Collection[Part], disregarded: Collection[str] = ()) -> Candidate:
    """`parts` are the responsible hunks. A new file among `disregarded` was there before, and is no part of it."""
    responsible = responsible_files(space, parts)

    def is_test(path: str) -> bool:
        if is_within(path, space.shape.pinned_roots):
            return True
        if path in responsible:
            return False
        return (
            space.diffs.is_test(path) or path in space.shape.named or bool(_RUNNER_SETTINGS.fullmatch(basename(path)))
        )

    changes = space.objects.changes(space.trees.today, repaired, renames=False)
    changes = [file for file in changes if file.old or file.path not in disregarded]
    restored = {file.path: file.old for file in changes if is_test(file.path)}
    files = [file.path for file in changes]
    outside = [path for path in files if path not in restored and path not in responsible]
    broken_tests = {space.diffs.hunk(part).file.path for part in parts if space.is_in_a_test(part)}
    inline = _without_changes_to_inline_tests(space, repaired, {*files} - {*restored} - broken_tests)
    tree = space.trees.shaped(space.objects.overlay(repaired, restored | inline))
    return Candidate(tree, files, [*restored, *inline], outside, restored)


def responsible_files(space: GitSpace, parts: Collection[Part]) -> list[str]:
    files = [space.diffs.hunk(part).file for part in parts]
    return sorted({path for file in files for path in (file.old_path, file.path)})


def _without_changes_to_inline_tests(space: GitSpace, repaired: str, paths: set[str]) -> dict[str, Entry | None]:
    """Source files with their own tests as they were. New tests and the prose of doc comments stay."""
    hunks = [hunk for hunk in hunks_of(space.objects, space.trees.today, repaired) if hunk.file.path in paths]
    pieces = [piece for hunk in hunks for piece in pieces_of(hunk) or [hunk] if space.diffs.is_in_an_inline_test(piece)]
    altering = [
        piece
        for piece in pieces
        if not all(map(_PROSE.match, piece.lines("-"))) or any(map(is_a_skip, piece.lines("+")))
    ]
    return {file.path: file.old for file in reversal(space.objects, altering)}


def weakened_tests(space: GitSpace, repaired: str, culprit: int, responsible: Collection[str]) -> list[str]:
    """When the culprit edited a test, the repair may too, but it must assert as much as the test did before."""
    tests = [path for path in responsible if space.diffs.is_test(path) or path in space.shape.named]
    before = tree_before(space.objects, space.nodes[culprit])

    def assertions(tree: str, path: str) -> int:
        entry = space.objects.entries(tree, [path]).get(path)
        return len(_ASSERTION.findall(space.objects.read(entry.oid))) if entry else 0

    return [path for path in tests if assertions(repaired, path) < assertions(before, path)]
