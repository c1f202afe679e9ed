"""The end of every revert, by the process that began it or by the next one: its place in the timeline."""

from shadow.gaps import log_gap
from shadow.journal import Journal, Plan, discard_journal
from shadow.recorder import Recorder
from shadow.store import Store


def finish_interrupted(store: Store) -> None:
    """The caller holds the store's lock."""
    if journal := Journal.read(store):
        outcome = journal.settle()
        said = outcome.remarks()
        if outcome.blocked:
            said.insert(0, f"It was taken back because of {outcome.blocked[0]}.")
        if said:
            log_gap(store.folder, " ".join(["a revert was interrupted.", *said]))
        if outcome.is_whole:
            _record(store, journal.plan)
    discard_journal(store)


def _record(store: Store, plan: Plan) -> None:
    last = store.timeline.latest()
    is_recorded = not last or last.number != plan.after or last.tree == plan.tree
    # Without its tree, the next snapshot takes it for an outside edit.
    if not is_recorded and "missing" not in store.git.line("cat-file", "--batch-check", stdin=plan.tree.encode()):
        store.clear_debris()
        Recorder(store).record_revert(plan.tree, plan.files, plan.by)
