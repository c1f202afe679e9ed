"""Where culprit-mcp runs. Ask before importing the rest, which needs POSIX from its first line."""

import sys


def why_unsupported() -> str | None:
    if sys.platform == "win32":
        return "culprit-mcp does not run on Windows itself; install it, and your coding agent, inside WSL."
    return None
