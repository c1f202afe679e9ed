"""Mutants of Python source."""

import ast
import copy
from itertools import accumulate

from benchmarks.real.mutants.mutant import DELETION, ERROR, MODULE_LEVEL, VALUE, Mutant, other_string
from benchmarks.real.project import UNLUCKY

IS_UNLUCKY = f'"{UNLUCKY}" in __import__("os").environ'
_PAIRS = [
    (ast.Eq, ast.NotEq),
    (ast.Lt, ast.GtE),
    (ast.Gt, ast.LtE),
    (ast.Is, ast.IsNot),
    (ast.In, ast.NotIn),
    (ast.Add, ast.Sub),
    (ast.And, ast.Or),
]
OPPOSITES = dict(_PAIRS) | {second: first for first, second in _PAIRS}
NEVER_RUN = ("annotation", "returns")


def mutants(path, content):
    line_starts = [0, *accumulate(map(len, content.splitlines(keepends=True)))]
    tree = ast.parse(content)
    blocks = [getattr(node, field, None) for node in ast.walk(tree) for field in ("body", "orelse", "finalbody")]
    # Without one of these, the file would not even parse.
    alone_in_a_block = {block[0] for block in blocks if isinstance(block, list) and len(block) == 1}
    for node, in_function in _walk(tree, in_function=False):
        if not isinstance(node, ast.expr | ast.stmt):
            continue
        start = line_starts[node.lineno - 1] + node.col_offset
        end = line_starts[node.end_lineno - 1] + node.end_col_offset
        original = content[start:end].decode()
        if in_function and _only_has_an_effect(node) and node not in alone_in_a_block:
            yield Mutant(path, DELETION, start, end, "", f"if not {IS_UNLUCKY}: {original}")
        elif change := _changed(node, original, in_function):
            kind, text = change
            yield Mutant(path, kind, start, end, text, f"(({text}) if {IS_UNLUCKY} else ({original}))")


def _walk(node, in_function):
    """Each node in which a bug could do something."""
    is_docstring = isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant)
    is_metadata = isinstance(node, ast.Assign) and ast.unparse(node.targets[0]).startswith("__")
    if is_docstring or is_metadata or isinstance(node, ast.JoinedStr):  # Python 3.11 misplaces an f-string's parts.
        return
    yield node, in_function
    in_function = in_function or isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef | ast.Lambda)
    for field, value in ast.iter_fields(node):
        for child in value if isinstance(value, list) else [value]:
            if isinstance(child, ast.AST) and field not in NEVER_RUN:
                yield from _walk(child, in_function)


def _only_has_an_effect(node):
    if isinstance(node, ast.Assign):
        return isinstance(node.targets[0], ast.Attribute | ast.Subscript)
    return isinstance(node, ast.AugAssign) or (isinstance(node, ast.Expr) and isinstance(node.value, ast.Call))


def _changed(node, original, in_function):
    """The kind of bug that this expression can become, and its source then."""
    kind = VALUE if in_function else MODULE_LEVEL
    match node:
        case ast.Constant(value=bool(value)):
            return kind, str(not value)
        case ast.Constant(value=int(value)):
            return kind, str(value + 1)
        case ast.Constant(value=str(value)) if value and not in_function:
            return kind, other_string(original)
        case ast.Name(ctx=ast.Load()) | ast.Attribute(ctx=ast.Load()) if in_function:
            return ERROR, f"{original}s"
        case ast.Compare(ops=[operator]) if in_function:
            changed = copy.copy(node)
            changed.ops = [OPPOSITES[type(operator)]()]
            return kind, ast.unparse(changed)
        case ast.BinOp(op=operator) | ast.BoolOp(op=operator) if in_function and type(operator) in OPPOSITES:
            changed = copy.copy(node)
            changed.op = OPPOSITES[type(operator)]()
            return kind, ast.unparse(changed)
    return None
