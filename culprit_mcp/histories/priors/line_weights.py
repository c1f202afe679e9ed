"""How suspect each line of today's files is, from how the failing run executed it.

A weight of 1 is for a line that every failing test ran. A line at the top level of a module runs whenever the module
is imported, which says little, so it is weighed by whether the code that ran uses the names that it defines.
"""

from collections import defaultdict

from culprit_mcp.histories.alignment import Act
from culprit_mcp.histories.blame import Fate, Touch
from culprit_mcp.histories.executed import Ran
from culprit_mcp.histories.outline import Outline, Statement, outline_of, without_types, words_in

_BY_HOW_IT_RAN = {
    Ran.IN_FAILURES_MOSTLY: 4.0,
    Ran.IN_EVERY_FAILURE: 1.0,
    Ran.IN_SOME_FAILURES: 0.3,
    Ran.MAYBE: 0.2,
    Ran.WHILE_LOADING: 0.2,  # In a function, such as a decorator or one that fills a table.
    Ran.IN_PASSES: 0.01,  # It may have filled a cache.
}
_NOT_RUN = 0.001
# Statements outside functions, by whether code that ran uses a name of theirs. The code that uses a value may lie in a
# file that did not change, and so was not traced.
_USED_VALUE = 0.7
_OTHER_VALUE = 0.1
_USED_DEFINITION = 0.15  # An import, or the head of a class.
_OTHER_DEFINITION = 0.005
_STEPS_OF_USE = 3  # A value is also used if it goes into one that is, as the parts of a pattern do.
_BESIDE_A_REMOVAL = 0.7  # Removed code would have run where its neighbours did, unless it was a branch of its own.
# The head of a function, against its body. Changes to types alone often led falsely in real histories.
_HEAD = 0.5
_ONLY_TYPES = 0.02
_RAN_FOR_THE_FAILURE = (Ran.IN_FAILURES_MOSTLY, Ran.IN_EVERY_FAILURE, Ran.IN_SOME_FAILURES)


class LineWeights:
    """The weights of the lines of the files that ran. Lines are counted from 0."""

    def __init__(self, texts: dict[str, str], executed: dict[str, dict[int, Ran]], output: str) -> None:
        self._outlines: dict[str, Outline] = {path: outline_of(path, text) for path, text in texts.items()}
        self._ways: dict[Statement, Ran] = {}
        for path, outline in self._outlines.items():
            for statement in outline.statements:
                ways = [executed[path][line + 1] for line in statement.lines if line + 1 in executed[path]]
                if ways:
                    self._ways[statement] = max(ways, key=_BY_HOW_IT_RAN.__getitem__)
        self._used = self._names_in_use(output)
        self._weights: dict[Statement, float] = {}
        for outline in self._outlines.values():
            self._weigh_file(outline)

    def of(self, touch: Touch) -> tuple[Statement | None, float]:
        """The statement on which a touch bears, and how suspect it is for that. None if it bears on no code."""
        outline = self._outlines[touch.path]
        if touch.act is Act.REMOVED or touch.place.fate is Fate.GONE:
            statement = max(outline.around(touch.place.line), key=self._weights.__getitem__, default=None)
            share = _BESIDE_A_REMOVAL
        else:
            statement = outline.by_line.get(touch.place.line)
            share = _share_of_a_head(touch) if statement and statement.is_function else 1
        if not statement:
            return None, 0
        weight = self._weights[statement] * share
        if weight < _USED_VALUE and self._loses_a_used_name(touch):
            weight = _USED_VALUE
        return statement, weight

    def statements_that_ran(self) -> list[tuple[str, Statement]]:
        """Each with its path. Those of imports are left out."""
        return [
            (path, statement)
            for path, outline in self._outlines.items()
            for statement in outline.statements
            if self._ways.get(statement) in _RAN_FOR_THE_FAILURE
        ]

    def _loses_a_used_name(self, touch: Touch) -> bool:
        """What went from the top level of a module or a class may be missed by code that ran somewhere else."""
        if not touch.removed or touch.act not in (Act.WROTE, Act.REMOVED):
            return False
        outline = self._outlines[touch.path]
        if all(statement.function for statement in outline.around(touch.place.line)):
            return False
        lost = _names_defined(touch.path, touch.removed) - _names_defined(touch.path, touch.written)
        present = outline.by_line.get(touch.place.line)
        is_within_a_statement = present is not None and present.lines.start < touch.place.line
        return not is_within_a_statement and any(name in self._used or _is_called_unseen(name) for name in lost)

    def _names_in_use(self, output: str) -> set[str]:
        used = words_in(output)
        values = defaultdict(list)
        for statement, way in self._ways.items():
            if way in _RAN_FOR_THE_FAILURE and not statement.is_import:
                used |= words_in(statement.text)
                if statement.function:  # Its parameters' defaults.
                    used |= words_in(statement.function.text)
            elif not (statement.function or statement.is_function or statement.is_import):
                for name in _names_of(statement):
                    values[name].append(statement)
        for _ in range(_STEPS_OF_USE):
            reached = [statement for name in used & values.keys() for statement in values.pop(name)]
            used |= {word for statement in reached for word in words_in(statement.text)}
        return used

    def _weigh_file(self, outline: Outline) -> None:
        """From the end, since a block's head depends on its body, and a decorator on what follows it."""
        following = _NOT_RUN
        for statement in reversed(outline.statements):
            weight = self._weigh(statement)
            if statement.text.startswith("@"):
                weight = max(following, _OTHER_DEFINITION)
            self._weights[statement] = following = weight

    def _weigh(self, statement: Statement) -> float:
        way = self._ways.get(statement)
        body = max((self._weights[child] for child in statement.children), default=_NOT_RUN)
        if statement.is_function:  # Its head runs when it is defined, but matters when it is called.
            if statement.children:
                return body
            return self._weigh_at_top_level(statement) if way is Ran.WHILE_LOADING else self._weigh_by(way)
        if way is None:  # A head such as `else:` has no code of its own.
            return body
        if statement.function or way in _RAN_FOR_THE_FAILURE:
            return self._weigh_by(way)
        return self._weigh_at_top_level(statement)

    @staticmethod
    def _weigh_by(way: Ran | None) -> float:
        return _BY_HOW_IT_RAN[way] if way else _NOT_RUN

    def _weigh_at_top_level(self, statement: Statement) -> float:
        is_used = not self._used.isdisjoint(_names_of(statement))
        if statement.is_import or statement.is_class or statement.is_function:
            return _USED_DEFINITION if is_used else _OTHER_DEFINITION
        return _USED_VALUE if is_used else _OTHER_VALUE


def _names_of(statement: Statement) -> set[str]:
    """Its own, and those of the values that it is a part of, as a line of a JavaScript table is."""
    names = set(statement.defines)
    parent = statement.parent
    while parent and not parent.is_class:
        names |= parent.defines
        parent = parent.parent
    return names


def _names_defined(path: str, code: str) -> set[str]:
    statements = outline_of(path, code).statements
    return {name for statement in statements if not statement.function for name in statement.defines}


def _is_called_unseen(name: str) -> bool:
    """As Python calls `__eq__`, though no line names it."""
    return name.startswith("__") and name.endswith("__")


def _share_of_a_head(touch: Touch) -> float:
    if without_types(touch.written) == without_types(touch.removed):
        return _ONLY_TYPES
    return _HEAD
