"""Our sentences name flags. A model that calls tools needs the arguments' names."""

import re

from culprit_mcp.options import flag
from culprit_mcp.request import OPTIONS, typed_name

_FLAGS = {flag(typed_name(name)): typed_name(name) for name in OPTIONS} | {
    "--hunks": "hunks",
    "--with-others": "with_others",
}
_COMMANDS = {"`culprit-mcp log`": "list_edits", "`resume`": "bisect_status(resume=true)"}
# What stands in backticks or quotes is the user's own text, and stays.
_QUOTED_OR_FLAG = re.compile(r"(`+).*?\1|(?<!\w)'[^']*'|(?<![\w-])--[a-z][a-z-]*")


def for_tools(sentence: str) -> str:
    def reworded(match: re.Match[str]) -> str:
        return f"`{_FLAGS[match[0]]}`" if match[0] in _FLAGS else _COMMANDS.get(match[0], match[0])

    return _QUOTED_OR_FLAG.sub(reworded, sentence)
