"""Removing a file's content from the whole store."""

from culprit_mcp.forgetting.forgetting import Forgetting
from culprit_mcp.results import Forgotten
from culprit_mcp.workspace.workspace import Workspace
from shadow.errors import UserError
from shadow.spelling import Spelling


def forget(workspace: Workspace, typed: str) -> Forgotten:
    try:
        path = Spelling(workspace.root).of_text(workspace.path_from_root(typed, option="path"))
    except UserError:
        raise UserError(f"{typed} is not a path within the project; name a file or folder in it.") from None
    try:
        with workspace.store.objects_in_use(exclusively=True), workspace.store.locked():
            return Forgetting(workspace, path).run()
    except BlockingIOError:
        raise UserError("A search is using the snapshots; run forget when it has finished.") from None
