"""Takes the secrets that were typed into a search's commands out of its stored plan, and puts them back to run it."""

import os
import re
from collections.abc import Callable
from functools import cache
from typing import Any

from culprit_mcp.text import without_secrets
from shadow.known_secrets import MASK, known
from shadow.secret_shapes import secrets_in_command

TYPED_OPTIONS = ("command", "task_command", "setup", "base_url", "scheduler")
_GIVEN_AGAIN = "CULPRIT_SECRET_"
StoredPlan = dict[str, Any]
# By search. The MCP server lives on, so it need not be told again.
_remembered: dict[str, list[str]] = {}


def without_typed_secrets(plan: StoredPlan) -> StoredPlan:
    """Each becomes a numbered gap. `secret_sources` names, for each, the variable that held the same value."""
    typed = "\n".join(filter(None, [*(plan["request"][option] for option in TYPED_OPTIONS), *plan["readings"]]))
    found = {*secrets_in_command(typed), *known().values_in(typed)}
    pattern = "|".join(map(re.escape, sorted(found, key=len, reverse=True)))
    used: list[str] = []

    def gap(match: re.Match[str]) -> str:
        if match[0] not in used:
            used.append(match[0])
        return _gap(plan, used.index(match[0]) + 1)

    if found:
        plan = _with_typed_texts(plan, lambda text: re.sub(pattern, gap, text))
    _remembered[plan["id"]] = used
    names = {value: name for name, value in known().by_name.copy().items()}
    return plan | {"secret_sources": [names.get(value) for value in used], "notes": without_secrets(plan["notes"])}


def with_typed_secrets(plan: StoredPlan) -> StoredPlan:
    """`lacking` lists the variables in which those that cannot be had must be given again."""
    remembered, lacking = dict(enumerate(_remembered.get(plan["id"], []), 1)), []
    values = {}
    for number, source in enumerate(plan.get("secret_sources", []), 1):
        variable = f"{_GIVEN_AGAIN}{number}"
        if value := remembered.get(number) or _given_again().get(variable) or known().by_name.get(source):
            known().learn(value)
        else:
            lacking.append(variable)
        values[_gap(plan, number)] = value or MASK
    pattern = "|".join(map(re.escape, values))
    if values:
        plan = _with_typed_texts(plan, lambda text: re.sub(pattern, lambda match: values[match[0]], text))
    for option in TYPED_OPTIONS:  # An earlier release stored them whole.
        known().learn_command(plan["request"].get(option) or "")
    return plan | {"lacking": lacking}


def _gap(plan: StoredPlan, number: int) -> str:
    """The id is random, so no typed text can pose as a gap."""
    return f"[redacted {plan['id']} {number}]"


def _with_typed_texts(plan: StoredPlan, change: Callable[[str], str]) -> StoredPlan:
    options = {option: change(text) for option in TYPED_OPTIONS if (text := plan["request"][option])}
    return plan | {"request": plan["request"] | options, "readings": list(map(change, plan["readings"]))}


@cache
def _given_again() -> dict[str, str]:
    """They leave the environment, since runs that differ in a variable are not reused."""
    return {name: os.environ.pop(name) for name in list(os.environ) if name.startswith(_GIVEN_AGAIN)}
