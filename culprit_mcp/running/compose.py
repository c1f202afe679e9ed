"""Docker Compose takes containers and volumes of the same project name for its own, so a worker has its own name."""

import re
import secrets

# These would overrule the variable: an assignment, as in a .env that a script or a Makefile reads, and the option.
_NAMING = re.compile(
    rb"""(?:\bCOMPOSE_PROJECT_NAME(?:=|[ \t]+:?=[ \t]*)|\bdocker[- ]compose(?: +--?[\w-]+(?:[ =][^\s-]\S*)?)*?"""
    rb""" +(?:-p|--project-name)[ =]+)["']?(?=[\w$])(?!\$[{(]?COMPOSE_PROJECT_NAME)"""
)


class ComposeProject:
    def __init__(self) -> None:
        self.name = f"culprit-{secrets.token_hex(4)}"
        self._prefix = f"{self.name}-".encode()

    def renamed(self, text: bytes) -> bytes:
        """`text`, with the worker's name before each project name that it gives."""
        if b"COMPOSE_PROJECT_NAME" not in text and b"compose " not in text:
            return text
        return _NAMING.sub(lambda match: match[0] + self._prefix, self.as_written(text))

    def as_written(self, text: bytes) -> bytes:
        return text.replace(self._prefix, b"")
