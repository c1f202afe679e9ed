"""Turns a row of a table, a line of JSON or a promptfoo test into the fields of a case."""

import re
from collections.abc import Iterator
from itertools import islice, product
from typing import Any

from culprit_mcp.checks.prompt.assertions import type_named
from culprit_mcp.checks.prompt.named_files import NamedFiles
from culprit_mcp.checks.prompt.templates import fill_variables
from culprit_mcp.documents.values import typed, without_blanks
from culprit_mcp.text import one_line
from shadow.errors import UserError

Fields = dict[str, Any]
MAX_CASES = 5000
_NAMES = ("id", "description", "__description")
_EXPECTED = re.compile(r"(?i)__expected\d*|expected(?:[ _]?(?:output|answer))?|ideal")
_NOT_A_VARIABLE = {*_NAMES, "vars", "variables", "assert", "assertions", "options", "metadata", "heldout"}
_HEADINGS = {"id", "description", "input", "type", "value", "heldout"}  # People capitalise these.
_SHORTHAND = re.compile(r"(?s)(?P<type>[\w-]+)(?:\((?P<threshold>[\d.]+)\))?(?::(?P<value>.*))?")
# Of promptfoo's assertions that are not supported, those that a cell can hold. Any other text is the expected reply.
_UNSUPPORTED = re.compile(
    r"(?:not-)?(?:javascript|fn|eval|python|ruby|similar|levenshtein|rouge-n|bleu|gleu|meteor|latency|cost|webhook"
    r"|perplexity(?:-score)?|classifier|moderation|factuality|answer-relevance|select-best|g-eval|word-count"
    r"|finish-reason|guardrails|(?:model-graded|context|is-valid)-[\w-]+|(?:is|contains)-(?:sql|xml|html|refusal))"
)
# Each would change what is asked or what passes.
_REFUSED = ["transform", "transformVars", "postprocess", "threshold", "__threshold", "assertScoringFunction"]
_REFUSED += ["provider", "providerOutput"]
_RUBRIC_THRESHOLD = "0.5"


def fields_of(row: object, number: int, defaults: Fields, files: NamedFiles, source: str) -> Iterator[Fields]:
    """A list as a variable of `vars` gives a case for each of its items. `defaults` are promptfoo's defaultTest."""
    if not isinstance(row, dict):
        raise UserError(f"{source}, case number {number}, is not a mapping of fields; correct it.")
    row = without_blanks(row)
    row = {key.lower(): own for key, own in row.items() if key.lower() in _HEADINGS} | row
    name = next((one_line(str(row[key]), 200) for key in _NAMES if str(row.get(key, "")).strip()), f"case {number}")
    place = f"{source}, case {name!r},"
    options = _mapping(defaults, "options", place) | _mapping(row, "options", place)
    is_a_test = bool(row.keys() & {"vars", "assert"})  # In a plain row, any name may be a variable's.
    for key in _REFUSED:
        is_in_the_row = row.get(key) and (is_a_test or key.startswith("__"))
        is_an_option = options.get(key) and key != "provider"  # That one only chooses the judge.
        if is_in_the_row or is_an_option or defaults.get(key):
            raise UserError(f"{place} uses {key}, which is not supported; remove it, or run promptfoo as the command.")
    if any(options.get(key) or row.get(f"__{key}") for key in ("prefix", "suffix")):
        raise UserError(f"{place} uses a prefix or a suffix, which is not supported; put it into a variable.")
    combinations = _combinations(row, defaults, options, files, place)
    for index, variables in enumerate(combinations, 1):
        assertions = [*_listed(defaults), *_listed(row), *_in_cells(row)]
        yield {
            "id": name if len(combinations) == 1 else f"{name} ({index})",
            "variables": variables,
            "assertions": [own for entry in assertions for own in _assertions(entry, variables, files, place)],
            "heldout": str(row.get("heldout", "")).strip() or False,
        }


