"""`promptfoo eval`. Its table names no test, so an id is a row's variables, and the column if there are several.

The table ends after 25 rows. Failures beyond it are only counted, so they get numbers. With `-o NAME.junit.xml` the
report is read instead, which names them all.
"""

import re
from collections import Counter
from collections.abc import Iterator

from culprit_mcp.checks.runners.runner import Runner, RunnerReport
from culprit_mcp.checks.runners.scanning import tallies

_START = re.compile(r"Running \d+ test cases? \(up to \d+ at a time\)\.*|Starting evaluation eval-\S+")
_END = re.compile(r"Duration: .*\(concurrency: \d+\)")
_BORDER = re.compile(r"[┌├└][─┬┼┴]+[┐┤┘]?")
_VERDICT = re.compile(r"│ \[(PASS|FAIL|ERROR)\]")
_OLDER_COUNT = re.compile(r"(Failures|Errors): (\d+)")
_KINDS = {"FAIL": "assertion", "ERROR": "error"}
_LONGEST_ID = 150
_MOST_UNNAMED = 1000


def read(lines: list[str]) -> RunnerReport:
    report = RunnerReport()
    start = None
    for index, line in enumerate(lines):
        if _START.fullmatch(line):
            start = index
        elif start is not None and _END.fullmatch(line.strip()):
            _read_evaluation(lines[start:index], report)
            start = None
    return report


def _read_evaluation(lines: list[str], report: RunnerReport) -> None:
    report.ran = True
    report.finished += 1
    prefix = f"evaluation {report.finished}: " if report.finished > 1 else ""
    failed = dict(_failures_in_the_table(lines))
    shown = Counter(failed.values())
    for kind, count in _counts(lines).items():
        for number in range(1, min(count - shown[kind], _MOST_UNNAMED) + 1):
            failed[f"{kind} {number} beyond the table"] = kind
    report.failed |= {prefix + test: kind for test, kind in failed.items()}
    report.counted = len(report.failed)


def _failures_in_the_table(lines: list[str]) -> Iterator[tuple[str, str]]:
    rows: list[list[str]] = []
    for line in lines:
        if _BORDER.fullmatch(line):
            rows.append([])
        elif rows and line.startswith("│"):
            rows[-1].append(line)
    seen: Counter[str] = Counter()
    for row in filter(None, rows[1:]):
        verdicts = _VERDICT.findall(row[0])
        variables = _VERDICT.split(row[0])[0].count("│")
        cells = zip(*(line.split("│")[1 : variables + 1] for line in row), strict=False)
        name = ", ".join(" ".join("".join(cell).split()) for cell in cells)[:_LONGEST_ID] or "test"
        seen[name] += 1
        if seen[name] > 1:
            name += f" #{seen[name]}"
        for column, verdict in enumerate(verdicts, 1):
            if verdict in _KINDS:
                yield f"{name} › column {column}" if len(verdicts) > 1 else name, _KINDS[verdict]


def _counts(lines: list[str]) -> dict[str, int]:
    summary = "\n".join(line for line in lines if not line.startswith("│"))
    counts = tallies(summary.rpartition("Results:")[2]) | {word: int(n) for word, n in _OLDER_COUNT.findall(summary)}
    return {
        "assertion": counts.get("failed") or counts.get("Failures", 0),
        "error": counts.get("errors") or counts.get("error") or counts.get("Errors", 0),
    }


RUNNER = Runner(read, invocation=r"promptfoo(?:@\S+)? eval", quotes_between=(_START, _END))
