"""Follows a change through the later ones word by word, to tell which of them rewrote it."""

from functools import lru_cache
from posixpath import splitext
from typing import NamedTuple

from culprit_mcp.trees.objects import Entry, FileChange, Objects, Overlay
from culprit_mcp.trees.passages import Fate, Passage, passages_of
from culprit_mcp.trees.words import RECOGNISABLE, SURELY_THERE, FileWords, PassageMatch, can_be_followed, find_passage

# Comparing words is slow. These limits give up some answers on large changes, to bound the time of a search.
_MAX_FILES = 20  # Of the change.
_MAX_OTHER_FILES = 15  # To which a passage may have moved.
_MAX_PASSAGES_FOLLOWED = 8
_MAX_CHANGES_FOLLOWED = 300  # For one passage, as are the next two.
_MAX_SEARCHES = 40
_LONGEST_ABSENCE = 12  # In changes, as between cutting and pasting.

# Later changes in their order, each with the number of its node.
LaterChanges = list[tuple[int, list[FileChange]]]


class _FoundPassage(NamedTuple):
    """The file in which a passage was found again, and where in it."""

    path: str
    match: PassageMatch


class ChangeFollower:
    """Tells which later changes rewrote a change. It caches the files that it reads."""

    def __init__(self, objects: Objects) -> None:
        self.objects = objects
        # A file's words take many times the memory of its bytes, so fewer of them are kept.
        self._words = lru_cache(maxsize=16)(self._read_words)
        self._content = lru_cache(maxsize=100)(self._read_content)

    def rewrites(self, files: list[FileChange], later: LaterChanges) -> list[list[int]]:
        """For each passage of `files`, the later changes that altered its very words. Moves and formatters do not."""
        followed = []
        for file in files[:_MAX_FILES]:
            if passages := self._passages(file):
                followed += [(passage, file.path) for passage in passages]
        chains = [self._rewrites_of(passage, path, later) for passage, path in followed[:_MAX_PASSAGES_FOLLOWED]]
        return [chain for chain in chains if chain]

    def _rewrites_of(self, passage: Passage, path: str, later: LaterChanges) -> list[int]:
        rewrites = []
        changed_since: dict[str, Entry | None] = {}
        fates: tuple[Fate, ...] = tuple("standing" for _ in passage.swaps_of_code)
        last_seen = passage.new.excerpt(passage.whole.new)
        looks = 0
        searches = 0
        absence = 0  # For how many changes it has been lost.
        for node, files in later:
            changed = {file.path: file.new for file in files}
            changed_since |= changed
            is_lost = absence > 0
            if not is_lost and path not in changed:
                continue
            if looks == _MAX_CHANGES_FOLLOWED or searches == _MAX_SEARCHES or absence == _LONGEST_ABSENCE:
                break
            looks += 1
            if not is_lost and last_seen in self._content(changed[path]):  # Far cheaper than finding it anew.
                continue
            searches += 1
            found = self._find(passage, path, changed)
            if not found and not is_lost:  # It may have been copied elsewhere before it was removed here.
                found = self._find(passage, path, changed_since)
            if not found:
                absence += 1
                continue
            absence = 0
            path = found.path
            last_seen = found.match.excerpt(passage.whole.new)
            new_fates = passage.fates(found.match)
            if new_fates != fates:
                fates = new_fates
                rewrites.append(node)
        return rewrites

    def _find(self, passage: Passage, path: str, candidates: Overlay) -> _FoundPassage | None:
        """Look in the passage's own file, and then in the other candidates with the same extension."""
        others = [other for other in candidates if other != path and splitext(other)[1] == splitext(path)[1]]
        best = None
        for candidate in [path, *others[-_MAX_OTHER_FILES:]]:
            words = self._words(candidates.get(candidate))
            if not words:
                continue
            match = find_passage(passage.new, passage.whole.new, words)
            if not best or match.likeness > best.match.likeness:
                best = _FoundPassage(candidate, match)
            if match.likeness >= SURELY_THERE:
                break
        if best and best.match.likeness >= RECOGNISABLE:
            return best
        return None

    def _passages(self, file: FileChange) -> list[Passage] | None:
        """None if the change cannot be followed by its words."""
        if not file.is_edit_in_place:
            return None
        old = self._words(file.old)
        new = self._words(file.new)
        if not old or not new:
            return None
        return passages_of(old, new)

    def _read_words(self, entry: Entry | None) -> FileWords | None:
        content = self._content(entry)
        return FileWords(content) if content else None

    def _read_content(self, entry: Entry | None) -> bytes:
        """Empty for what is not a text file of a size that can be followed."""
        if not entry or not entry.is_file:
            return b""
        content = self.objects.read(entry.oid)
        if not can_be_followed(content):
            return b""
        return content
