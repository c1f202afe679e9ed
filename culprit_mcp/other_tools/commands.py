"""What to type here in place of the subcommands of culprit-cli, culprit-ai and git bisect."""

import shutil

_OVER_COMMITS = "bisect --good REV"
_RERUN = "bisect --good REV --no-reuse"
_INSTEAD_OF_A_COMMAND = {
    "run": _OVER_COMMITS,
    "localise": _OVER_COMMITS,
    "audit": _RERUN,
    "drift": _RERUN,
    "check": "ci --base REV --eval-set FILE",
    "diff": "bisect --good REV --bad REV --eval-set FILE",
    "merge": "ci --base REV --eval-set FILE",
    "comment": "ci --base REV --out FILE",
    "export-costs": "report --json",
    "verify-trace": "verify-fix",
    "init": "install",
    "help": "--help",
}
_AFTER_BISECT = {
    "start": _OVER_COMMITS,
    "run": "bisect --good REV 'COMMAND'",
    "continue": "resume",
    "good": "resume --answer good",
    "bad": "resume --answer bad",
    "skip": "resume --answer skip",
    "status": "report",
    "log": "report",
    "reset": _OVER_COMMITS,
}


def pointer(words: list[str]) -> str | None:
    """A sentence, if these arguments are another tool's."""
    if words[:1] == ["bisect"] and len(words) > 1:
        typed, ours = f"bisect {words[1]}", _AFTER_BISECT.get(words[1])
        if ours and words[1] != "reset" and shutil.which(words[1]):  # A program of the user's has that name.
            return None
    else:
        typed, ours = "".join(words[:1]), _INSTEAD_OF_A_COMMAND.get("".join(words[:1]))
    return f"There is no `{typed}` here; the nearest is `culprit-mcp {ours}`." if ours else None
