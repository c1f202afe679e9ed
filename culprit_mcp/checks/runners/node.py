"""Node's test runner, with the TAP or the spec reporter, and other TAP. An id is the file, suites and name."""

import re
from collections import defaultdict, deque

from culprit_mcp.checks.normalise import kind_of
from culprit_mcp.checks.runners.node_narrowing import NARROWER
from culprit_mcp.checks.runners.runner import Mistake, Runner, RunnerReport, combined, no_tests, rejected
from culprit_mcp.checks.runners.scanning import blocks, first_error, indentation, matches

_TOTAL = re.compile(r"[#ℹ] (tests|skipped|fail) +(\d+)")
_BAD_OPTION = re.compile(r"(?:\S*/)?node: (bad option: .+|--\S+ requires an argument)")
_NO_FILE = re.compile(r"Could not find '.*(?:test|spec).*'")
_TAP_LINE = re.compile(r" *(?:# Subtest: (?P<suite>.*)|(?P<result>ok|not ok) \d+(?: -)?(?: (?P<name>.*))?)")
_TAP_DIRECTIVE = re.compile(r"(?i)(?<!\\)# (?:todo|skip)")
_TAP_FIELD = re.compile(r" +(\w+): (.*)")
_SPEC_LINE = re.compile(r" *(?P<mark>[▶✖✔⚠﹣]) (?P<name>.+?)(?: \((?P<time>[\d.]+)ms\)(?P<directive> # .*)?)?")
_SPEC_FAILURE = re.compile(r"test at (.+):\d+:\d+")


class _Suites:
    """The suites that are open at some point of an indented report."""

    def __init__(self) -> None:
        self._open: list[tuple[int, str]] = []

    def around(self, line: str) -> list[str]:
        """The names of the suites that hold `line`. Those that are indented as far as it have ended."""
        while self._open and self._open[-1][0] >= indentation(line):
            self._open.pop()
        return [name for _, name in self._open]

    def enter(self, line: str, name: str) -> None:
        self.around(line)
        self._open.append((indentation(line), name))


def read(lines: list[str]) -> RunnerReport:
    report = combined([_read_tap(lines), _read_spec(lines)])
    totals: defaultdict[str, list[int]] = defaultdict(list)
    for total in matches(_TOTAL, lines):
        totals[total[1]].append(int(total[2]))
    report.finished = len(totals["tests"])
    if totals["fail"]:
        report.counted = sum(totals["fail"])
    if sum(totals["tests"]) > sum(totals["skipped"]):
        report.ran = True
    report.mistake = _mistake(lines, totals["tests"])
    return report


def _mistake(lines: list[str], test_counts: list[int]) -> Mistake | None:
    if options := matches(_BAD_OPTION, lines):
        return rejected("node", options[0][1], 9)
    if matches(_NO_FILE, lines):
        own_lines = _without_npm(lines)
        if len(own_lines) == 1:  # Among other lines, those words may be any program's.
            return rejected("node", own_lines[0], 1)
    filtered = any("# SKIP test name does not match" in line or "# test name does not match" in line for line in lines)
    if test_counts and (filtered or not any(test_counts)):
        return no_tests()
    return None


def _without_npm(lines: list[str]) -> list[str]:
    return [line for line in lines if line.strip() and not line.startswith(("> ", "npm "))]


def _read_tap(lines: list[str]) -> RunnerReport:
    report = RunnerReport()
    suites = _Suites()
    for line, body in blocks(_TAP_LINE, lines):
        if line["suite"] is not None:
            suites.enter(line[0], _tap_name(line["suite"]))
            continue
        parents = suites.around(line[0])
        if not line["name"] or _TAP_DIRECTIVE.search(line["name"]):
            continue
        fields = _tap_fields(body)
        if fields.get("type") != "suite":
            report.ran = True
        if line["result"] == "ok" or fields.get("failureType") == "subtestsFailed":
            continue
        file = re.sub(r"^file://|:\d+:\d+$", "", fields.get("location", ""))
        kind = kind_of(f"{fields.get('name', 'Error')}: {fields.get('error', '')}")
        report.failed[_id(file, parents, _tap_name(line["name"]))] = kind
        # A file died, or a suite threw before it had declared all of its tests.
        if "exitCode" in fields or fields.get("type") == "suite":
            report.cut_short = True
    return report


def _tap_name(text: str) -> str:
    return re.sub(r"\\([#\\])", r"\1", text.partition(" # time=")[0])


def _tap_fields(body: list[str]) -> dict[str, str]:
    """The YAML under a result, with the first line of each value."""
    if not body or body[0].strip() != "---":
        return {}
    fields: dict[str, str] = {}
    for line, following in zip(body, [*body[1:], ""], strict=True):
        if indentation(line) != indentation(body[0]):
            continue
        if line.strip() == "...":
            break
        if entry := _TAP_FIELD.fullmatch(line):
            fields[entry[1]] = following.strip() if entry[2] == "|-" else _unquoted(entry[2])
    return fields


def _unquoted(value: str) -> str:
    if len(value) > 1 and value[0] == value[-1] and value[0] in "'\"`":
        return value[1:-1]
    return value


def _read_spec(lines: list[str]) -> RunnerReport:
    """The tree of results has a failure's suites, and the list at the end has its file."""
    report = RunnerReport()
    suites_of = _suites_by_result(lines)
    suite_names = {line["name"] for line in matches(_SPEC_LINE, lines) if line["mark"] == "▶"}
    for heading, body in blocks(_SPEC_FAILURE, lines):
        line = _SPEC_LINE.fullmatch(body[0]) if body else None
        if not line or line["mark"] != "✖" or line["directive"]:
            continue
        waiting = suites_of[line["name"], line["time"]]
        suites = waiting.popleft() if waiting else []
        report.failed[_id(heading[1], suites, line["name"])] = first_error(body)
        # A file died, or a suite threw before it had declared all of its tests.
        if body[1:2] == ["  'test failed'"] or line["name"] in suite_names:
            report.cut_short = True
    return report


def _suites_by_result(lines: list[str]) -> defaultdict[tuple[str, str], deque[list[str]]]:
    """The suites around each result in the tree, by its name and time. Results that share both are in order."""
    found: defaultdict[tuple[str, str], deque[list[str]]] = defaultdict(deque)
    suites = _Suites()
    for previous, text in zip(["", *lines], lines, strict=False):
        line = _SPEC_LINE.fullmatch(text)
        if not line or _SPEC_FAILURE.fullmatch(previous):
            continue
        if line["mark"] == "▶" and not line["time"]:
            suites.enter(text, line["name"])
        else:
            found[line["name"], line["time"]].append(suites.around(text))
    return found


def _id(file: str, suites: list[str], name: str) -> str:
    # A file that died is reported as a test with the file's name.
    if not file or f"/{file}".endswith(f"/{name}") or name.endswith(f"/{file}"):
        return " › ".join([*suites, file or name])
    return " › ".join([file, *suites, name])


RUNNER = Runner(read, invocation="node --test", narrower=NARROWER)
