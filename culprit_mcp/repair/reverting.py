"""Takes a change out of the user's files: all of it, or nothing."""

import sqlite3

from culprit_mcp.repair.apply import Transaction
from culprit_mcp.repair.obstacles import obstacles
from culprit_mcp.reports.timeline import whose
from culprit_mcp.results import MAX_DIFF, ConflictText, RevertResult, diff_text
from culprit_mcp.text import listed, one_line, with_values
from culprit_mcp.trees.fine.undoer import undo_finely
from culprit_mcp.trees.undo import Conflict
from culprit_mcp.workspace.control import Control
from culprit_mcp.workspace.selection import Selection
from culprit_mcp.workspace.workspace import Workspace
from shadow.errors import GitError, UserError
from shadow.journal import Settlement
from shadow.timeline import AGENT, OUTSIDE, Snapshot
from shadow.trouble import is_out_of_space


def take_out(workspace: Workspace, part: Selection, control: Control, *, dry_run: bool) -> RevertResult:
    if part.spared and not part.edits:
        raise UserError(f"That range holds only {whose(part.spared)}; add --with-others to undo that too.")
    result = _take_out(workspace, part, control, dry_run=dry_run)
    remarks = []
    if result.merged_finely:
        remarks.append(f"Later work lay close by, so a finer merge was used in {listed(result.merged_finely)}.")
    if part.edits:
        remarks.append(f"The range holds {whose(part.edits)}.")
    if part.spared:
        remarks.append(f"It spares {whose(part.spared)}; --with-others undoes that too.")
    result.message = " ".join([result.message, *remarks])
    return result


def _take_out(workspace: Workspace, part: Selection, control: Control, *, dry_run: bool) -> RevertResult:
    objects, change = part.objects, part.change
    result = RevertResult(
        status="reverted", reverted=change, dry_run=dry_run, kept=change.revealed, edits=part.edits, spared=part.spared
    )
    if part.conflicts:
        return _conflict(result, part.conflicts)
    # The lock keeps hooks from recording half of the revert as somebody else's edit.
    with workspace.store.locked():
        today = workspace.snapshot()
        undone = undo_finely(objects, part.files, part.after, today.tree)
        present = objects.entries(today.tree, undone.overlay)
        recorded = {path: entry for path, entry in present.items() if path in undone.overlay}
        if conflicts := undone.conflicts or obstacles(workspace.project, undone.overlay, recorded):
            return _conflict(result, conflicts)
        if not undone.overlay:
            return with_values(
                result, status="nothing_to_revert", message=f"Nothing of {change.name} is left to revert."
            )
        patch = objects.diff(today.tree, objects.overlay(today.tree, undone.overlay))
        finely = sorted({*part.merged_finely, *undone.merged_finely})
        done = with_values(result, files=sorted(undone.overlay), diff=diff_text(patch), merged_finely=finely)
        if dry_run:
            done.message = f"Reverting {part.name} would change {listed(done.files)}. Nothing was written."
            return done
        if control.cancelled.is_set():
            raise UserError("The revert was stopped, so nothing was changed; run it again if you want it.")
        settlement = _write(workspace, Transaction(workspace.store, objects, today, undone, recorded))
        if not settlement.is_whole:
            return _taken_back(workspace, result, settlement)
        remarks = [*settlement.remarks(), *_record(workspace, today, done)]
    as_edit = f", as edit {done.edit}" if done.edit else ""
    done.message = " ".join([f"Reverted {part.name} in {listed(done.files)}{as_edit}.", *remarks])
    return done


def _write(workspace: Workspace, transaction: Transaction) -> Settlement:
    try:
        return transaction.write(AGENT if workspace.for_agent else OUTSIDE)
    except (OSError, GitError) as error:
        if not is_out_of_space(error, workspace.store.folder):
            raise
        workspace.store.clear_debris()
        if workspace.has_unfinished_revert():
            raise UserError("The disk is full; free some space, and the next command finishes the revert.") from None
        raise UserError("The disk is full, so nothing was changed; free some space and try again.") from None


def _record(workspace: Workspace, before: Snapshot, result: RevertResult) -> list[str]:
    """Make the revert an edit of its own. The files are written, so a failure here is only a remark."""
    try:
        workspace.snapshot()
        edit = workspace.store.timeline.snapshot(before.number + 1)
    except (UserError, GitError, OSError, sqlite3.Error) as error:
        return [f"The next snapshot will record it, since this one failed: {one_line(str(error))}"]
    if edit and edit.tool == "revert":
        result.edit = edit.number
    return []


def _taken_back(workspace: Workspace, result: RevertResult, settlement: Settlement) -> RevertResult:
    assert settlement.blocked
    path, why = settlement.blocked
    remarks = settlement.remarks()
    if isinstance(why, OSError):
        remedy = "free some disk space" if is_out_of_space(why, workspace.root) else "mend that"
        effect = "the revert was taken back" if remarks else "nothing was changed"
        sentence = f"{path} cannot be written ({why.strerror}), so {effect}; {remedy} and try again."
        raise UserError(" ".join([sentence, *remarks]))
    result = _conflict(result, [Conflict(path, why)])
    result.message = " ".join([f"The revert was taken back because of {listed([path])}: {why}.", *remarks])
    return result


def _conflict(result: RevertResult, conflicts: list[Conflict]) -> RevertResult:
    details = [ConflictText(path=item.path, reason=item.reason, text=item.text[:MAX_DIFF]) for item in conflicts]
    paths = [detail.path for detail in details]
    message = f"Reverting {result.reverted.name} conflicts with today's {listed(paths)}, so nothing was written."
    return with_values(result, status="conflict", conflicts=paths, conflict_details=details, message=message)
