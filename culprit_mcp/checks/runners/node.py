"""Node's test runner, with the TAP or the spec reporter, and other TAP. An id is the file, suites and name."""

import re
from collections import defaultdict, deque

from culprit_mcp.checks.normalise import kind_of
from culprit_mcp.checks.runners.findings import Findings, combined, no_tests, rejected
from culprit_mcp.checks.runners.scanning import blocks, first_error, indentation, matches

_TOTAL = re.compile(r"[#ℹ] (tests|skipped) +(\d+)")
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
        while self._open and self._open[-1][0] >= indentation(line):
            self._open.pop()
        return [name for _, name in self._open]

    def enter(self, line: str, name: str) -> None:
        self.around(line)
        self._open.append((indentation(line), name))


def read(lines: list[str]) -> Findings:
    findings = combined([_read_tap(lines), _read_spec(lines)])
    totals: defaultdict[str, list[int]] = defaultdict(list)
    for total in matches(_TOTAL, lines):
        totals[total[1]].append(int(total[2]))
    findings.finished = len(totals["tests"])
    findings.ran = findings.ran or sum(totals["tests"]) > sum(totals["skipped"])
    filtered = any("# SKIP test name does not match" in line or "# test name does not match" in line for line in lines)
    if options := matches(_BAD_OPTION, lines):
        findings.mistake = rejected("node", options[0][1], 9)
    elif matches(_NO_FILE, lines) and len(own_lines := _without_npm(lines)) == 1:
        findings.mistake = rejected("node", own_lines[0], 1)
    elif findings.finished and (filtered or not any(totals["tests"])):
        findings.mistake = no_tests()
    return findings


def _without_npm(lines: list[str]) -> list[str]:
    return [line for line in lines if line.strip() and not line.startswith(("> ", "npm "))]


def _read_tap(lines: list[str]) -> Findings:
    findings, suites = Findings(), _Suites()
    for line, body in blocks(_TAP_LINE, lines):
        if line["suite"] is not None:
            suites.enter(line[0], _tap_name(line["suite"]))
            continue
        parents = suites.around(line[0])
        if not line["name"] or _TAP_DIRECTIVE.search(line["name"]):
            continue
        fields = _tap_fields(body)
        findings.ran = findings.ran or fields.get("type") != "suite"
        if line["result"] == "ok" or fields.get("failureType") == "subtestsFailed":
            continue
        file = re.sub(r"^file://|:\d+:\d+$", "", fields.get("location", ""))
        kind = kind_of(f"{fields.get('name', 'Error')}: {fields.get('error', '')}")
        findings.failed[_id(file, parents, _tap_name(line["name"]))] = kind
        # A file died, or a suite threw before it had declared all of its tests.
        if "exitCode" in fields or fields.get("type") == "suite":
            findings.cut_short = True
    return findings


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


def _read_spec(lines: list[str]) -> Findings:
    # The tree has a failure's suites, and the list at the end has its file. Its name and time join the two.
    parents: defaultdict[tuple[str, str], deque[list[str]]] = defaultdict(deque)
    findings, suites = Findings(), _Suites()
    for previous, text in zip(["", *lines], lines, strict=False):
        line = _SPEC_LINE.fullmatch(text)
        if not line or _SPEC_FAILURE.fullmatch(previous):
            continue
        if line["mark"] == "▶" and not line["time"]:
            suites.enter(text, line["name"])
        else:
            parents[line["name"], line["time"]].append(suites.around(text))
    suite_names = {line["name"] for line in matches(_SPEC_LINE, lines) if line["mark"] == "▶"}
    for heading, body in blocks(_SPEC_FAILURE, lines):
        line = _SPEC_LINE.fullmatch(body[0]) if body else None
        if not line or line["mark"] != "✖" or line["directive"]:
            continue
        waiting = parents[line["name"], line["time"]]
        findings.failed[_id(heading[1], waiting.popleft() if waiting else [], line["name"])] = first_error(body)
        if body[1:2] == ["  'test failed'"] or line["name"] in suite_names:
            findings.cut_short = True
    return findings


def _id(file: str, suites: list[str], name: str) -> str:
    # A file that died is reported as a test with the file's name.
    if not file or f"/{file}".endswith(f"/{name}") or name.endswith(f"/{file}"):
        return " › ".join([*suites, file or name])
    return " › ".join([file, *suites, name])
