"""A change to files that the failing run never read is unlikely to be the culprit."""

from culprit_mcp.histories.priors.clue import ClueFacts, Weighing
from culprit_mcp.histories.prose import is_prose
from culprit_mcp.trees.objects import FileChange

# So low that hundreds of such changes cost about one run, and not 0, since access times can miss a read.
_UNREAD = 0.004
# A file can matter by being there, or by its mode, and one that is gone is never read. So this says little.
_UNREAD_BUT_NEW_OR_GONE = 0.3


def weigh(facts: ClueFacts) -> Weighing:
    weighing = Weighing(facts)
    if facts.paths_read is None:
        return weighing
    for node, files in enumerate(facts.changes):
        if facts.changes_read[node]:
            continue
        if all(_matters_only_if_read(facts, file) for file in files):
            weighing.factors[node] = _UNREAD
            weighing.inert[node] = True
        else:
            weighing.factors[node] = _UNREAD_BUT_NEW_OR_GONE
    return weighing


def weigh_file(facts: ClueFacts, file: FileChange) -> float:
    """The factor of a change to this file alone."""
    if facts.paths_read is None or file.path in facts.paths_read:
        return 1
    if _matters_only_if_read(facts, file):
        return _UNREAD
    return _UNREAD_BUT_NEW_OR_GONE


def _matters_only_if_read(facts: ClueFacts, file: FileChange) -> bool:
    return is_prose(file.path) or _only_content_changed(facts, file)


def _only_content_changed(facts: ClueFacts, file: FileChange) -> bool:
    """Whether an ordinary file was rewritten, and is still there to be read today."""
    if not file.old or not file.new:
        return False
    return file.new.is_file and file.old.mode == file.new.mode and file.path in facts.files_today
