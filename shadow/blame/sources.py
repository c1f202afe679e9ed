"""Where the lines that an edit added had been before, if it did not write them."""

from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

from shadow.blame.matching import Matcher, Run
from shadow.blame.patches import FilePatch, Hunk, Patches, Stretch, roughly
from shadow.git import objects_named
from shadow.timeline import Snapshot

# An agent moves code in two edits: it cuts and then pastes, or copies and then cuts. So many edits may lie between.
MOVE_WINDOW = 8
_RESTORED_FROM = 200  # How many of a file's earlier edits may have removed what git brings back.
# Characters of code. Less than this is alike by chance, as `return None` is.
_MOVED_IN_ONE_EDIT = 16
_MOVED_IN_TWO_EDITS = 22


class Source(NamedTuple):
    """A line as it was just before an edit."""

    before: int  # That edit's number.
    path: str
    line: int  # From 0.


class _Candidate(NamedTuple):
    """Removed code, and what a run must be like to count as having come from it."""

    before: int
    stretch: Stretch
    accepts: Callable[[Run], bool]


class SourceFinder:
    """For the edit at `index` of `edits`, which are oldest first."""

    def __init__(self, patches: Patches, edits: Sequence[Snapshot], index: int) -> None:
        self._patches = patches
        self._edits = edits
        self._index = index
        self._edit = edits[index]
        self._matchers: dict[Stretch, Matcher] = {}

    def sources(self, file: FilePatch, hunk: Hunk, wanted: set[int]) -> dict[int, list[Source]]:
        """For those of the hunk's added lines that are not new. It stops looking once it has all that are `wanted`."""
        found: dict[int, list[Source]] = {}
        for candidates in self._candidates(file, hunk):
            if candidates:
                self._match(hunk.new, candidates, found)
            if wanted <= found.keys():
                break
        return found

    def _match(self, new: Stretch, candidates: list[_Candidate], found: dict[int, list[Source]]) -> None:
        for candidate in candidates:
            if candidate.stretch not in self._matchers:
                self._matchers[candidate.stretch] = Matcher(candidate.stretch)
        line = 0
        while line < len(new.lines):
            runs = [
                (run, candidate)
                for candidate in candidates
                if line not in found and (run := self._matchers[candidate.stretch].longest_run(new, line))
            ]
            accepted = [(run, candidate) for run, candidate in runs if candidate.accepts(run)]
            if not accepted:
                # What was turned down for the code above it must not be taken up again without that.
                line = max((run.end for run, _ in runs if run.has_context), default=line + 1)
                continue
            run, (before, old, _) = max(accepted, key=lambda item: item[0].size)
            for place, old_places in self._matchers[old].take(run, new).items():
                found.setdefault(place, [Source(before, old.path, old.start + own) for own in old_places])
            line = run.end

    def _candidates(self, file: FilePatch, hunk: Hunk) -> Iterator[list[_Candidate]]:
        """In rounds, the likeliest first."""
        edit, new = self._edit, hunk.new
        if edit.by_git:
            yield from self._removed_earlier(file, new)
        if _may_be_laid_out_anew(hunk):
            yield [_Candidate(edit.number, hunk.old, lambda run: True)]

        def has_moved(run: Run) -> bool:
            is_at_the_top_level = not new.lines[run.groups[0].new.start][:1].isspace() and run.size > 3
            return run.size >= _MOVED_IN_ONE_EDIT or is_at_the_top_level

        elsewhere = [old for old in self._removed_by(edit, new) if old is not hunk.old]
        yield [_Candidate(edit.number, old, has_moved) for old in elsewhere]
        if len(new.rough_lines) > 1 and edit.tool != "revert":
            yield self._cut_just_before(new)
            yield self._cut_just_after(new)

    def _removed_earlier(self, file: FilePatch, new: Stretch) -> Iterator[list[_Candidate]]:
        """What git itself took away comes first, as a stash does."""
        paths = {file.path, file.old_path}
        earlier = [edit for edit in self._edits[: self._index] if not paths.isdisjoint(edit.files)][-_RESTORED_FROM:]
        self._patches.add(earlier)
        for edit in sorted(earlier, key=lambda edit: (edit.by_git, edit.number), reverse=True):

            def is_restored(run: Run, by_git: bool = edit.by_git) -> bool:
                return by_git or run.has_context or run.size >= _MOVED_IN_ONE_EDIT

            olds = [hunk.old for own in self._patches.of(edit) if own.old_path in paths for hunk in own.hunks]
            alike = [old for old in olds if old.rough_lines & new.rough_lines or (edit.by_git and not new.rough_lines)]
            yield [_Candidate(edit.number, old, is_restored) for old in alike]

    def _cut_just_before(self, new: Stretch) -> list[_Candidate]:
        """Code that is back where it was has been written again, and not moved."""
        earlier = self._edits[max(self._index - MOVE_WINDOW, 0) : self._index]
        return [
            _Candidate(edit.number, old, lambda run: _is_a_block(run) and not run.has_context)
            for edit in reversed(earlier)
            for old in self._removed_by(edit, new)
        ]

    def _cut_just_after(self, new: Stretch) -> list[_Candidate]:
        """The original was still there when this edit copied it."""
        cut: dict[str, set[bytes]] = {}
        for edit in self._edits[self._index + 1 : self._index + 1 + MOVE_WINDOW]:
            for old in self._removed_by(edit, new):
                if len(old.rough_lines & new.rough_lines) > 1:
                    cut.setdefault(old.path, set()).update(old.rough_lines)
        candidates = []
        for path, rough_lines in cut.items():
            names = [] if "\n" in path else [f"{self._edit.before}:{path}"]
            for _, content in objects_named(self._patches.git, names):
                whole = Stretch(path, 0)
                whole.lines = content.split(b"\n")
                rough = map(roughly, whole.lines)
                whole.changed = {line for line, text in enumerate(rough) if not text or text in rough_lines}
                candidates.append(_Candidate(self._edit.number, whole, _is_a_block))
        return candidates

    def _removed_by(self, edit: Snapshot, new: Stretch) -> list[Stretch]:
        """The stretches that have a line in common with `new`."""
        if self._patches.removed_by(edit).isdisjoint(new.rough_lines):
            return []
        olds = (hunk.old for file in self._patches.of(edit) for hunk in file.hunks)
        return [old for old in olds if not old.rough_lines.isdisjoint(new.rough_lines)]


def _is_a_block(run: Run) -> bool:
    return run.lines > 1 and run.size >= _MOVED_IN_TWO_EDITS


def _may_be_laid_out_anew(hunk: Hunk) -> bool:
    """A quick look, since most edits simply write something else."""
    old, new = hunk.old, hunk.new
    if len(old.changed) != 1 or len(new.changed) != 1:
        # Lines that are joined or split still hold each other.
        old_text, new_text = (
            b"".join(roughly(side.lines[line]) for line in sorted(side.changed)) for side in (old, new)
        )
        return bool(old.changed) and (
            not (old_text and new_text)
            or any(line in old_text for line in new.rough_lines)
            or any(line in new_text for line in old.rough_lines)
        )
    return old.rough_lines == new.rough_lines
