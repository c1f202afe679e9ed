"""Reads why a provider turned a call down."""

import re
import time
from collections.abc import Mapping
from contextlib import suppress
from email.utils import parsedate_to_datetime
from http import HTTPStatus

from culprit_mcp.checks.tasks.outages import is_about_the_account
from culprit_mcp.running.stops import Outage
from culprit_mcp.text import one_line
from shadow.redact import redact

_BAD_REQUEST = (HTTPStatus.BAD_REQUEST, HTTPStatus.NOT_FOUND, HTTPStatus.UNPROCESSABLE_ENTITY)
_PASSING_TROUBLE = (HTTPStatus.REQUEST_TIMEOUT, HTTPStatus.CONFLICT, HTTPStatus.TOO_MANY_REQUESTS)
_FILTER = re.compile(
    r"(?i)content[_ ](?:filter|policy|management policy)|ResponsibleAIPolicyViolation|invalid_prompt"
    r"|data_inspection_failed|PROHIBITED_CONTENT|requires moderation|input was flagged"
)


class BadRequest(Outage):
    """The provider found fault with the request itself."""


def is_from_a_filter(status: int, message: str) -> bool:
    return status in (HTTPStatus.BAD_REQUEST, HTTPStatus.FORBIDDEN) and bool(_FILTER.search(message))


def outage_of(status: int, message: str, headers: Mapping[str, str]) -> Outage:
    reason = f"the provider answered {status} ({one_line(redact(message), 200)})"
    if is_about_the_account(message):
        return Outage(reason, retry=False)
    if status in _BAD_REQUEST:
        return BadRequest(reason, retry=False)
    if status not in _PASSING_TROUBLE and status < HTTPStatus.INTERNAL_SERVER_ERROR:
        return Outage(reason, retry=False)
    wait = seconds_to_wait(headers)
    return Outage(f"{reason} and asked for a wait of {wait:.0f} s" if wait else reason, wait=wait)


def seconds_to_wait(headers: Mapping[str, str]) -> float:
    """`Retry-After` is a number of seconds or a date."""
    with suppress(KeyError, ValueError):
        return max(0, float(headers["retry-after-ms"]) / 1000)
    with suppress(KeyError, ValueError):
        return max(0, float(headers["retry-after"]))
    with suppress(KeyError, ValueError):
        return max(0, parsedate_to_datetime(headers["retry-after"]).timestamp() - time.time())
    return 0
