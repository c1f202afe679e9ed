"""Learns a project's secrets before anything of it is shown or stored."""

import os
from contextlib import suppress

from culprit_mcp.operations.workspace import Workspace
from culprit_mcp.running.withheld import TYPED_OPTIONS
from shadow.env_files import learn_env_files
from shadow.errors import UserError
from shadow.exposed import learn_exposed
from shadow.known_secrets import known
from shadow.secret_shapes import secrets_in_command
from shadow.settings import FILE_NAME, read_settings


def learn_project_secrets(workspace: Workspace) -> None:
    learn_env_files(workspace.root, os.path.join(workspace.root, workspace.folder))
    learn_exposed(workspace.store)
    with suppress(UserError):  # Whatever needs the settings will say what is wrong with them.
        settings = read_settings(workspace.root)
        for option in TYPED_OPTIONS:
            for number, value in enumerate(secrets_in_command(str(settings.get(option, ""))), 1):
                # Under a name, so that a stored search can take it from there again.
                known().learn(value, name=f"{FILE_NAME} {option} {number}")
