"""What is kept of a failed check's output: its end, and from further up the lines that name the failing tests.

The readers of test runners' output are too slow to import here, so this only keeps the lines that they need.
"""

import re

from shadow.redact import redact

KEPT_END = 4000  # Characters.
_KEPT_NAMES = 8000  # Characters, before that end.
_LONGEST_LINE = 1000  # A longer line is left out, since a cut could leave half of a secret.
LEFT_OUT = "[…]"
# Patterns are compiled on first use.
_NAMES_A_FAILURE = (
    r"(?:FAILED|ERROR) \S|=+ short test summary info|!+ .* !+$"  # pytest
    r"|={5,}$|(?:FAIL|ERROR): \w+ \("  # unittest
    r"| *FAIL\s|  ● |⎯+ Failed "  # Jest, Vitest, Go and nextest
    r"| *--- FAIL: |panic: "  # Go
    r"|test .* FAILED$|test result: FAILED|error: "  # Cargo
    r"| *not ok | *✖ |test at "  # Node
    r"|  \d+ (?:passing|failing)|  \d+\) "  # Mocha
    r"|\s+\d+ - .* \(\w[\w ]*\)$|The following tests FAILED"  # ctest
)
_ERROR = r" *(?:[\w.]*(?:Error|Exception)\b|expect\()"
_MOCHA_HEADING = r"  \d+\) "
_MOCHA_TITLE_INDENTATION = 7  # Its message is indented less.
_TAP_FIELD = r" +(?:---$|(?:location|failureType|error|name|type|exitCode): )"
_OPENS_A_SUITE = r" *(?:# Subtest: |▶ )"


def digest(output: str) -> str:
    """Redacted. A short output is kept whole."""
    output = re.sub(r"\x1b\[[0-9;?]*[A-Za-z]", "", output)
    if len(output) <= KEPT_END:
        return redact(output)
    # More is redacted than is kept, so that the cut leaves no half of a secret.
    more = redact(output[-2 * KEPT_END :])
    # The end begins with a whole line, if it holds one.
    start = more.find("\n", max(len(more) - KEPT_END, 0), -1) + 1 or max(len(more) - KEPT_END, 0)
    earlier = output[: -2 * KEPT_END] + more[:start]
    names = redact(_failures_in(earlier.split("\n")))
    return f"{LEFT_OUT}\n{names}{more[start:]}"


def _failures_in(lines: list[str]) -> str:
    """Each line that names a failure, after those of the suites around it, and before its details."""
    names_a_failure = re.compile(_NAMES_A_FAILURE).match
    opens_a_suite = re.compile(_OPENS_A_SUITE).match
    kept = ""
    suites: list[str] = []
    for index, line in enumerate(lines):
        if len(line) > _LONGEST_LINE:
            continue
        if opens_a_suite(line):
            suites = [*(suite for suite in suites if _indentation(suite) < _indentation(line)), line]
        elif names_a_failure(line):
            own = [*suites, line, *_details(line, lines, index + 1)]
            suites = []
            text = "".join(f"{one}\n" for one in own if len(one) <= _LONGEST_LINE)
            if len(kept) + len(text) > _KEPT_NAMES:
                break
            kept += text
    return kept


def _details(heading: str, lines: list[str], start: int) -> list[str]:
    """The rest of the test's name, and its first error. They lie before the next failure's heading."""
    details = []
    for index in range(start, len(lines)):
        line = lines[index]
        if re.match(_NAMES_A_FAILURE, line) or re.match(_OPENS_A_SUITE, line):
            break
        if heading.lstrip().startswith("not ok"):
            if re.match(_TAP_FIELD, line):
                details.append(line)
        elif re.match(_MOCHA_HEADING, heading) and line.strip():
            details.append(line)
            if _indentation(line) < _MOCHA_TITLE_INDENTATION:
                break
        elif re.match(_ERROR, line):
            return [line]
    return details


def _indentation(line: str) -> int:
    return len(line) - len(line.lstrip(" "))
