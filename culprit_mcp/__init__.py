"""Find which of a coding agent's edits broke a command, then revert or repair that edit alone.

    import culprit_mcp

    result = culprit_mcp.bisect("pytest -q", "path/to/project")
    if result.culprit:
        culprit_mcp.revert(result.culprit.reference, "path/to/project")

The names in `__all__` are public, and so is `culprit_mcp.results`, which has the types of what they return.
"""

from importlib import import_module
from typing import TYPE_CHECKING

from culprit_mcp.platforms import why_unsupported

if TYPE_CHECKING:
    from culprit_mcp.api import bisect, blame, log, resume, revert, show, verify_fix
    from shadow.errors import UserError

__all__ = ["UserError", "bisect", "blame", "log", "resume", "revert", "show", "verify_fix"]

if not TYPE_CHECKING:  # A type checker would otherwise accept any misspelt name.

    def __getattr__(name: str) -> object:
        """They are loaded on first use, since every command and the server import this package too."""
        if name not in __all__:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        if name != "UserError" and (reason := why_unsupported()):
            raise import_module("shadow.errors").UserError(reason)
        return getattr(import_module("shadow.errors" if name == "UserError" else "culprit_mcp.api"), name)

    def __dir__() -> list[str]:
        return sorted({*globals(), *__all__})
