"""Takes a change out of a later tree: by git's merge of lines where that does all of it, and else more finely."""

from collections import defaultdict
from dataclasses import replace
from functools import cache, cached_property, lru_cache, partial
from posixpath import dirname, splitext

from culprit_mcp.trees.fine.leftovers import lines_not_removed, moved_to, still_in_the_file
from culprit_mcp.trees.fine.placing import Destination, Placer
from culprit_mcp.trees.fine.soundness import is_broken_by_the_merge
from culprit_mcp.trees.fine.units import Splice, spliced
from culprit_mcp.trees.objects import Entry, FileChange, Objects
from culprit_mcp.trees.undo import Conflict, Undone, undo
from culprit_mcp.trees.words import FileWords, can_be_followed

# Comparing words is slow. These limits give up some answers on large changes, to bound the time.
_MAX_FILES = 40  # That need the finer merge.
_MAX_FILES_READ = 200  # To find those to which code may have moved,
_MAX_DESTINATIONS = 8  # of which so many are compared word by word.
_ONE_KIND = (
    [".js", ".jsx", ".mjs", ".cjs", ".ts", ".tsx", ".mts", ".cts", ".vue", ".svelte"],
    [".c", ".h", ".cc", ".cpp", ".hpp"],
)

_words_of = lru_cache(maxsize=24)(FileWords)  # A file's words take many times the memory of its bytes.


def undo_finely(objects: Objects, files: list[FileChange], after: str, current: str) -> Undone:
    """What must change in the tree `current` to undo `files`, a change that led to the tree `after`."""
    by_lines = undo(objects, files, after, current)
    if not by_lines.changed_since:
        return by_lines
    merge = _FineMerge(objects, after, current, by_lines.changed_since)
    conflicts = {conflict.path: conflict for conflict in by_lines.conflicts}
    merged = [file for file, path in by_lines.changed_since.items() if path not in conflicts]
    conflicts |= merge.left_behind(merged, by_lines)
    hard = [file for file, path in by_lines.changed_since.items() if path in conflicts]
    if not hard:
        return by_lines
    refused = replace(by_lines, conflicts=list(conflicts.values()))
    undone = undo(objects, [file for file in files if file not in hard], after, current)
    if undone.conflicts:
        return undone
    if len(hard) > _MAX_FILES:
        return refused
    if overlapping := merge.take_out(hard, undone):
        return replace(refused, conflicts=[conflicts[by_lines.changed_since[file]] for file in overlapping])
    undone.conflicts += merge.left_behind(hard, undone).values()
    return undone


