"""Real functions from installed packages, with the places where they can be edited and tests from their examples."""

import ast
import doctest
import io
import tokenize
from contextlib import redirect_stdout
from dataclasses import dataclass
from functools import cache, cached_property
from importlib.metadata import distribution
from textwrap import indent

# Each of these stands alone, and its docstrings hold examples.
MODULES = {
    "strutils": ("boltons", "boltons/strutils.py"),
    "iterutils": ("boltons", "boltons/iterutils.py"),
    "recipes": ("more-itertools", "more_itertools/recipes.py"),
    "itertoolz": ("toolz", "toolz/itertoolz.py"),
    "dicttoolz": ("toolz", "toolz/dicttoolz.py"),
}
_SLIPS = {
    "==": "!=", "!=": "==", "<": ">", ">": "<", "<=": "<", ">=": ">", "+": "-", "-": "+", "+=": "-=",
    "and": "or", "or": "and", "not": "", "True": "False", "False": "True", "0": "1", "1": "2", "2": "3",
    "list": "tuple", "tuple": "list", "append": "extend", "min": "max", "max": "min", "lower": "upper",
    "continue": "break", "break": "continue", "yield": "return", "items": "keys", "next": "list",
}  # fmt: skip
_ONE_LINERS = ast.Assign | ast.AugAssign | ast.Expr


@dataclass(frozen=True)
class Slip:
    """A small mistake: other text for a part of a line, or with `text` None the loss of the whole line."""

    line: int
    start: int
    end: int
    text: str | None


@dataclass(frozen=True)
class Definition:
    """A top-level function as its package has it. Lines count from 0."""

    module: str
    name: str
    source: str

    @cached_property
    def node(self):
        return ast.parse(self.source).body[0]

    @cached_property
    def body_tokens(self):
        tokens = tokenize.generate_tokens(io.StringIO(self.source).readline)
        return [token for token in tokens if token.start[0] > self.node.body[0].end_lineno]

    @cached_property
    def statement_ends(self):
        return [token.start[0] - 1 for token in self.body_tokens if token.type == tokenize.NEWLINE]

    @cached_property
    def slips(self):
        found = [
            Slip(token.start[0] - 1, token.start[1], token.end[1], _SLIPS[token.string])
            for token in self.body_tokens
            if token.string in _SLIPS and token.string not in self.locals
        ]
        blocks = [node.body for node in ast.walk(self.node) if isinstance(getattr(node, "body", None), list)]
        for block in blocks:
            lost = [each for each in block[1:] if isinstance(each, _ONE_LINERS) and each.lineno == each.end_lineno]
            found += [Slip(statement.lineno - 1, 0, 0, None) for statement in lost]
        return found

    @cached_property
    def locals(self):
        """Where each local variable is written, as (line, start, end)."""
        nodes = list(ast.walk(self.node))
        if any(isinstance(node, ast.JoinedStr | ast.Global | ast.Nonlocal) for node in nodes):
            return {}
        names = [node for node in nodes if isinstance(node, ast.Name)]
        stored = {name.id for name in names if isinstance(name.ctx, ast.Store)}
        stored -= {node.arg for node in nodes if isinstance(node, ast.arg)}
        stored -= {getattr(node, "name", None) for node in nodes}
        return {
            local: [(name.lineno - 1, name.col_offset, name.end_col_offset) for name in names if name.id == local]
            for local in sorted(stored)
        }

    @cached_property
    def names_used(self):
        return {node.id for node in ast.walk(self.node) if isinstance(node, ast.Name)}


@dataclass(frozen=True)
class Module:
    """`parts` are the file in order: a `Definition` for each function that can be edited, and the text between."""

    name: str
    parts: tuple
    globals: frozenset
    tests: dict  # For a function's name, the body of a test.
    containers: dict  # For a function's name, a call that returns a new list or dict, and the text of its value.

    @property
    def definitions(self):
        return [part for part in self.parts if isinstance(part, Definition)]

    @cached_property
    def unused_within(self):
        """Functions that nothing else in the file refers to, so that one can be moved or renamed by itself."""
        text = "".join(getattr(part, "source", part) for part in self.parts)
        used = {node.id for node in ast.walk(ast.parse(text)) if isinstance(node, ast.Name)}
        return {definition.name for definition in self.definitions} - used


@cache
def load(name):
    package, path = MODULES[name]
    text = distribution(package).locate_file(path).read_text()
    lines, parts, done = text.splitlines(keepends=True), [], 0
    for node in ast.parse(text).body:
        source = "".join(lines[node.lineno - 1 : node.end_lineno])
        is_plain = isinstance(node, ast.FunctionDef) and not node.decorator_list and source.isascii()
        if is_plain and ast.get_docstring(node) and not node.name.startswith("_") and "random" not in source:
            parts += ["".join(lines[done : node.lineno - 1]), Definition(name, node.name, source)]
            done = node.end_lineno
    parts.append("".join(lines[done:]))

    namespace = {"__name__": name}
    exec(text, namespace)
    tests, containers = {}, {}
    for definition in (part for part in parts if isinstance(part, Definition)):
        body, container = _test_from_examples(definition, namespace[definition.name])
        if body:
            tests[definition.name] = body
        if container:
            containers[definition.name] = container
    return Module(name, tuple(parts), frozenset(namespace), tests, containers)


def _test_from_examples(definition, function):
    """The docstring's examples as assertions, as far as they need no other function and always print the same."""
    scope, statements, container = {definition.name: function}, [], None
    for example in doctest.DocTestParser().get_examples(ast.get_docstring(definition.node)):
        source, wanted = example.source.strip(), example.want.strip()
        if example.options or "#" in source or "set" in source:
            break
        try:
            with redirect_stdout(io.StringIO()):
                value = eval(source, scope) if wanted else exec(source, scope)
        except Exception:
            break
        if not wanted:
            statements.append(source)
        elif repr(value) == wanted and not ("{" in wanted and ":" not in wanted):
            if not statements and isinstance(value, list | dict) and value and source.startswith(definition.name):
                container = source, wanted
            statements.append(f"self.assertEqual(repr({source}), {wanted!r})")
        else:
            break
    asserts = any(statement.startswith("self.") and definition.name in statement for statement in statements)
    return indent("\n".join(statements), " " * 8) if asserts else None, container
