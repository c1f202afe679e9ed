"""pytest. An id is its own node id, `tests/test_cart.py::TestCart::test_total[a - b]`.

The summary and `-v` give it whole. Without them it is put together from a section's title and the test's file.
"""

import re
from collections import Counter, defaultdict, deque

from culprit_mcp.checks.normalise import kind_of
from culprit_mcp.checks.runners.findings import Findings, Mistake, no_tests, rejected
from culprit_mcp.checks.runners.pytest_sections import BANNER, Section, read_sections
from culprit_mcp.checks.runners.scanning import matches, tallies

_END = re.compile(r"(?:=+ )?(no tests ran|\d+ [a-z ]+(?:, \d+ [a-z ]+)*) in [\d.]+(?:s| seconds)\b.*")
_STOPPED = re.compile(r"!+ .*(?:Interrupt|stopping after|Exit).*|INTERNALERROR> .*")
_SUMMARY = re.compile(r"(FAILED|ERROR) (\S.*)")
_FILE = re.compile(r"[^\s:][^:]*\.\w+")
_VERBOSE = re.compile(r"(?P<test>[^\s\[:][^:]*\.\w+::.+?)(?: <- .+\.py)? (?P<outcome>FAILED|ERROR)(?: +\[[ \d%/]+\])?")
_VERBOSE_XDIST = re.compile(r"\[gw\d+\](?: \[[ \d%/]+\])? (?P<outcome>FAILED|ERROR) (?P<test>.+?)(?: <- .+\.py)? ?")
_PROGRESS = re.compile(r"(?:(\S[^:]*\.\w+) )?([.sxXFER]+)(?: +\[[ \d%/]+\])?")
_CRASH_LINE = re.compile(r"(\S[^:]*\.py):\d+: .+")
_USAGE = re.compile(r"ERROR: usage: .+ \[options\] \[file_or_dir\].*")
_COMPLAINT = re.compile(r"[^:]+: error: (.+)")
_BAD_SELECTION = re.compile(r"ERROR: ((?:file or directory not found|not found|Wrong expression passed to '-.'): .+)")
_OUTCOMES_OF_A_RUN = {"passed", "failed", "xfailed", "xpassed", "error", "errors"}


def read(lines: list[str]) -> Findings:
    ends = [tallies(end[1]) for end in matches(_END, lines)]
    finished = len([end for end in ends if end.keys() & _OUTCOMES_OF_A_RUN])
    findings = Findings(finished=finished, cut_short=bool(matches(_STOPPED, lines)), ran=finished > 0)
    findings.mistake = _mistake(lines, ends)
    sections = read_sections(lines)
    named = _named_tests(lines, {section.title for section in sections})
    for outcome in ("FAILED", "ERROR"):
        own_sections = [section for section in sections if section.outcome == outcome]
        _add_failures(findings, own_sections, named[outcome], _files_in_progress(lines, outcome[0]))
    if any("::" not in test for test in findings.failed):  # A file could not be collected.
        findings.cut_short = True
    counted = {word for end in ends for word in end}
    shown = {section.outcome for section in sections} | {outcome for outcome, tests in named.items() if tests}
    if "failed" in counted and "FAILED" not in shown:
        _add_failing_files(findings, lines)
    elif counted & {"error", "errors"} and "ERROR" not in shown:
        findings.cut_short = True  # Nothing says which tests had those errors.
    return findings


def _named_tests(lines: list[str], titles: set[str]) -> dict[str, dict[str, str]]:
    """For each outcome, the ids that pytest printed whole, with what it said of each."""
    named: dict[str, dict[str, str]] = {"FAILED": {}, "ERROR": {}}
    in_summary = False
    for line in lines:
        if banner := BANNER.fullmatch(line):
            in_summary = banner[1] == "short test summary info"
        elif _END.fullmatch(line):
            in_summary = False
        elif summary := _SUMMARY.fullmatch(line):
            test, message = _split_summary(summary[2], titles)
            # Elsewhere, `ERROR app.db - no connection` is a line of some log.
            if test and (in_summary or "::" in test):
                named[summary[1]][test] = message
        elif result := _VERBOSE_XDIST.fullmatch(line) or _VERBOSE.fullmatch(line):
            named[result["outcome"]].setdefault(result["test"], "")
    return named


