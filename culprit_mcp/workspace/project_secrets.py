"""Learns a project's secrets before anything of it is shown or stored."""

import os
from contextlib import suppress

from culprit_mcp.request import OPTIONS_WITH_SECRETS
from shadow.env_files import learn_env_files
from shadow.errors import UserError
from shadow.exposed import learn_exposed
from shadow.known_secrets import known
from shadow.secret_shapes import secrets_in_command
from shadow.settings import FILE_NAME, read_settings
from shadow.store import Store


def learn_project_secrets(store: Store, folder: str) -> None:
    """`folder` is where commands run, from the root."""
    root = store.project.root
    learn_env_files(root, os.path.join(root, folder))
    learn_exposed(store)
    with suppress(UserError):  # Whatever needs the settings will say what is wrong with them.
        settings = read_settings(root)
        for option in OPTIONS_WITH_SECRETS:
            for number, value in enumerate(secrets_in_command(str(settings.get(option, ""))), 1):
                # Under a name, so that a stored search can take it from there again.
                known().learn(value, name=f"{FILE_NAME} {option} {number}")
