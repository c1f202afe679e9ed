"""JUnit XML reports. An id is `class::name`."""

from xml.etree.ElementTree import ParseError

from junitparser import JUnitXml, JUnitXmlError, Skipped

from culprit_mcp.checks.normalise import ERROR_LINE, kind_of
from culprit_mcp.checks.runners.findings import Findings


def read(reports: list[bytes]) -> Findings:
    findings = Findings()
    for report in reports:
        try:
            cases = [case for suite in JUnitXml.fromstring(report) for case in suite]
        except (JUnitXmlError, ParseError, SyntaxError):  # A run that died left half a file.
            continue
        for case in cases:
            test = f"{case.classname}::{case.name}" if case.classname else str(case.name)
            findings.ran = findings.ran or not case.is_skipped
            for result in case.result:
                if not isinstance(result, Skipped):
                    findings.failed[test] = _kind(result.message or "", result.type)
    return findings


def _kind(message: str, error_class: str | None) -> str:
    first_line = message.partition("\n")[0]
    if error_class and not ERROR_LINE.match(first_line):
        return kind_of(error_class)
    return kind_of(first_line)
