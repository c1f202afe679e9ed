"""Reads a prompt's eval set: our own list of `cases`, a promptfoo config, or rows of CSV, JSON or JSON lines."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from culprit_mcp.checks.prompt.case import Case, case_from
from culprit_mcp.checks.prompt.named_files import NamedFiles
from culprit_mcp.checks.prompt.rows import MAX_CASES, fields_of
from culprit_mcp.checks.prompt.templates import Style, mentions
from culprit_mcp.documents.files import load_document
from culprit_mcp.documents.values import as_text, without_blanks
from culprit_mcp.other_tools import culprit_ai
from shadow.errors import UserError

_INPUT = "input"
_THRESHOLD_OF_CULPRIT_AI = 0.5


@dataclass(frozen=True)
class EvalSet:
    """The cases, and the rules by which their variables are filled in."""

    cases: list[Case]
    style: Style
    unchecked: list[str]  # The ids of cases that were left out, since nothing must hold of their replies.

    def for_prompts(self, texts: list[str], *, are_chats: bool) -> list[Case]:
        """Each case's message goes into the prompt if that has a place for it, and otherwise follows it.

        `texts` are the prompts of both ends together, since a version that lost its placeholder may be the culprit.
        """
        names = {_INPUT}.union(*(case.variables for case in self.cases))
        used = {name for name in names if any(mentions(text, name) for text in texts)}
        if self.style in ("rows", "promptfoo"):
            return [_with_a_message(case, used) for case in self.cases]
        if are_chats and _INPUT in used:
            return list(map(self._with_its_input_as_a_variable, self.cases))
        return self.cases

    def _with_its_input_as_a_variable(self, case: Case) -> Case:
        variables = {_INPUT: case.message(self.style)} | case.variables
        return case.model_copy(update={_INPUT: "", "variables": variables})


def load_eval_set(content: bytes, name: str, files: NamedFiles, conventions: str) -> EvalSet:
    document = load_document(content, name)
    style: Style
    match document:
        case {"cases": [_, *_] as entries}:
            style = "culprit-ai" if conventions == culprit_ai.CONVENTIONS else "culprit-mcp"
            cases = [_own_case(entry, number, name, style) for number, entry in enumerate(entries, 1)]
        case {"tests": tests}:
            style = "promptfoo"
            if unsupported := sorted(document.keys() & {"scenarios", "extensions"}):
                raise UserError(f"{name} uses {unsupported[0]}, which is not supported; run promptfoo as the command.")
            defaults = without_blanks(document).get("defaultTest", {})
            defaults = files.document(defaults) if isinstance(defaults, str) else defaults
            cases = _row_cases(tests, defaults if isinstance(defaults, dict) else {}, files, name)
        case _:
            style = "rows"
            cases = _row_cases(document, {}, files, name) if isinstance(document, list) else []
    if not cases:
        raise UserError(f"{name} has no cases; list them under `cases:`, each with id, input and assertions.")
    if twice := [own for own, count in Counter(case.id for case in cases).items() if count > 1]:
        raise UserError(f"{name} has two cases with the id {twice[0]!r}; rename one.")
    if not any(case.assertions for case in cases):
        remedy = "add assertions, or to a table's first line a column named expected"
        raise UserError(f"No case of {name} says what to expect; {remedy}.")
    if conventions == culprit_ai.CONVENTIONS and style != "promptfoo":
        cases = list(map(_by_the_rules_of_culprit_ai, cases))
    unchecked = [case.id for case in cases if not case.assertions]
    return EvalSet([case for case in cases if case.assertions], style, unchecked)


def _own_case(entry: object, number: int, name: str, style: Style) -> Case:
    if style == "culprit-ai" and isinstance(entry, dict) and isinstance(entry.get("assertions"), list):
        entry = entry | {"assertions": list(map(_without_notes, entry["assertions"]))}
    case = case_from(entry, number, name)
    if not case.input and not case.variables:
        raise UserError(f"{name}, case {case.id!r}: input is missing; correct it.")
    return case


def _without_notes(assertion: object) -> object:
    if not isinstance(assertion, dict):
        return assertion
    return {key: value for key, value in assertion.items() if key in ("type", "value", "threshold")}


def _row_cases(tests: Any, defaults: dict[str, Any], files: NamedFiles, name: str) -> list[Case]:
    cases: list[Case] = []
    named: Counter[str] = Counter()
    for number, (source, row) in enumerate(_rows(tests, files, name), 1):
        for fields in fields_of(row, number, defaults, files, source):
            named[fields["id"]] += 1
            if named[fields["id"]] > 1 and "id" not in row:  # Descriptions need not differ.
                fields["id"] += f" #{named[fields['id']]}"
            cases.append(case_from(fields, number, source))
            if len(cases) > MAX_CASES:
                raise UserError(f"{name} has more than {MAX_CASES:,} cases; search with a part of them.")
    return cases


def _rows(tests: Any, files: NamedFiles, name: str) -> Iterator[tuple[str, Any]]:
    """Each with the name of its file."""
    for entry in tests if isinstance(tests, list) else [tests]:
        if not isinstance(entry, str):
            yield name, entry
        elif entry:
            for source in files.matching(entry):
                rows = files.document(source)
                yield from ((source, row) for row in (rows if isinstance(rows, list) else [rows]))


def _with_a_message(case: Case, used: set[str]) -> Case:
    """Its `input`, or else its only variable."""
    name = _INPUT if _INPUT in case.variables or len(case.variables) != 1 else next(iter(case.variables))
    if name in case.variables and name not in used:
        return case.model_copy(update={_INPUT: as_text(case.variables[name])})
    if case.variables and used.isdisjoint(case.variables):
        remedy = f"put {{{{{next(iter(case.variables))}}}}} into the prompt, or name the user's message {_INPUT}"
        raise UserError(f"The prompt uses no variable of case {case.id!r}; {remedy}.")
    return case


def _by_the_rules_of_culprit_ai(case: Case) -> Case:
    assertions = []
    for assertion in case.assertions:
        changes: dict[str, object] = {}
        if assertion.kind == "contains":
            changes["type"] = assertion.type.replace("contains", "icontains")
        if assertion.kind == "regex":
            changes["value"] = f"(?m){assertion.value}"
        if "threshold" not in assertion.model_fields_set:
            changes["threshold"] = _THRESHOLD_OF_CULPRIT_AI
        assertions.append(assertion.model_copy(update=changes))
    return case.model_copy(update={"assertions": assertions})
