"""Takes the secrets that were typed into a search's commands out of its stored plan, and puts them back to run it."""

import os
import re
from collections.abc import Callable
from functools import cache
from typing import Any

from culprit_mcp.request import OPTIONS_WITH_SECRETS
from culprit_mcp.text import without_secrets
from shadow.known_secrets import MASK, known
from shadow.secret_shapes import secrets_in_command

_GIVEN_AGAIN = "CULPRIT_SECRET_"
StoredPlan = dict[str, Any]
# By search. The MCP server lives on, so it need not be told again.
_remembered: dict[str, list[str]] = {}


def without_typed_secrets(plan: StoredPlan) -> StoredPlan:
    """Each becomes a numbered gap. `secret_sources` names, for each, the variable that held the same value."""
    typed = "\n".join([*_typed_options(plan).values(), *plan["readings"]])
    found = {*secrets_in_command(typed), *known().values_in(typed)}
    used: list[str] = []

    def gap(secret: str) -> str:
        if secret not in used:
            used.append(secret)
        return _gap(plan, used.index(secret) + 1)

    plan = _replaced(plan, sorted(found, key=len, reverse=True), gap)
    _remembered[plan["id"]] = used
    names = {value: name for name, value in known().by_name.copy().items()}
    quoting_output = {field: without_secrets(plan[field]) for field in ("notes", "narrowing")}
    return plan | {"secret_sources": [names.get(value) for value in used]} | quoting_output


def with_typed_secrets(plan: StoredPlan) -> StoredPlan:
    """`lacking` lists the variables in which those that cannot be had must be given again."""
    remembered = dict(enumerate(_remembered.get(plan["id"], []), 1))
    lacking = []
    by_gap = {}
    for number, source in enumerate(plan.get("secret_sources", []), 1):
        variable = f"{_GIVEN_AGAIN}{number}"
        secret = remembered.get(number) or _given_again().get(variable) or known().by_name.get(source)
        if secret:
            known().learn(secret)
        else:
            lacking.append(variable)
        by_gap[_gap(plan, number)] = secret or MASK
    plan = _replaced(plan, list(by_gap), lambda gap: by_gap[gap])
    for text in _typed_options(plan).values():  # Format 1 stored them whole.
        known().learn_command(text)
    return plan | {"lacking": lacking}


def _gap(plan: StoredPlan, number: int) -> str:
    """The id is random, so no typed text can pose as a gap."""
    return f"[redacted {plan['id']} {number}]"


def _typed_options(plan: StoredPlan) -> dict[str, str]:
    return {option: plan["request"][option] for option in OPTIONS_WITH_SECRETS if plan["request"].get(option)}


def _replaced(plan: StoredPlan, texts: list[str], replacement: Callable[[str], str]) -> StoredPlan:
    """The plan with each of `texts` replaced, wherever it stands in a command or an address."""
    if not texts:
        return plan
    pattern = re.compile("|".join(map(re.escape, texts)))

    def change(typed: str) -> str:
        return pattern.sub(lambda match: replacement(match[0]), typed)

    options = {option: change(typed) for option, typed in _typed_options(plan).items()}
    return plan | {"request": plan["request"] | options, "readings": list(map(change, plan["readings"]))}


@cache
def _given_again() -> dict[str, str]:
    """They leave the environment, since runs that differ in a variable are not reused."""
    return {name: os.environ.pop(name) for name in list(os.environ) if name.startswith(_GIVEN_AGAIN)}
