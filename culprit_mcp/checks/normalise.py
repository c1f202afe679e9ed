"""Reduces an error to what stays the same from one run, and one state, to the next."""

import re

_PATH = re.compile(r"(?:[A-Za-z]+://)?(?:<scratch>|[\w.~@-]*)(?:/[\w.@+~-]+)+")
_NUMBERS = [
    re.compile(r"(?i)\b(?:0x[0-9a-f]+|[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}|(?=[a-f]*\d)[0-9a-f]{7,})\b"),
    re.compile(r"\b(?:Mon|Tue|Wed|Thu|Fri|Sat|Sun|Jan|Feb|Mar|Apr|May|Jun|Jul|Aug|Sep|Oct|Nov|Dec)\b"),
    re.compile(r"(?<![A-Za-z_\d])-?\d+(?:[.,:_T-]\d+)*(?:e[+-]?\d+)?(?: ?(?:[mµun]?s|Z)\b)?"),
]
# A class of error, and perhaps its message, at the start of a line: Python, JavaScript, Java and the like.
ERROR_LINE = re.compile(
    r"(?:Uncaught |Exception in thread \S+ |Caused by: )?(?:[\w$]+\.)*"
    r"(?P<name>(?:[A-Z]\w*)?(?:Error|Exception|Exit|Interrupt|Failure|Failed))(?: \[\w+\])?(?::\s*(?P<message>.*)|$)"
)
_ASSERTION = re.compile(r"(?i)assert|^Failed$|ComparisonFailure|\bexpect\(")


def normalised(text: str) -> str:
    """Without folders, line numbers, times, addresses and other numbers."""
    text = _PATH.sub(lambda match: _file_name(match[0]), text[:400])
    for pattern in _NUMBERS:
        text = pattern.sub("#", text)
    return " ".join(text.split())


def kind_of(line: str) -> str:
    """How a named test failed. The values in a failed assertion drift with later edits, so they are left out."""
    line = line.strip()[:400]
    error = ERROR_LINE.match(line)
    if error:
        named = error.groupdict(default="")
        name, message = named["name"], named["message"]
    else:
        name, _, message = line.partition(":")
    if _ASSERTION.search(name) or _ASSERTION.match(message):
        return "assertion"
    return f"{name}: {normalised(message)}" if error or name.isidentifier() else ""


def _file_name(path: str) -> str:
    name = path.rpartition("/")[2]
    return name if "." in name and not name.startswith("tmp") else "#"
