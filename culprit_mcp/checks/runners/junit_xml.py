"""JUnit XML reports. An id is `class::name`."""

from xml.etree.ElementTree import ParseError

from junitparser import JUnitXml, JUnitXmlError, Skipped

from culprit_mcp.checks.normalise import ERROR_LINE, kind_of
from culprit_mcp.checks.runners.runner import RunnerReport


def read(documents: list[bytes]) -> RunnerReport:
    report = RunnerReport()
    for document in documents:
        try:
            cases = [case for suite in JUnitXml.fromstring(document) for case in suite]
        except (JUnitXmlError, ParseError, SyntaxError):  # A run that died left half a file.
            continue
        for case in cases:
            test = f"{case.classname}::{case.name}" if case.classname else str(case.name)
            if not case.is_skipped:
                report.ran = True
            for result in case.result:
                if not isinstance(result, Skipped):
                    report.failed[test] = _kind(result.message, result.type)
    return report


def _kind(message: str | None, error_class: str | None) -> str:
    first_line = message.partition("\n")[0] if message else ""
    if error_class and not ERROR_LINE.match(first_line):
        return kind_of(error_class)
    return kind_of(first_line)
