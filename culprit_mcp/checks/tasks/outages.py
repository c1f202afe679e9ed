"""Tells a provider's trouble from a fault of the code, by what a task says about it."""

import re

from culprit_mcp.checks.normalise import ERROR_LINE

# Trying again does not help with these.
_ACCOUNT = (
    r"(?i:credit balance is too low|insufficient[_ ](?:quota|credits?)|exceeded your current quota|billing_hard_limit"
    r"|invalid[_ ](?:x-)?api[_ -]key|incorrect api key|api key (?:not valid|expired))|Error code: 40[123]\b"
    r"|(?:openai|anthropic|litellm)\.[\w.]*(?:Authentication|PermissionDenied)Error"
)
_OVERLOAD = (
    r"RateLimitError|APIConnectionError|APITimeoutError|OverloadedError|InternalServerError|RESOURCE_EXHAUSTED"
    r"|rate_limit_(?:error|exceeded)|overloaded_error|429:? Too Many Requests|503:? Service Unavailable"
    r"|Error code: (?:429|5\d\d)\b"
)
# Output is a weaker sign than an `error` field, so only the clearest phrases count there.
_IN_OUTPUT = re.compile(f"{_ACCOUNT}|{_OVERLOAD}")
# A task's own error may hold any word or number, as in "refunded $500" or "it timed out". So each needs its context.
_STATUS = r"(?:429|50[0234]|529)\b"
_SERVICE = r"\b(?:api|provider|service|server|model|upstream|backend|endpoint|llm|openai|anthropic)"
_SERVICE_TROUBLE = (
    r"rate.?limit(?:ed| (?:error|exceeded|reached|hit))|(?:hit|exceeded|reached) (?:\w+ )?rate.?limit"
    r"|too many requests|bad gateway|gateway time|internal server error|quota (?:exceeded|exhausted)"
    r"|out of credits?|payment required|AuthenticationError|401:? Unauthorized|try again later"
    r"|connection ?(?:error|refused|reset|aborted|closed|failed|lost|timed out)|(?:lost|no) connection"
    r"|(?:request|read|connect) ?time(?:d out|out)|ECONN[A-Z]+|ETIMEDOUT|fetch failed|socket hang up"
    rf"|{_SERVICE} (?:is |was |currently |temporarily |call )*(?:down|unavailable|overloaded|outage|error|timed out)"
    rf"|(?:\bHTTP(?:/[\d.]+| ?error)?|\bstatus(?:[ _]code)?|\berror(?: code)?|{_SERVICE} \w+ed)[ :=]*{_STATUS}"
    rf"|{_STATUS}:? (?:server error|rate.?limit|overloaded|from {_SERVICE})"
    rf"|\A\W?(?:rate.?limit|overloaded|outage|(?<!\$){_STATUS})\W*\Z"
)
_IN_AN_ERROR = re.compile(f"{_ACCOUNT}|{_OVERLOAD}|(?i:{_SERVICE_TROUBLE})")
# What these say is about the code, as in `NameError: name 'connection' is not defined`.
_FAULT = re.compile(
    r"(?:Assertion|Attribute|Import|Indentation|Index|Key|ModuleNotFound|Name|Recursion|Reference|Syntax|Type"
    r"|UnboundLocal|ZeroDivision)Error"
)


def error_is_an_outage(error: str) -> bool:
    return bool(_IN_AN_ERROR.search(error)) and not ends_in_a_fault(error)


def output_shows_an_outage(output: str) -> bool:
    return bool(_IN_OUTPUT.search(output)) and not ends_in_a_fault(output)


def is_about_the_account(text: str) -> bool:
    """Spent credit or a bad key."""
    return bool(re.search(_ACCOUNT, text))


def last_exception(text: str) -> str | None:
    for line in reversed(text.split("\n")):
        if error := ERROR_LINE.match(line[:400]):
            return error["name"]
    return None


def ends_in_a_fault(text: str) -> bool:
    if "fetch failed" in text:  # Node reports a network failure as a TypeError.
        return False
    name = last_exception(text)
    return name is not None and bool(_FAULT.fullmatch(name))
