"""Which edit last wrote each line of a file."""

import os
import re
from collections import defaultdict

from culprit_mcp.histories.edits import describe_edits, snapshots_between
from culprit_mcp.histories.old_lines import commits_of
from culprit_mcp.results import Blame, BlamedLine, Change
from culprit_mcp.text import counted, one_line
from culprit_mcp.workspace.workspace import Workspace
from shadow.blame.patches import Patches
from shadow.blame.walk import Origin, origins
from shadow.errors import GitError, UserError
from shadow.git import Git, split
from shadow.store import Store
from shadow.timeline import Snapshot

# A compiler adds a column, and often a colon.
_PLACE = re.compile(r"(?s)(.+?):(\d{1,15})(?:(?:[-,\N{EN DASH}]|\.\.)(\d{1,15})|:\d+)?:?")
_MAX_LINES = 100_000


def blame(workspace: Workspace, place: str) -> Blame:
    """`place` is PATH, PATH:LINE or PATH:LINE-LINE."""
    store = workspace.store
    typed, first, last = _parsed(workspace, place)
    path = _link_followed(workspace, workspace.path_from_root(typed))
    with store.objects_in_use():
        latest = workspace.snapshot()
        texts = _lines_of(workspace, latest, path)
        lines = _chosen(path, len(texts), first, last)
        start, edits, dropped = _history(store, latest)
        patches = Patches(store.git)
        found = origins(patches, edits, [(path, line) for line in lines])

        result = Blame(path=path, lines=[], edits=[])
        writers = {}
        older: defaultdict[tuple[int, str], list[tuple[BlamedLine, Origin]]] = defaultdict(list)
        for line in lines:
            origin = found[path, line]
            text = texts[line].decode(errors="replace").removesuffix("\r")
            blamed = BlamedLine(line=line + 1, text=text)
            result.lines.append(blamed)
            edit = origin.edit
            if edit and edit.number not in dropped and origin.path not in edit.revealed:
                blamed.edit = edit.number
                writers[edit.number] = edit
            else:
                older[(edit or start).number, origin.path].append((blamed, origin))
        result.edits = describe_edits(patches, [writers[number] for number in sorted(writers)], latest.number)
        for own in older.values():
            _name_commits(workspace, own[0][1].edit or start, own, result)
    return result


def _parsed(workspace: Workspace, place: str) -> tuple[str, int | None, int | None]:
    match = _PLACE.fullmatch(place.strip())
    if not match or os.path.lexists(os.path.join(workspace.root, workspace.folder, place)):
        return place, None, None
    return match[1], int(match[2]), int(match[3] or match[2])


def _link_followed(workspace: Workspace, path: str) -> str:
    target = os.path.relpath(os.path.realpath(f"{workspace.root}/{path}"), workspace.root)
    return path if target.startswith("../") else target


def _lines_of(workspace: Workspace, latest: Snapshot, path: str) -> list[bytes]:
    git = workspace.store.git
    entry = git("ls-tree", "-z", "--full-tree", latest.tree, "--", path).split(None, 3)
    if not entry:
        if why := workspace.store.left_out().get(path):
            raise UserError(f"{path} has no history, since it is left out of snapshots ({why}); name another file.")
        if os.path.lexists(f"{workspace.root}/{path}"):
            raise UserError(f"{path} has no history, since git ignores it; name a file that is not ignored.")
        raise UserError(
            f"There is no file {path}; check the name, or find the edit that deleted it with `culprit-mcp log`."
        )
    if entry[1] != b"blob":
        raise UserError(f"{path} is a folder; name a file in it.")
    content = git("cat-file", "blob", entry[2])
    if b"\0" in content:
        raise UserError(f"{path} is binary, so it has no lines; `culprit-mcp log` with --file lists its edits.")
    return content.removesuffix(b"\n").split(b"\n") if content else []


def _chosen(path: str, count: int, first: int | None, last: int | None) -> range:
    """From 0."""
    if first is None or last is None:
        first, last = 1, count
    elif first > last:
        raise UserError(f"The lines {first}-{last} are reversed; write {last}-{first}.")
    elif first == 0:
        raise UserError("There is no line 0; lines are counted from 1.")
    elif last > count:
        raise UserError(f"{path} has {counted(count, 'line')}, so there is no line {last}; name an earlier one.")
    if last - first >= _MAX_LINES:
        raise UserError(f"That is more than {_MAX_LINES:,} lines; name some of them, as in {path}:1-500.")
    return range(first - 1, last)


def _history(store: Store, latest: Snapshot) -> tuple[Snapshot, list[Snapshot], set[int]]:
    """The oldest state, the edits since, and the numbers of those that only stand in for what gc dropped."""
    if not latest.before:  # Then gc has dropped the last edits, or there has been none.
        return latest, [], set()
    start, *edits = snapshots_between(store.timeline, -1, latest.number)
    dropped = set()
    for index, edit in enumerate(edits):
        if edit.before and not (edit.files or edit.revealed or edit.hidden):
            changed = split(store.git("diff-tree", "-r", "-z", "--name-only", edit.before, edit.commit))
            edits[index] = edit._replace(files=list(map(os.fsdecode, changed)))
            dropped.add(edit.number)
    return start, edits, dropped


def _name_commits(workspace: Workspace, state: Snapshot, lines: list[tuple[BlamedLine, Origin]], result: Blame) -> None:
    """For lines that one file had in that `state`, and that no recorded edit wrote."""
    git, path = Git(workspace.root), lines[0][1].path
    commits: dict[int, Change] = {}
    try:
        # Snapshots of format 1 do not know their commit.
        head = state.head or git.line("rev-list", "-1", f"--before={int(state.time)}", "--ignore-missing", "HEAD")
        if head:
            content = workspace.store.git("cat-file", "blob", f"{state.commit}:{path}")
            commits = commits_of(git, head, path, content, [origin.line for _, origin in lines])
    except GitError as error:
        result.notes.append(f"Git cannot name the commits of the older lines: {one_line(str(error))}")
    for blamed, origin in lines:
        if commit := commits.get(origin.line):
            blamed.commit = commit.commit
    known = {commit.commit for commit in result.commits}
    result.commits += [
        commit for oid, commit in {own.commit: own for own in commits.values()}.items() if oid not in known
    ]
