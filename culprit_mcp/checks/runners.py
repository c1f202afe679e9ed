"""Reads which tests failed from the output of the common test runners and compilers."""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from xml.etree.ElementTree import ParseError

from junitparser import JUnitXml, JUnitXmlError, Skipped

from culprit_mcp.checks.normalise import ERROR_LINE, kind_of, normalised

Failures = Iterator[tuple[str, str]]  # A test's id, and how it failed.
# One line for each runner that reached its end.
_FINISHED = re.compile(
    r"(?m)^(?:=* ?\d+ (?:passed|failed)\b.* in [\d.]+s|Ran \d+ tests? in |[#ℹ] tests \d+"
    r"| *Tests:? +\d+ (?:passed|failed)"
    r"|test result: |(?:ok|FAIL)\s+\S+\s+(?:[\d.]+s|\(cached\)))"
)
_CUT_SHORT = re.compile(
    r"(?m)^!+ (?:Interrupted|stopping after)|Test suite failed to run|Failed Suites \d|\[(?:build"
    r"|setup) failed\]|^panic: "
    r"|unittest\.loader\._FailedTest|^ +exitCode: [1-9]|^ *'test failed'$"
)


@dataclass(frozen=True)
class TestReport:
    failed: dict[str, str] = field(default_factory=dict)
    finished: int = 0


def read_tests(output: str, junit: list[bytes]) -> TestReport:
    lines = [line[:1000] for line in output.split("\n")]
    failed = dict(_junit(junit)) or {test: kind for reader in _READERS for test, kind in reader(lines)}
    finished = 0 if _CUT_SHORT.search(output) else len(_FINISHED.findall(output)) or len(junit)
    return TestReport(failed or dict(_diagnostics(lines)), finished if failed else 0)


def _junit(reports: list[bytes]) -> Failures:
    for report in reports:
        try:
            cases = [case for suite in JUnitXml.fromstring(report) for case in suite]
        except (JUnitXmlError, ParseError, SyntaxError):  # A run that died left half a file.
            continue
        for case in cases:
            for result in case.result:
                if not isinstance(result, Skipped):
                    message = (result.message or "").partition("\n")[0]
                    kind = kind_of(message) if ERROR_LINE.match(message) or not result.type else kind_of(result.type)
                    yield f"{case.classname}::{case.name}" if case.classname else str(case.name), kind


def _pytest(lines: list[str]) -> Failures:
    # The summary cuts messages to the terminal's width, so the full ones are taken from each test's section.
    sections: dict[str, list[str]] = {}
    errors: list[str] = []
    for previous, line in zip(["", *lines], lines, strict=False):
        if title := re.fullmatch(r"_+ (?:ERROR (?:at \w+ of|collecting) )?(.+?) _+", line):
            errors = sections[title[1]] = []
        elif line.startswith("E  ") and (not previous.startswith("E ") or not any(map(kind_of, errors[-1:]))):
            errors.append(line[1:])
    for line in lines:
        if summary := re.fullmatch(r"(?:FAILED|ERROR) (\S+\.\w+(?:::.+?)?)(?: - (.*))?", line):
            title_text = summary[1].partition("::")[2].replace("::", ".") or summary[1]
            yield summary[1], kind_of((sections.get(title_text) or [summary[2] or ""])[-1])


def _unittest(lines: list[str]) -> Failures:
    for index, line in enumerate(lines):
        if lines[index - 1].startswith("=====") and (test := re.fullmatch(r"(?:FAIL|ERROR): (\w+ \(.+)", line)):
            yield test[1], _first_error(lines, index)


def _node(lines: list[str]) -> Failures:
    for index, line in enumerate(lines):
        if test := re.fullmatch(r" *not ok \d+ (?:- )?(.+)", line):
            details = "\n".join(lines[index + 1 : index + 60]).partition("...\n")[0]
            if "subtestsFailed" not in details and not re.search("(?i)# (?:todo|skip)", test[1]):
                name, message = (re.search(rf"(?m)^ *{key}: '?(.*?)'?$", details) for key in ("name", "error"))
                yield test[1], kind_of(f"{name[1] if name else 'Error'}: {message[1] if message else ''}")
        elif lines[index - 1].startswith("test at ") and (test := re.fullmatch(r"✖ (.+) \([\d.]+ms\)", line)):
            yield test[1], _first_error(lines, index)


def _jest_and_vitest(lines: list[str]) -> Failures:
    file = ""
    for index, line in enumerate(lines):
        if test := re.fullmatch(r" +FAIL +(\S.*(?: > .+| \[ .+ \]))", line):
            yield test[1], _first_error(lines, index)
        elif heading := re.match(r" ?FAIL +(\S+)", line):
            file = heading[1]
        elif file and (test := re.fullmatch(r"  ● (?!Console$)(.+)", line)):
            yield f"{file} › {test[1]}", _first_error(lines, index)


def _go(lines: list[str]) -> Failures:
    for index, line in enumerate(lines):
        if test := re.fullmatch(r" *--- FAIL: (\S+) \([\d.]+s\)", line):
            panic = next((text for text in lines[index + 1 : index + 3] if text.startswith("panic: ")), None)
            yield test[1], kind_of(panic) if panic else "assertion"


def _cargo(lines: list[str]) -> Failures:
    for line in lines:
        if test := re.fullmatch(r"test (.+?) \.\.\. FAILED|---- (.+) stdout ----", line):
            yield re.sub(r" \(line \d+\)", "", test[1] or test[2]), ""


def _diagnostics(lines: list[str]) -> Failures:
    """Each error of a compiler or a type checker is like a failing test: it can come and go on its own."""
    for line in lines:
        if error := re.fullmatch(
            r"(\S+\.\w+)[:(][\d,:]+\)?:? (?:- )?(?:fatal )?(error\b.*)|()(error\[E\d+\]: .*)", line
        ):
            yield normalised(f"{error[1] or ''} {error[2] or error[4]}"), ""


def _first_error(lines: list[str], heading: int) -> str:
    following = (line.strip() for line in lines[heading + 1 : heading + 200])
    return next((kind_of(line) for line in following if ERROR_LINE.match(line) or line.startswith("expect(")), "")


_READERS: list[Callable[[list[str]], Failures]] = [_pytest, _unittest, _node, _jest_and_vitest, _go, _cargo]
