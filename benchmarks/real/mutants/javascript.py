"""Mutants of JavaScript source, which Babel parses."""

import json
import re
import subprocess

from benchmarks.real.cache import node_modules
from benchmarks.real.mutants.mutant import DELETION, ERROR, MODULE_LEVEL, VALUE, Mutant, other_string
from benchmarks.real.project import UNLUCKY

IS_UNLUCKY = f"process.env.{UNLUCKY}"
PARSE = """
const source = require("fs").readFileSync(0, "ascii");
const options = { sourceType: "unambiguous", attachComment: false };
console.log(JSON.stringify(require("@babel/parser").parse(source, options).program));
"""
_PAIRS = [("===", "!=="), ("<", ">="), (">", "<="), ("+", "-"), ("&&", "||")]
OPPOSITES = dict(_PAIRS) | {second: first for first, second in _PAIRS}
FUNCTIONS = ("FunctionDeclaration", "FunctionExpression", "ArrowFunctionExpression", "ClassMethod", "ObjectMethod")
NOT_VALUES = ("key", "source")


def mutants(path, content):
    for node, in_function in _walk(_parse(content), in_function=False):
        start, end = node["start"], node["end"]
        original = content[start:end].decode()
        if in_function and node["type"] == "ExpressionStatement":
            yield Mutant(path, DELETION, start, end, "", f"if (!{IS_UNLUCKY}) {original}")
        elif change := _changed(node, content, in_function):
            kind, text = change
            yield Mutant(path, kind, start, end, text, f"({IS_UNLUCKY} ? {text} : {original})")


def _parse(content):
    installed = node_modules("parser", ("@babel/parser@7.26.2",))
    one_character_a_byte = re.sub(rb"[\x80-\xff]", b"_", content)
    return json.loads(subprocess.check_output(["node", "-e", PARSE], input=one_character_a_byte, cwd=installed.parent))


def _walk(node, in_function):
    """Each node in which a bug could do something."""
    if node.get("callee", {}).get("name") == "require":
        return
    yield node, in_function
    in_function = in_function or node["type"] in FUNCTIONS
    for field, value in node.items():
        for child in value if isinstance(value, list) else [value]:
            if isinstance(child, dict) and "type" in child and field not in NOT_VALUES:
                yield from _walk(child, in_function)


def _changed(node, content, in_function):
    """The kind of bug that this expression can become, and its source then."""

    def source(start, end):
        return content[start:end].decode()

    kind = VALUE if in_function else MODULE_LEVEL
    match node:
        case {"type": "BooleanLiteral", "value": value}:
            return kind, json.dumps(not value)
        case {"type": "NumericLiteral", "value": value}:
            return kind, str(value + 1)
        case {"type": "StringLiteral", "value": value} if value and not in_function:
            return kind, other_string(source(node["start"], node["end"]))
        case {"type": "CallExpression", "callee": callee} if in_function:
            return ERROR, f"{source(node['start'], callee['end'])}s{source(callee['end'], node['end'])}"
        case {"operator": operator, "left": left, "right": right} if in_function and operator in OPPOSITES:
            between = source(left["end"], right["start"]).replace(operator, OPPOSITES[operator])
            return kind, source(node["start"], left["end"]) + between + source(right["start"], node["end"])
    return None
