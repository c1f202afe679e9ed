"""Finds the install at the start of a command such as `npm ci && npm test`."""

import re
from typing import NamedTuple

from shadow.shell.programs import arguments_of
from shadow.shell.syntax import Unparsable, parse

NOTHING = "true"  # What takes the place of an install.
_INSTALL = re.compile(
    r"(?:npm (?:ci|install|i)|(?:pnpm|bun) (?:install|i)|yarn install|(?:uv|poetry|pdm) sync|(?:poetry|pdm) install"
    r"|(?:pip[\d.]*|python[\d.]* -m pip|uv pip) install|uv pip sync)(?: .*)?|yarn(?: --[\w-]+)*"
)
# These change only the shell, so they can be run both before the install and before the rest.
_PREPARES_THE_SHELL = re.compile(r"(?:cd|export) .*|(?:source|\.) \S*/activate[\"']?")
_MAY_DO_MORE = re.compile(r"\$\(|`|<|^(?:!|exec\b)")


class Install(NamedTuple):
    """A command that installs dependencies, and the folder in which it starts."""

    command: str
    folder: str


class SplitCommand(NamedTuple):
    """Running `install` and then `rest` does what the command does, provided that `install` succeeds."""

    install: str
    rest: str


def split_off_install(command: str) -> SplitCommand | None:
    try:
        pipelines = parse(command)
    except Unparsable:
        return None
    if any(pipeline.in_background for pipeline in pipelines):
        return None
    installs = []
    for index, pipeline in enumerate(pipelines):
        text = command[pipeline.start : pipeline.end]
        if (index and pipeline.joint != "&&") or len(pipeline.stages) > 1 or _MAY_DO_MORE.search(text):
            break
        if _INSTALL.fullmatch(" ".join(arguments_of(pipeline.stages[0]))):
            installs.append(pipeline)
        elif not _PREPARES_THE_SHELL.fullmatch(text):
            break
    if not installs:
        return None
    rest = command
    for pipeline in reversed(installs):
        rest = f"{rest[: pipeline.start]}{NOTHING}{rest[pipeline.end :]}"
    return SplitCommand(command[: installs[-1].end], rest)
