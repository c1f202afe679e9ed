"""Turns what was typed after pi's /bisect into a call of the command line."""

import json
import os
import re
import shlex
import sys

from culprit_mcp.hosts.programs import PROGRAM, script

# Only some of our options, since others, such as --file and --model, are as likely to be the command's own.
_OPTION = re.compile(
    r"(?:^|\s)--(?:from|runs|timeout|revert|fix|confidence|deterministic|session|setup|link|pin|workers|max-runs"
    r"|time-budget|no-reuse|good|bad)(?=[\s=]|$)"
)


def arguments(typed: str) -> list[str]:
    """The command may be quoted. If it is not, it runs up to the first of our options, exactly as typed."""
    typed = typed.strip()
    if re.match(r"gc(?:\s+--|$)", typed):
        return [*shlex.split(typed), "--json"]
    return ["bisect", *_command_and_options(typed), "--json", "--progress", "json"]


def _command_and_options(typed: str) -> list[str]:
    if not typed:
        return []
    if typed.startswith(('"', "'", "--")):
        words = shlex.split(typed)
        # In `"./my tests" -v`, the quotes are part of the command.
        if len(words) == 1 or words[0].startswith("--") or words[1].startswith("--"):
            return words
    option = _OPTION.search(typed)
    end = option.start() if option else len(typed)
    return [typed[:end].strip(), *shlex.split(typed[end:])]


def main() -> None:
    hand_over(sys.argv[1])


def hand_over(typed: str) -> None:
    try:
        words = arguments(typed)
    except ValueError:
        print(json.dumps({"status": "error", "message": 'A quote is not closed; write /bisect "npm test" --runs 2.'}))
        sys.exit(2)
    os.execv(script(PROGRAM), [PROGRAM, *words])


if __name__ == "__main__":
    main()
