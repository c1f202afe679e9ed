"""The history that a search covers, and the earlier starts to which it may be widened."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import NamedTuple

from culprit_mcp.histories.commits import CommitHistory, Repository
from culprit_mcp.histories.history import History
from culprit_mcp.histories.recorded import EditHistory
from culprit_mcp.histories.uncommitted import head_at, recording_start
from culprit_mcp.operations.workspace import Workspace
from culprit_mcp.running.ledger import SearchPlan
from shadow.timeline import Timeline

_SESSIONS_BACK = (1, 2, 4, 8)
COMMITS_BACK = (0, 1, 4, 16, 64, 256)  # Along first parents, from HEAD as it was when recording began.


class Start(NamedTuple):
    snapshot: int
    commit: str | None = None  # If set, the range begins here, and leads on to the snapshot.


@contextmanager
def open_repository(workspace: Workspace) -> Iterator[Repository]:
    """The user's repository, lent to a scratch one that reads the snapshots too."""
    with workspace.objects() as objects:
        repository = Repository(workspace.project)
        repository.lend_to(objects)
        yield repository


def open_history(workspace: Workspace, plan: SearchPlan, repository: Repository) -> History:
    if plan.commits:
        return CommitHistory(repository, *plan.commits)
    assert plan.edits
    return EditHistory(workspace.store, repository, plan.edits, plan.base, plan.followed)


def earlier_starts(timeline: Timeline, repository: Repository, start: Start) -> list[Start]:
    """Ever further back: earlier sessions, all that is recorded, HEAD without the uncommitted work, older commits."""
    if not (oldest := recording_start(timeline)):
        return []
    edited = {edit.session for edit in timeline.edits()}
    begins = {session.start for session in timeline.sessions() if session.id in edited}
    sessions = sorted((number for number in begins if oldest.number < number < start.snapshot), reverse=True)
    starts = [Start(sessions[back - 1]) for back in _SESSIONS_BACK if back <= len(sessions)]
    if oldest.number < start.snapshot:
        starts.append(Start(oldest.number))
    if head := head_at(repository, oldest):
        line = repository.ask("rev-list", "--first-parent", f"--max-count={COMMITS_BACK[-1] + 1}", head, "--").split()
        reached = line.index(start.commit) if start.commit in line else -1
        distances = sorted({min(back, len(line) - 1) for back in COMMITS_BACK})
        starts += [Start(oldest.number, line[back]) for back in distances if back > reached]
    return starts
