"""Finds where a command's output says that something is missing."""

import os
import re

_MISSING = re.compile(
    r"(?i)(?:not|n't|unable to|failed to) (?:find|open|resolve|load|read|import|cd)|no such file|ENOENT"
    r"|not found|no module named|not exist|not a directory|no rule to make|\(Not Run\)|no tests were found"
)
# A path that is absolute or leads upwards, in quotes or bare.
_OUTER_PATH = re.compile(r"""(["'`])(?P<quoted>(?:/|\.\./)[^"'`\n]+)\1|(?<![\w.])(?P<bare>(?:/|\.\./)[^\s"'`:,()]+)""")


def misses_something(output: str) -> bool:
    return bool(_MISSING.search(output))


class Complaints:
    """The lines of an output that miss something."""

    def __init__(self, output: str) -> None:
        lines = output.split("\n")
        # The path may be on the line after the complaint.
        pairs = (lines[index : index + 2] for index, line in enumerate(lines) if misses_something(line))
        self._text = "\n".join(line for pair in pairs for line in pair)

    def outer_paths(self) -> list[str]:
        return [match["quoted"] or match["bare"] for match in _OUTER_PATH.finditer(self._text)]

    def mention(self, path: str) -> bool:
        """Whether they name the path, or its last part as a folder or a module."""
        name = re.escape(os.path.basename(path))
        return bool(re.search(rf"""(?m)(?<![\w.-])(?:{name}/|(?<=[/'"`]){name}(?![\w-])|{name}(?:: |$))""", self._text))

    def mention_exactly(self, absolute: str, relative: str) -> bool:
        """For a name such as .cache or coverage, which is common outside the project too."""
        pattern = rf"(?:{re.escape(absolute)}|(?<![\w./-])(?<!named ')(?:\./)?{re.escape(relative)})(?![\w.-])"
        return bool(re.search(pattern, self._text))