def _split_summary(text: str, titles: set[str]) -> tuple[str, str]:
    """` - ` starts the message, but a parameter or a path can hold it too."""
    pieces = text.split(" - ", 20)
    splits = [(" - ".join(pieces[:count]), " - ".join(pieces[count:])) for count in range(1, len(pieces) + 1)]
    splits = [(test, message) for test, message in splits if _FILE.fullmatch(test.partition("::")[0])]
    for test, message in splits:
        if _title(test) in titles:
            return test, message
    for test, message in splits:
        if "[" not in test.partition("::")[2] or test.endswith("]"):
            return test, message
    return "", ""


def _title(test: str) -> str:
    """The title of a test's section."""
    file, _, name = test.partition("::")
    name, bracket, parameters = name.partition("[")
    return name.replace("::", ".") + bracket + parameters or file


def _id(file: str, title: str) -> str:
    # Dots separate classes, but not in the parameters of a test or a subtest.
    name = re.split(r"[\[ ]", title, maxsplit=1)[0]
    return f"{file}::{name.replace('.', '::')}{title.removeprefix(name)}"


def _add_failures(findings: Findings, sections: list[Section], named: dict[str, str], files: list[str]) -> None:
    # Tests of one title in several files have their sections in the order in which they are named.
    by_title: defaultdict[str, deque[str]] = defaultdict(deque)
    for test, message in named.items():
        by_title[_title(test)].append(test)
        findings.failed.setdefault(test, kind_of(message))
    run_sections = [section for section in sections if section.phase != "collecting"]
    file_of = dict(zip(run_sections, files, strict=True)) if len(files) == len(run_sections) else {}
    for section in sections:
        if waiting := by_title.get(section.title):
            test = waiting.popleft() if len(waiting) > 1 else waiting[0]
        elif section.phase == "collecting":
            test = section.title
        else:
            test = _id(file_of.get(section, section.file), section.title)
            if section.outcome == "ERROR" and section not in file_of:
                findings.cut_short = True  # That file is the fixture's, so the test may have another id elsewhere.
        # The summary cuts messages to the terminal's width, so the section's is better.
        if section.error or test not in findings.failed:
            findings.failed[test] = kind_of(section.error)


def _files_in_progress(lines: list[str], mark: str) -> list[str]:
    """The file of each such mark in lines like `test_cart.py .F. [ 50%]`. `-q` and xdist name no files."""
    files: list[str] = []
    file = ""
    for line in lines:
        if BANNER.fullmatch(line):
            file = ""
        elif progress := _PROGRESS.fullmatch(line):
            file = progress[1] or file
            if file:
                files.extend(file for symbol in progress[2] if symbol == mark)
    return files


def _add_failing_files(findings: Findings, lines: list[str]) -> None:
    """With `--tb=line` or `--tb=no` and no summary, no test is named. Each file then stands for its tests."""
    files = _files_in_progress(lines, "F") + _files_in_progress(lines, "E")
    if not files:
        files = [crash[1] for crash in matches(_CRASH_LINE, lines) if "Warning: " not in crash[0]]
        findings.cut_short = True  # These are where the errors were raised, which need not be where the tests are.
    findings.failed.update({file: f"failing tests: {count}" for file, count in Counter(files).items()})


def _mistake(lines: list[str], ends: list[dict[str, int]]) -> Mistake | None:
    if matches(_USAGE, lines) and (complaints := matches(_COMPLAINT, lines)):
        return rejected("pytest", complaints[-1][1], 4)
    if not ends:
        return None
    if selections := matches(_BAD_SELECTION, lines):
        return rejected("pytest", selections[0][1], 4)
    if any("skipped" in end for end in ends):
        # Only the exit code tells skipped files, which leave nothing to run, from tests that skip themselves.
        return Mistake(no_tests().clause, (5,))
    if all(end.keys() <= {"deselected", "warning", "warnings"} for end in ends):
        return no_tests(5)
    return None
