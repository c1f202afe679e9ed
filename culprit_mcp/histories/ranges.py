"""The history that a search covers, and the earlier starts to which it may be widened."""

from typing import NamedTuple

from culprit_mcp.histories.commits import CommitHistory, Repository
from culprit_mcp.histories.history import History
from culprit_mcp.histories.recorded import EditHistory
from culprit_mcp.histories.uncommitted import head_at, recording_start
from culprit_mcp.ledger.plans import SearchPlan
from shadow.store import Store
from shadow.timeline import Snapshot, Timeline

# Each start that is tried costs a run, so the steps grow quickly.
_SESSIONS_BACK = (1, 2, 4, 8)
COMMITS_BACK = (0, 1, 4, 16, 64, 256)  # Along first parents, from HEAD as it was when recording began.


class Start(NamedTuple):
    """Where a range of edits begins."""

    snapshot: int
    commit: str | None = None  # If set, the range begins here, and leads on to the snapshot.


def start_of(plan: SearchPlan) -> Start:
    assert plan.edits
    return Start(plan.edits[0], plan.base)


def open_history(store: Store, repository: Repository, plan: SearchPlan) -> History:
    if plan.commits:
        return CommitHistory(repository, *plan.commits)
    assert plan.edits
    return EditHistory(store, repository, plan.edits, plan.base, plan.followed)


def earlier_starts(timeline: Timeline, repository: Repository, start: Start) -> list[Start]:
    """Ever further back: earlier sessions, all that is recorded, HEAD without the uncommitted work, older commits."""
    oldest = recording_start(timeline)
    if not oldest:
        return []
    return [*_recorded_starts(timeline, oldest, start), *_commit_starts(repository, oldest, start)]


def _recorded_starts(timeline: Timeline, oldest: Snapshot, start: Start) -> list[Start]:
    with_edits = {edit.session for edit in timeline.edits()}
    beginnings = {session.start for session in timeline.sessions() if session.id in with_edits}
    earlier = sorted((number for number in beginnings if oldest.number < number < start.snapshot), reverse=True)
    starts = [Start(earlier[back - 1]) for back in _SESSIONS_BACK if back <= len(earlier)]
    if oldest.number < start.snapshot:
        starts.append(Start(oldest.number))
    return starts


def _commit_starts(repository: Repository, oldest: Snapshot, start: Start) -> list[Start]:
    head = head_at(repository, oldest)
    if not head:
        return []
    line = repository.ask("rev-list", "--first-parent", f"--max-count={COMMITS_BACK[-1] + 1}", head, "--").split()
    reached = line.index(start.commit) if start.commit in line else -1
    distances = sorted({min(back, len(line) - 1) for back in COMMITS_BACK})
    return [Start(oldest.number, line[back]) for back in distances if back > reached]
