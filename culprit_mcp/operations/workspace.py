"""Opens the project that every other operation works on."""

import os
from collections.abc import Iterator
from contextlib import closing, contextmanager

from culprit_mcp.workspace.control import Control, under_way
from culprit_mcp.workspace.project_secrets import learn_project_secrets
from culprit_mcp.workspace.workspace import Workspace
from shadow.trouble import as_user_error

__all__ = ["Control", "Workspace", "open_workspace"]


@contextmanager
def open_workspace(folder: str, *, for_agent: bool = False) -> Iterator[Workspace]:
    """Within it, the failures of git, SQLite and the disk become errors that name a remedy."""
    state_dir = folder
    try:
        with under_way.one_more(), closing(Workspace(folder, for_agent=for_agent)) as workspace:
            state_dir = workspace.store.folder
            _finish_interrupted_work(workspace)
            learn_project_secrets(workspace.store, workspace.folder)
            yield workspace
    except Exception as error:
        if user_error := as_user_error(error, state_dir):
            raise user_error from error
        raise


def _finish_interrupted_work(workspace: Workspace) -> None:
    if workspace.has_unfinished_revert():
        workspace.snapshot()  # Whatever writes to the store settles a revert first.
    if os.path.exists(workspace.store.forgetting_path):
        from culprit_mcp.forgetting.forgetting import finish_forgetting  # Seldom needed.

        finish_forgetting(workspace)