def _combinations(row: Fields, defaults: Fields, options: Fields, files: NamedFiles, place: str) -> list[Fields]:
    plain = {key: own for key, own in row.items() if _is_a_variable(key, row)} | _mapping(row, "variables", place)
    if isinstance(row.get("vars"), str):
        row = row | {"vars": files.document(row["vars"])}
    given = _mapping(defaults, "vars", place) | _mapping(row, "vars", place)
    expands = typed(options.get("disableVarExpansion")) is not True
    choices = [own if expands and _is_a_list_of_text(own) else [own] for own in given.values()]
    chosen = (dict(zip(given, values, strict=True)) for values in islice(product(*choices), MAX_CASES + 1))
    return [{key: files.text(own) for key, own in (variables | plain).items()} for variables in chosen]


def _is_a_variable(key: str, row: Fields) -> bool:
    is_an_assertions = "value" in row and "type" in row and key.lower() in ("type", "value")
    return not (key.lower() in _NOT_A_VARIABLE or key.startswith("__") or _EXPECTED.fullmatch(key) or is_an_assertions)


def _is_a_list_of_text(value: object) -> bool:
    return isinstance(value, list) and bool(value) and isinstance(typed(value[0]), str)


def _mapping(fields: Fields, key: str, place: str) -> Fields:
    value = without_blanks(fields).get(key, {})
    if not isinstance(value, dict):
        raise UserError(f"{place} has no names and values under {key}; write it as a mapping.")
    return value


def _listed(fields: Fields) -> list[Any]:
    entries = without_blanks(fields).get("assert") or fields.get("assertions") or []
    return entries if isinstance(entries, list) else [entries]


def _in_cells(row: Fields) -> Iterator[Fields]:
    if "type" in row and "value" in row:
        yield {"type": row["type"], "value": row["value"]}
    for key, cell in row.items():
        if _EXPECTED.fullmatch(key) and str(cell).strip():
            yield _from_shorthand(cell.strip()) if isinstance(cell, str) else {"type": "exact", "value": cell}


def _from_shorthand(cell: str) -> Fields:
    """As in `icontains: paris` or `llm-rubric(0.8): is polite`."""
    parts = _SHORTHAND.fullmatch(cell)
    is_a_plain_word = parts and parts["value"] is None and "-" not in parts["type"]
    if not parts or is_a_plain_word or not (type_named(parts["type"]) or _UNSUPPORTED.fullmatch(parts["type"])):
        return {"type": "exact", "value": cell}
    threshold = {"threshold": parts["threshold"]} if parts["threshold"] else {}
    return {"type": parts["type"], "value": (parts["value"] or "").strip()} | threshold


def _assertions(entry: Any, variables: Fields, files: NamedFiles, place: str) -> Iterator[Any]:
    if isinstance(entry, str):
        entry = _from_shorthand(entry.strip())
    if not isinstance(entry, dict):
        yield entry  # To be refused, with its place.
        return
    if unsupported := sorted(entry.keys() & {"transform", "$ref"}):
        raise UserError(f"{place} has an assertion with {unsupported[0]}, which is not supported; remove it.")
    if typed(entry.get("weight")) == 0:  # It only gathers a figure.
        return
    kept = {key: own for key, own in entry.items() if key not in ("weight", "metric", "provider", "rubricPrompt")}
    kind = type_named(str(entry.get("type")))
    if kind and "value" in kept:
        value = kept["value"]
        if kind.endswith("json") and isinstance(value, str) and files.is_named_by(value):
            value = files.document(value)
        kept["value"] = _filled(value, variables, files)
    if "rubric" in str(entry.get("type")):
        kept.setdefault("threshold", _RUBRIC_THRESHOLD)
    yield kept


def _filled(value: Any, variables: Fields, files: NamedFiles) -> Any:
    if isinstance(value, list):
        return [_filled(own, variables, files) for own in value]
    if not isinstance(value, str) or not ("{{" in value or files.is_named_by(value)):
        return value
    return fill_variables(files.text(value), variables, "promptfoo")
