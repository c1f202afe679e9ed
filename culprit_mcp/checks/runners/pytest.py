"""pytest. An id is its own node id, `tests/test_cart.py::TestCart::test_total[a - b]`.

The summary and `-v` give it whole. Without them it is put together from a section's title and the test's file.
"""

import re
from collections import Counter, defaultdict, deque

from culprit_mcp.checks.normalise import kind_of
from culprit_mcp.checks.runners.pytest_narrowing import NARROWER
from culprit_mcp.checks.runners.pytest_sections import BANNER, FailureSection, read_sections
from culprit_mcp.checks.runners.runner import Mistake, Runner, RunnerReport, no_tests, rejected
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
_MAX_DASHES = 20  # In one test's id. Trying every one in a long line would take quadratic time.


def read(lines: list[str]) -> RunnerReport:
    ends = [tallies(end[1]) for end in matches(_END, lines)]
    finished = len([end for end in ends if end.keys() & _OUTCOMES_OF_A_RUN])
    report = RunnerReport(finished=finished, cut_short=bool(matches(_STOPPED, lines)), ran=finished > 0)
    report.mistake = _mistake(lines, ends)
    sections = read_sections(lines)
    named = _named_tests(lines, {section.title for section in sections})
    for outcome, mark in (("FAILED", "F"), ("ERROR", "E")):
        own_sections = [section for section in sections if section.outcome == outcome]
        _add_failures(report, own_sections, named[outcome], _files_in_progress(lines, mark))
    if any("::" not in test for test in report.failed):  # A file could not be collected.
        report.cut_short = True
    report.counted = _count_of_failures(lines, ends, named)
    counted = {word for end in ends for word in end}
    shown = {section.outcome for section in sections} | {outcome for outcome, tests in named.items() if tests}
    if "failed" in counted and "FAILED" not in shown:
        _add_failing_files(report, lines)
    elif counted & {"error", "errors"} and "ERROR" not in shown:
        report.cut_short = True  # Nothing says which tests had those errors.
    return report


def _count_of_failures(lines: list[str], ends: list[dict[str, int]], named: dict[str, dict[str, str]]) -> int | None:
    if ends:
        return sum(end.get(word, 0) for end in ends for word in ("failed", "error", "errors"))
    # `-qq` prints no totals, but the list is whole if it has its heading.
    if any(banner[1] == "short test summary info" for banner in matches(BANNER, lines)):
        return sum(map(len, named.values()))
    return None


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
    """A summary line's id and message. ` - ` separates the two, but a parameter or a path can hold it too."""
    pieces = text.split(" - ", _MAX_DASHES)
    splits = []
    for count in range(1, len(pieces) + 1):
        test = " - ".join(pieces[:count])
        if _FILE.fullmatch(test.partition("::")[0]):
            splits.append((test, " - ".join(pieces[count:])))
    for test, message in splits:
        if _title(test) in titles:
            return test, message
    for test, message in splits:
        if "[" not in test.partition("::")[2] or test.endswith("]"):  # Its parameters are not cut in two.
            return test, message
    return "", ""


def _title(test: str) -> str:
    """The title of a test's section."""
    file, _, name = test.partition("::")
    if not name:
        return file
    name, bracket, parameters = name.partition("[")
    return name.replace("::", ".") + bracket + parameters


def _id(file: str, title: str) -> str:
    # Dots separate classes, but not in the parameters of a test or a subtest.
    name = re.split(r"[\[ ]", title, maxsplit=1)[0]
    return f"{file}::{name.replace('.', '::')}{title.removeprefix(name)}"


def _add_failures(
    report: RunnerReport, sections: list[FailureSection], named: dict[str, str], files: list[str]
) -> None:
    """Add the failures of one outcome. `named` are the ids that were printed whole, and `files` those of its marks."""
    # Tests of one title in several files have their sections in the order in which they are named.
    by_title: defaultdict[str, deque[str]] = defaultdict(deque)
    for test, message in named.items():
        by_title[_title(test)].append(test)
        report.failed.setdefault(test, kind_of(message))
    run_sections = [section for section in sections if section.phase != "collecting"]
    file_of = {}
    if len(files) == len(run_sections):  # The marks and the sections are in the same order.
        file_of = dict(zip(run_sections, files, strict=True))
    for section in sections:
        if waiting := by_title.get(section.title):
            test = waiting.popleft() if len(waiting) > 1 else waiting[0]
        elif section.phase == "collecting":
            test = section.title
        else:
            test = _id(file_of.get(section, section.file), section.title)
            if section.outcome == "ERROR" and section not in file_of:
                report.cut_short = True  # That file is the fixture's, so the test may have another id elsewhere.
        # The summary cuts messages to the terminal's width, so the section's is better.
        if section.error or test not in report.failed:
            report.failed[test] = kind_of(section.error)


def _files_in_progress(lines: list[str], mark: str) -> list[str]:
    """The file of each such mark in lines like `test_cart.py .F. [ 50%]`. `-q` and xdist name no files."""
    files: list[str] = []
    file = ""
    for line in lines:
        if BANNER.fullmatch(line):
            file = ""
        elif progress := _PROGRESS.fullmatch(line):
            if progress[1]:  # A line that continues the one before names no file.
                file = progress[1]
            if file:
                files.extend(file for symbol in progress[2] if symbol == mark)
    return files


def _add_failing_files(report: RunnerReport, lines: list[str]) -> None:
    """With `--tb=line` or `--tb=no` and no summary, no test is named. Each file then stands for its tests."""
    files = _files_in_progress(lines, "F") + _files_in_progress(lines, "E")
    if not files:
        files = [crash[1] for crash in matches(_CRASH_LINE, lines) if "Warning: " not in crash[0]]
        report.cut_short = True  # These are where the errors were raised, which need not be where the tests are.
    report.failed.update({file: f"failing tests: {count}" for file, count in Counter(files).items()})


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


RUNNER = Runner(read, invocation="pytest", narrower=NARROWER)
