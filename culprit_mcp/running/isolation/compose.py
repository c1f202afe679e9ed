"""Docker Compose takes containers and volumes of the same project name for its own, so a worker has its own name."""

import re
import secrets

# Two things would overrule the worker's COMPOSE_PROJECT_NAME: an assignment, as in a .env that a script or a Makefile
# reads, and Compose's own option.
_ASSIGNMENT = rb"\bCOMPOSE_PROJECT_NAME(?:=|[ \t]+:?=[ \t]*)"
_OPTION = rb"\bdocker[- ]compose(?: +--?[\w-]+(?:[ =][^\s-]\S*)?)*? +(?:-p|--project-name)[ =]+"
# Either of them, up to where the name begins. A name that is made from the variable is the worker's already.
_BEFORE_A_NAME = re.compile(rb"""(?:%b|%b)["']?(?=[\w$])(?!\$[{(]?COMPOSE_PROJECT_NAME)""" % (_ASSIGNMENT, _OPTION))


class ComposeProject:
    """A worker's own project name for Docker Compose."""

    def __init__(self) -> None:
        self.name = f"culprit-{secrets.token_hex(4)}"
        self._prefix = f"{self.name}-".encode()

    def renamed(self, text: bytes) -> bytes:
        """`text`, with the worker's name before each project name that it gives."""
        if b"COMPOSE_PROJECT_NAME" not in text and b"compose " not in text:
            return text
        return _BEFORE_A_NAME.sub(lambda match: match[0] + self._prefix, self.as_written(text))

    def as_written(self, text: bytes) -> bytes:
        """The reverse of `renamed`."""
        return text.replace(self._prefix, b"")
