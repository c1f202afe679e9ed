"""The statements of a Python or JavaScript file, and how they nest.

It goes by indentation and a few patterns rather than by a parser, so that it reads every version and dialect of both.
What it gets wrong only blunts a clue.
"""

import re
from bisect import bisect_left
from collections.abc import Iterator
from dataclasses import dataclass, field

_JAVASCRIPT = re.compile(r"\.(?:[cm]?[jt]s|[jt]sx)$")
_STRING = r"""(?:"(?:\\.|[^"\\\n])*"|'(?:\\.|[^'\\\n])*')"""
_LONG_STRING = r'''(?:"""(?:\\.|[^\\])*?"""|\'\'\'(?:\\.|[^\\])*?\'\'\')'''
_PYTHON_TOKEN = re.compile(rf"(?s)(?P<comment>#[^\n]*)|{_LONG_STRING}|{_STRING}|\\\r?\n|[][(){{}}\n]")
_JAVASCRIPT_TOKEN = re.compile(rf"(?s)(?P<comment>//[^\n]*|/\*.*?\*/)|{_STRING}|\\.")
_DOCSTRING = re.compile(rf"(?s)[rRuU]?(?:{_LONG_STRING}|{_STRING})")
_WORD = re.compile(r"[^\W\d]\w*")

_MODIFIERS = (
    r"(?:(?:export|default|declare|abstract|public|private|protected|readonly|override|static|async|get|set) )*"
)
_CLASS = re.compile(rf"{_MODIFIERS}class\b *(?P<names>\w*)")
_IMPORT = re.compile(r"(?s)(?:from \S+ )?import\b(?P<names>.*)|(?:const|let|var) (?P<required>[^=]*)= *require\(")
_ASSIGNMENT = re.compile(rf"{_MODIFIERS}(?:(?:const|let|var|enum) )?(?P<names>[^=:(]+?) *(?:[-+|]?=(?!=)|:.|\{{$)")
_PYTHON_FUNCTION = re.compile(r"(?:async +)?def +(?P<names>\w+)")
_JAVASCRIPT_FUNCTION = re.compile(
    rf"{_MODIFIERS}(?:function\b[ *]*(?P<names>\w*)"
    r"|(?:(?:const|let|var) )?(?:[\w.]+\.)?(?P<bound>\w+) *[=:] *(?:async )?(?:function\b|(?:\(.*|\w+) *=>|\($)"
    r"|[*#]?(?!(?:if|for|while|switch|catch|with|return)\b)(?P<method>\w+) *(?:<.*>)?\([^\"'`]*\)(?::.*)? *\{$)"
)
_TYPE_ARGUMENTS = re.compile(r"(?<=\w)(?:\[[^][]*\]|<[^<>]*>)")
_ANNOTATION = re.compile(r"->.*|\??:[^,=(){]*")
_LONGEST_HEAD = 300  # Characters of a statement that the patterns look at, so that minified code cannot slow them.


def is_python(path: str) -> bool:
    return path.endswith(".py")


def is_javascript(path: str) -> bool:
    """TypeScript is included."""
    return bool(_JAVASCRIPT.search(path))


def words_in(text: str) -> set[str]:
    return set(_WORD.findall(text))


@dataclass(eq=False)
class Statement:
    """A logical line of Python, or one line of JavaScript. For one that opens a block, only its head."""

    lines: range  # From 0.
    text: str  # Without comments or indentation.
    indent: int
    parent: "Statement | None" = None
    children: list["Statement"] = field(default_factory=list)
    defines: set[str] = field(default_factory=set)  # The names that it binds, and maybe a few more.
    is_function: bool = False
    is_class: bool = False
    is_import: bool = False
    function: "Statement | None" = None  # The innermost that holds it.


@dataclass
class Outline:
    """A file's statements in order. Comments, docstrings and mere closing brackets belong to none."""

    statements: list[Statement]
    by_line: dict[int, Statement]
    within_docstrings: set[int]  # Their lines after the first.

    def around(self, line: int) -> list[Statement]:
        """The statements on both sides of the start of a line. If that is within a statement, just that one."""
        if line in self.within_docstrings:
            return []
        holder = self.by_line.get(line)
        if holder and holder.lines.start < line:
            return [holder]
        after = bisect_left(self.statements, line, key=lambda statement: statement.lines.start)
        return self.statements[max(after - 1, 0) : after + 1]


def outline_of(path: str, text: str) -> Outline:
    within_docstrings: set[int] = set()
    if is_python(path):
        statements = []
        for statement in _python_statements(text):
            if _DOCSTRING.fullmatch(statement.text):
                within_docstrings.update(statement.lines[1:])
            else:
                statements.append(statement)
        function_pattern = _PYTHON_FUNCTION
    else:
        statements = list(_javascript_statements(text))
        function_pattern = _JAVASCRIPT_FUNCTION
    for statement in statements:
        _classify(statement, function_pattern)
    _nest(statements)
    by_line = {line: statement for statement in statements for line in statement.lines}
    return Outline(statements, by_line, within_docstrings)


def without_comments(path: str, text: str) -> str:
    """Every line keeps its place. A file in another language is left as it is."""
    if not is_python(path) and not is_javascript(path):
        return text
    tokens = _PYTHON_TOKEN if is_python(path) else _JAVASCRIPT_TOKEN
    return tokens.sub(lambda token: "\n" * token[0].count("\n") if token["comment"] else token[0], text)


def without_types(head: str) -> str:
    """A line from the head of a function, less its annotations and its spaces."""
    count = 1
    while count:
        head, count = _TYPE_ARGUMENTS.subn("", head)
    return "".join(_ANNOTATION.sub("", head).split()).removesuffix(",")


def _python_statements(text: str) -> Iterator[Statement]:
    code = without_comments(".py", text) + "\n"
    depth = start = line = 0
    for token in _PYTHON_TOKEN.finditer(code):
        if token[0] in "([{":
            depth += 1
        elif token[0] in ")]}":
            depth = max(depth - 1, 0)
        elif token[0] == "\n" and depth == 0:
            written = code[start : token.end()]
            lines = range(line, line + written.count("\n"))
            start, line = token.end(), lines.stop
            if written.strip():
                yield Statement(lines, written.strip(), _indent_of(written))


def _javascript_statements(text: str) -> Iterator[Statement]:
    for line, written in enumerate(without_comments(".js", text).split("\n")):
        code = written.strip()
        if code.strip("()[]{};, "):
            # What follows a list of parameters over several lines, as in `): number {`, is within the function.
            yield Statement(range(line, line + 1), code, _indent_of(written) + code.startswith(")"))


def _indent_of(line: str) -> int:
    return 2 * (len(line) - len(line.lstrip(" \t")))  # Doubled, to leave room between two levels.


def _classify(statement: Statement, function_pattern: re.Pattern[str]) -> None:
    head = statement.text[:_LONGEST_HEAD]
    if match := function_pattern.match(head):
        statement.is_function = True
    elif match := _CLASS.match(head):
        statement.is_class = True
    elif match := _IMPORT.match(statement.text):
        statement.is_import = True
    else:
        match = _ASSIGNMENT.match(head)
    if match:
        statement.defines = words_in(" ".join(filter(None, match.groups())))


def _nest(statements: list[Statement]) -> None:
    open_blocks: list[Statement] = []
    for statement in statements:
        while open_blocks and open_blocks[-1].indent >= statement.indent:
            open_blocks.pop()
        if open_blocks:
            parent = statement.parent = open_blocks[-1]
            parent.children.append(statement)
            statement.function = parent if parent.is_function else parent.function
        open_blocks.append(statement)
