"""Ways through an output's lines that the readers share. Each looks at a line once."""

import re
from collections.abc import Iterator

from culprit_mcp.checks.normalise import ERROR_LINE, kind_of

_LINES_TO_AN_ERROR = 200  # Further from a test's heading, an error is more likely to be about something else.


def matches(pattern: re.Pattern[str], lines: list[str]) -> list[re.Match[str]]:
    """The lines that the pattern matches whole."""
    return [match for match in map(pattern.fullmatch, lines) if match]


def blocks(heading: re.Pattern[str], lines: list[str]) -> Iterator[tuple[re.Match[str], list[str]]]:
    """Each heading, with the lines between it and the next."""
    current: re.Match[str] | None = None
    body: list[str] = []
    for line in lines:
        if match := heading.fullmatch(line):
            if current:
                yield current, body
            current = match
            body = []
        else:
            body.append(line)
    if current:
        yield current, body


def first_error(lines: list[str]) -> str:
    """The kind of the first error under a test's heading."""
    for line in map(str.strip, lines[:_LINES_TO_AN_ERROR]):
        if ERROR_LINE.match(line) or line.startswith("expect("):
            return kind_of(line)
    return ""


def indentation(line: str) -> int:
    return len(line) - len(line.lstrip(" "))


def tallies(text: str) -> dict[str, int]:
    """Reads `2 failed, 1 passed`."""
    return {word: int(number) for number, word in re.findall(r"\b(\d+) ([a-z]+)", text)}