class _FineMerge:
    """The work on one change. `paths` says where each of its files lies today."""

    def __init__(self, objects: Objects, after: str, current: str, paths: dict[FileChange, str]) -> None:
        self._objects = objects
        self._after = after
        self._current = current
        self._paths = paths
        self._today = objects.entries(current, paths.values())
        self._contents: dict[str, bytes] = {}

    def left_behind(self, files: list[FileChange], undone: Undone) -> dict[str, Conflict]:
        """By path, those of `files` whose lines would still be in the project."""
        final_paths = {path: final for final, path in undone.renamed_from.items()}
        versions = {}
        for file in files:
            path = self._paths[file]
            today = self._today.get(path)
            versions[file] = [file.old, file.new, today, undone.overlay.get(final_paths.get(path, path), today)]
        self._load([entry for entries in versions.values() for entry in entries])
        conflicts = {}
        for file, entries in versions.items():
            contents = [self._content(entry) for entry in entries]
            if not all(map(can_be_followed, contents)) or not (lines := lines_not_removed(*contents)):
                continue
            path = self._paths[file]
            if line := still_in_the_file(lines, *contents):
                conflicts[path] = Conflict(path, "its lines have moved since", line.decode(errors="replace"))
                continue
            for other in self._others(path):
                now = undone.overlay.get(other.path, other.new)
                if line := moved_to(lines, contents[0], self._content(other.old), self._content(now)):
                    conflicts[path] = Conflict(
                        path,
                        "its lines have moved to another file since",
                        f"{other.path}:\n{line.decode(errors='replace')}",
                    )
        return conflicts

    def take_out(self, files: list[FileChange], undone: Undone) -> list[FileChange]:
        """Add their undoing to `undone`. Returns those that really overlap later work, which leaves it unfinished."""
        splices: defaultdict[str, list[Splice]] = defaultdict(list)
        overlapping = []
        for file in files:
            placed = self._splices(file, undone)
            if placed is None:
                overlapping.append(file)
            for path, splice in placed or []:
                splices[path].append(splice)
        if overlapping:
            return overlapping
        sources = [self._content(entry) for file in files for entry in (file.old, file.new)]
        for path, own in splices.items():
            entry = self._entry(path, undone)
            content = spliced(self._content(entry), own)
            if not entry or content is None or is_broken_by_the_merge(path, content, [self._content(entry), *sources]):
                return files
            undone.overlay[path] = Entry(entry.mode, self._objects.write(content))
            undone.merged_finely.append(path)
        return [file for file in files if not self._restore_the_file_itself(file, undone)]

    def _splices(self, file: FileChange, undone: Undone) -> list[tuple[str, Splice]] | None:
        path = self._paths[file]
        entries = [file.old, file.new, self._entry(path, undone)]
        if not file.new or not all(
            entry.is_file and can_be_followed(self._content(entry)) for entry in entries if entry
        ):
            return None
        old, new, today = (_words_of(self._content(entry)) for entry in entries)
        return Placer(old, new, path, today, cache(partial(self._destinations, path, undone))).splices()

    def _restore_the_file_itself(self, file: FileChange, undone: Undone) -> bool:
        """Its mode and its name, or that it was not there. False if that cannot be done."""
        path = self._paths[file]
        entry = self._entry(path, undone)
        if not entry:
            return not file.is_rename
        if not file.old:
            undone.overlay[path] = None
            return not self._content(entry).strip()
        if file.new and entry.mode == file.new.mode != file.old.mode:
            entry = undone.overlay[path] = entry._replace(mode=file.old.mode)
        if not file.is_rename:
            return True
        undone.overlay |= {path: None, file.old_path: entry}
        undone.renamed_from[file.old_path] = path
        return not self._objects.entries(self._current, [file.old_path])

    def _destinations(self, path: str, undone: Undone) -> list[Destination]:
        found = []
        for other in self._others(path):
            then, now = self._content(other.old), self._content(self._entry(other.path, undone))
            if can_be_followed(then) and can_be_followed(now):
                found.append(Destination(other.path, _words_of(then), _words_of(now)))
        return found

    def _others(self, path: str) -> list[FileChange]:
        """Files of its kind that have changed since. Those that gained most of the lines that it lost come first."""
        others = [file for file in self._since if file.new and file.path != path and _kind(file.path) == _kind(path)]
        # Code is likeliest to have moved to a new file, or to one nearby.
        others.sort(key=lambda file: (file.old is not None, dirname(file.path) != dirname(path)))
        others = others[:_MAX_FILES_READ]
        lost: set[bytes] = set()
        self._load([entry for file in others for entry in (file.old, file.new)])
        for file in self._since:
            if file.path == path:
                lost = self._lines(file.old) - self._lines(file.new)
        gained = {file: len(lost & (self._lines(file.new) - self._lines(file.old))) for file in others}
        return sorted(filter(gained.get, others), key=gained.__getitem__, reverse=True)[:_MAX_DESTINATIONS]

    @cached_property
    def _since(self) -> list[FileChange]:
        return self._objects.changes(self._after, self._current)

    def _entry(self, path: str, undone: Undone) -> Entry | None:
        """The file as the undo has left it so far."""
        if path in undone.overlay:
            return undone.overlay[path]
        return self._today.get(path) or next((file.new for file in self._since if file.path == path), None)

    def _lines(self, entry: Entry | None) -> set[bytes]:
        """Without what a formatter may change in one."""
        return set(self._content(entry).translate(None, b" \t\r'\";,").split(b"\n")) - {b""}

    def _load(self, entries: list[Entry | None]) -> None:
        wanted = [entry.oid for entry in entries if entry and entry.is_file and entry.oid not in self._contents]
        self._contents |= self._objects.read_many(wanted)

    def _content(self, entry: Entry | None) -> bytes:
        self._load([entry])
        return self._contents[entry.oid] if entry and entry.is_file else b""


def _kind(path: str) -> str:
    suffix = splitext(path)[1]
    return next((suffixes[0] for suffixes in _ONE_KIND if suffix in suffixes), suffix)
