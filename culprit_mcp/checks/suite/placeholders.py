"""Fills in `{task}`, `{id}` and `{seed}` in the command that runs a task."""

import re

_TOKEN = re.compile(r"""\\.|["']|(?<!\$)\{(?P<name>task|id|seed)\}""")
_VARIABLES = {"task": "CULPRIT_TASK", "id": "CULPRIT_TASK_ID", "seed": "CULPRIT_SEED"}
# How a variable is written so that it stays one word: outside quotes, and within each kind.
_EXPANSIONS = {"": '"${%s}"', '"': "${%s}", "'": "'\"${%s}\"'"}


def filled(command: str) -> str:
    """Placeholders become variables, quoted to suit their place, so that no file name is read as shell code."""
    open_quote = ""

    def fill(token: re.Match[str]) -> str:
        nonlocal open_quote
        if name := token["name"]:
            if name == "task" and _is_inside_a_path(token):
                name = "id"
            return _EXPANSIONS[open_quote] % _VARIABLES[name]
        if token[0] == open_quote:
            open_quote = ""
        elif token[0] in ("'", '"') and not open_quote:
            open_quote = token[0]
        return token[0]

    return _TOKEN.sub(fill, command)


def _is_inside_a_path(token: re.Match[str]) -> bool:
    """In `tasks/{task}.json` the rest of the path is there already."""
    before, after = token.string[: token.start()], token.string[token.end() :]
    return before.endswith("/") or bool(re.match(r"\.\w", after))
