"""Tells, without a run, whether later work rests on what a culprit brought besides its fault.

A narrowed command cannot see that undoing all of the culprit breaks other tests.
"""

import re
from collections.abc import Collection
from posixpath import basename

from culprit_mcp.histories.history import tree_after
from culprit_mcp.histories.states import States
from culprit_mcp.search.space import Part
from culprit_mcp.trees.hunks import Hunk

_NAME = re.compile(r"[A-Za-z_]\w+")
_DECLARATION = re.compile(
    r"^\s*(?:(?:export|default|pub|async) )*"
    r"(?:def|class|function|fn|func(?: \([^()]*\))?|struct|enum|trait|interface|type)\*? +(\w+)"
)
_DEFINITION = re.compile(
    rf"{_DECLARATION.pattern}"
    r"|^(?:export |pub )?(?:(?:const|let|var|static) )?(?:[\w.]+\.)?(\w+) *(?::[^=]*)?=(?!=)"
    r"|^\s*(?:(?:async|static|get|set) )*(?!(?:if|for|while|switch|catch)\b)(\w+)\([^()]*\) *\{$"  # A method.
)


def later_work_needs_the_rest(states: States, node: int, responsible: Collection[Part]) -> bool:
    """Whether a line that was written since names something that the other hunks brought or changed."""
    space = states.space
    others = [space.diffs.hunk(part) for part in space.hunks(node) if part not in responsible]
    names = {name for hunk in others for name in _names_affected_by(hunk)}
    return _is_any_named_since(states, node, names, states.today)


def cure_takes_away_a_used_name(states: States, node: int, responsible: Collection[Part], cure: str) -> bool:
    """Whether the responsible hunks themselves brought a function or a class that a line written since names."""
    hunks = [states.space.diffs.hunk(part) for part in responsible]
    return _is_any_named_since(states, node, _declared(hunks, "+") - _declared(hunks, "-"), cure)


def _declared(hunks: list[Hunk], sign: str) -> set[str]:
    return {name for hunk in hunks for line in hunk.lines(sign) for name in _DECLARATION.findall(line)}


def _is_any_named_since(states: States, node: int, names: set[str], tree: str) -> bool:
    if not names:
        return False
    since = states.objects.diff(tree_after(states.history.nodes[node]), tree, "-U0").decode(errors="replace")
    written = (line for line in since.split("\n") if line.startswith("+") and not line.startswith("+++ "))
    return any(names.intersection(_NAME.findall(line)) for line in written)


def _names_affected_by(hunk: Hunk) -> set[str]:
    """What it defines, the definitions in which it changes a line, and its file if that is new."""
    names = set()
    if not hunk.file.old or hunk.file.is_rename:
        names.add(basename(hunk.file.path).partition(".")[0])
    around: set[str] = set()
    for line in hunk.text.split("\n"):
        if line.startswith(("+++ ", "--- ")):
            continue
        code = line.rpartition("@@")[2].lstrip() if line.startswith("@@") else line[1:]
        if definition := _DEFINITION.search(code):
            around = set(filter(None, definition.groups()))
        if line.startswith(("+", "-")) and code.strip():
            names |= around
    return names
