"""Tells the user how many paid calls a search may make, and asks before it makes many."""

from collections.abc import Callable
from typing import Any

from culprit_mcp.checks.check import Check
from culprit_mcp.ledger.records import CALLS_ALLOWED
from culprit_mcp.results import Question
from culprit_mcp.running.stops import NeedsAnswer
from culprit_mcp.workspace.control import Control


def allow_calls(check: Check[Any], control: Control, say: Callable[[str], None]) -> None:
    """Set the limit of the check's meter. A search that stopped at its limit gets as many again."""
    estimate, request, meter = check.estimated_calls(), check.request, check.meter
    if estimate is None:
        return
    most = max(check.records.read(CALLS_ALLOWED), default=0)
    if most <= meter.made:
        most = meter.made + estimate.most
    check.records.add(CALLS_ALLOWED, most)
    text = f"This search will make at most {most} provider calls, and usually needs up to {estimate.usual}."
    unasked = request.max_calls_without_confirmation
    if request.yes or most <= unasked:
        meter.limit = most
    elif estimate.usual <= unasked and meter.made < unasked:
        meter.limit = unasked
        text += f" It will ask before it makes more than {unasked}."
    else:
        question = Question(kind="cost", text=text, estimated_calls=most)
        if (control.ask(question) or "").lower() not in ("y", "yes"):
            raise NeedsAnswer(question)
        request.yes = True
        check.workspace.ledger.save_plan(check.plan)
        meter.limit = most
    say(text)


def may_ask_for_more(check: Check[Any]) -> bool:
    """Whether the limit that was reached was only that on unasked calls."""
    return check.meter.made < max(check.records.read(CALLS_ALLOWED))
