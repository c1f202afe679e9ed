"""Follows a change into later trees word by word, where a merge of whole lines gives up."""

from collections import defaultdict
from collections.abc import Mapping
from functools import lru_cache
from itertools import pairwise
from posixpath import splitext

from culprit_mcp.histories.objects import Entry, FileChange, Objects
from culprit_mcp.histories.passages import Fate, Passage, Patch, passages_of
from culprit_mcp.histories.undo import undo
from culprit_mcp.histories.words import Match, Text, find_passage

_LARGEST_FILE = 1 << 20
_MAX_FILES, _MAX_OTHER_FILES = 20, 40
_MAX_PASSAGES_FOLLOWED, _MAX_LATER_CHANGES = 8, 300
# Above the first likeness no other file is looked at. Below the second, the passage is taken to be lost.
_SURELY_THERE, _RECOGNISABLE = 0.97, 0.4


class Follower:
    def __init__(self, objects: Objects) -> None:
        self.objects = objects
        self._text = lru_cache(maxsize=64)(self._read)

    def undone(self, files: list[FileChange], after: str, current: str) -> str | None:
        """The tree `current` without `files`, a change that led to the tree `after`. None if they really overlap."""
        objects = self.objects
        if len(files) > _MAX_FILES:
            return None
        stubborn = [file for file in files if undo(objects, [file], after, current).conflicts]
        rest = undo(objects, [file for file in files if file not in stubborn], after, current)
        if rest.conflicts:
            return None
        current = objects.overlay(current, rest.overlay)
        since = objects.changes(after, current, renames=False)
        candidates = {file.path: file.new for file in since if file.new}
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
        candidates: dict[str, Entry] = {}
        fates: tuple[Fate, ...] = tuple("standing" for _ in passage.swaps_of_code)
        rewrites, looks, is_lost = [], 0, False
        sighting = passage.new.excerpt(passage.whole.new)
        for node, files in later:
            for file in files:
                candidates.pop(file.path, None)
                if file.new:
                    candidates[file.path] = file.new
            if not (is_lost or any(file.path == path for file in files)):
                continue
            if not is_lost and sighting in self._content(candidates.get(path)):  # Far cheaper than finding it anew.
                continue
            if (looks := looks + 1) > _MAX_LATER_CHANGES:
                break
            found = self._find(passage, path, candidates)
            is_lost = not found
            if found:
                path, before, fates = found[0], fates, passage.fates(found[1])
                sighting = found[1].excerpt(passage.whole.new)
                if fates != before:
                    rewrites.append(node)
        return rewrites

    def _find(self, passage: Passage, path: str, candidates: Mapping[str, Entry]) -> tuple[str, Match] | None:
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

    def _read(self, entry: Entry | None) -> Text | None:
        content = self._content(entry)
        return None if not content or len(content) > _LARGEST_FILE or b"\0" in content else Text(content)

    def _content(self, entry: Entry | None) -> bytes:
        return self.objects.read(entry.oid) if entry and entry.is_file else b""


def _patched(content: bytes, patches: list[Patch]) -> bytes | None:
    patches = sorted(patches, key=lambda patch: (patch.start, patch.end))
    if any(first.end > second.start for first, second in pairwise(patches)):
        return None
    for patch in reversed(patches):
        content = content[: patch.start] + patch.content + content[patch.end :]
    return content
