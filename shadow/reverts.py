"""Finishes a revert and records it as an edit, in the process that began it or in the next one."""

from shadow.gaps import log_gap
from shadow.journal import Journal, RevertPlan, discard_journal
from shadow.recorder import Recorder
from shadow.store import Store


def finish_interrupted(store: Store) -> None:
    """Settle the revert whose journal is in the store. The caller holds the store's lock."""
    journal = Journal.read(store)
    if journal:
        settlement = journal.settle()
        remarks = settlement.remarks()
        if settlement.blocked:
            path, _ = settlement.blocked
            remarks.insert(0, f"It was taken back because of {path}.")
        if remarks:
            log_gap(store.folder, " ".join(["a revert was interrupted.", *remarks]))
        if settlement.is_whole:
            _record(store, journal.plan)
    discard_journal(store)


def _record(store: Store, plan: RevertPlan) -> None:
    last = store.timeline.latest()
    if not last or last.number != plan.after or last.tree == plan.tree:  # It is recorded already.
        return
    if "missing" in store.git.line("cat-file", "--batch-check", stdin=plan.tree.encode()):
        return  # Its tree is lost. The next snapshot records the files as an outside edit.
    store.clear_debris()
    Recorder(store).record_revert(plan.tree, plan.files, plan.by)
