"""Follows a change into later trees word by word, where a merge of whole lines gives up."""

from collections import defaultdict
from collections.abc import Mapping
from functools import lru_cache
from itertools import pairwise
from posixpath import splitext

from culprit_mcp.trees.objects import Entry, FileChange, Objects
from culprit_mcp.trees.passages import Fate, Passage, Patch, passages_of
from culprit_mcp.trees.undo import undo
from culprit_mcp.trees.words import Match, Text, find_passage

_LARGEST_FILE = 300_000  # Bytes.
_MAX_FILES, _MAX_OTHER_FILES = 20, 15
_MAX_PASSAGES_FOLLOWED, _MAX_CHANGES_FOLLOWED = 8, 300
_MAX_SEARCHES, _LONGEST_ABSENCE = 40, 12  # For one passage. The second is in changes, as between cutting and pasting.
# Above the first likeness no other file is looked at. Below the second, the passage is taken to be lost.
_SURELY_THERE, _RECOGNISABLE = 0.97, 0.4


class Follower:
    def __init__(self, objects: Objects) -> None:
        self.objects = objects
        self._text = lru_cache(maxsize=16)(self._read_text)
        self._content = lru_cache(maxsize=100)(self._read_content)

    def undone(self, files: list[FileChange], after: str, current: str) -> str | None:
        """The tree `current` without `files`, a change that led to the tree `after`. None if they really overlap."""
        by_lines = undo(self.objects, files, after, current)
        if not by_lines.conflicts:
            return self.objects.overlay(current, by_lines.overlay)
        return self._undone_by_words(files, after, current) if len(files) <= _MAX_FILES else None

    def _undone_by_words(self, files: list[FileChange], after: str, current: str) -> str | None:
        objects = self.objects
        stubborn = [file for file in files if undo(objects, [file], after, current).conflicts]
        rest = undo(objects, [file for file in files if file not in stubborn], after, current)
        if rest.conflicts:
            return None
        current = objects.overlay(current, rest.overlay)
        since = objects.changes(after, current, renames=False)
        # Only the last few are looked at, and code is likeliest to have moved to a file that is new.
        candidates = {file.path: file.new for file in sorted(since, key=lambda file: not file.old) if file.new}
        patches: defaultdict[str, list[Patch]] = defaultdict(list)
        for file in stubborn:
            if (passages := self._passages(file)) is None:
                return None
            for passage in passages:
                found = self._find(passage, file.path, candidates)
                if not found or (undoing := passage.undoing(found[1])) is None:
                    return None
                patches[found[0]] += undoing
        overlay = {}
        for path, own in patches.items():
            if (content := _patched(objects.read(candidates[path].oid), own)) is None:
                return None
            overlay[path] = Entry(candidates[path].mode, objects.write(content))
        return objects.overlay(current, overlay)

    def rewrites(self, files: list[FileChange], later: list[tuple[int, list[FileChange]]]) -> list[list[int]]:
        """For each passage of `files`, the later changes that altered its very words. Moves and formatters do not."""
        passages = [(passage, file.path) for file in files[:_MAX_FILES] for passage in self._passages(file) or []]
        chains = (self._rewrites_of(passage, path, later) for passage, path in passages[:_MAX_PASSAGES_FOLLOWED])
        return [chain for chain in chains if chain]

    def _rewrites_of(self, passage: Passage, path: str, later: list[tuple[int, list[FileChange]]]) -> list[int]:
        changed_since: dict[str, Entry | None] = {}
        fates: tuple[Fate, ...] = tuple("standing" for _ in passage.swaps_of_code)
        rewrites, looks, searches, lost_for = [], 0, 0, 0
        sighting = passage.new.excerpt(passage.whole.new)
        for node, files in later:
            changed = {file.path: file.new for file in files}
            changed_since |= changed
            if not lost_for and path not in changed:
                continue
            if looks == _MAX_CHANGES_FOLLOWED or searches == _MAX_SEARCHES or lost_for == _LONGEST_ABSENCE:
                break
            looks += 1
            if not lost_for and sighting in self._content(changed[path]):  # Far cheaper than finding it anew.
                continue
            searches += 1
            found = self._find(passage, path, changed)
            if not found and not lost_for:  # It may have been copied elsewhere before it was removed here.
                found = self._find(passage, path, changed_since)
            if not found:
                lost_for += 1
                continue
            (path, match), lost_for = found, 0
            sighting = match.excerpt(passage.whole.new)
            if passage.fates(match) != fates:
                fates = passage.fates(match)
                rewrites.append(node)
        return rewrites

    def _find(self, passage: Passage, path: str, candidates: Mapping[str, Entry | None]) -> tuple[str, Match] | None:
        """In its own file, or else in the best of the others of its kind that have changed since."""
        others = [other for other in candidates if other != path and splitext(other)[1] == splitext(path)[1]]
        best = None
        for candidate in [path, *others[-_MAX_OTHER_FILES:]]:
            if not (text := self._text(candidates.get(candidate))):
                continue
            match = find_passage(passage.new, passage.whole.new, text)
            if not best or match.likeness > best[1].likeness:
                best = candidate, match
            if match.likeness >= _SURELY_THERE:
                break
        return best if best and best[1].likeness >= _RECOGNISABLE else None

    def _passages(self, file: FileChange) -> list[Passage] | None:
        old, new = self._text(file.old), self._text(file.new)
        if not (old and new and file.old and file.new) or (file.old_path, file.old.mode) != (file.path, file.new.mode):
            return None
        return passages_of(old, new)

    def _read_text(self, entry: Entry | None) -> Text | None:
        content = self._content(entry)
        return Text(content) if content else None

    def _read_content(self, entry: Entry | None) -> bytes:
        """Empty for what is not a text file of a size that can be followed."""
        content = self.objects.read(entry.oid) if entry and entry.is_file else b""
        return b"" if len(content) > _LARGEST_FILE or b"\0" in content else content


def _patched(content: bytes, patches: list[Patch]) -> bytes | None:
    patches = sorted(patches, key=lambda patch: (patch.start, patch.end))
    if any(first.end > second.start for first, second in pairwise(patches)):
        return None
    for patch in reversed(patches):
        content = content[: patch.start] + patch.content + content[patch.end :]
    return content
