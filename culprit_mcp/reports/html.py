"""A report as one HTML page, with no script and nothing to fetch."""

from dataclasses import dataclass
from itertools import groupby

from jinja2 import Environment, PackageLoader, StrictUndefined

from culprit_mcp.reports.card import coverage, effort, facts, log_line, pass_rates
from culprit_mcp.reports.redacted import redacted
from culprit_mcp.results import ChangeWithDiff, SearchResult, State, Verification
from culprit_mcp.text import clipped, percent

_WIDTH, _LABEL_WIDTH = 860, 46
_DETAIL = 12  # States on either side of the likeliest one, when the whole is too dense to read.


@dataclass(frozen=True)
class Band:
    """A run of states from one turn."""

    x: float
    width: float
    label: str


class Chart:
    def __init__(self, title: str, states: list[State]) -> None:
        self.title, self.states, self.width = title, states, _WIDTH
        self.step = _WIDTH / len(states)
        self.has_intervals = any(state.interval for state in states)
        self.peak = max(range(len(states)), key=lambda index: states[index].probability)
        self.bands: list[Band] = []
        labelled_to = 0.0
        for turn, group in groupby(enumerate(states), lambda item: item[1].turn):
            indexes = [index for index, _ in group]
            x = indexes[0] * self.step
            fits = turn is not None and labelled_to <= x <= _WIDTH - _LABEL_WIDTH
            labelled_to = x + _LABEL_WIDTH * 1.3 if fits else labelled_to
            self.bands.append(Band(x, len(indexes) * self.step, f"turn {turn}" if fits else ""))
        spacing = 26 if states[0].edit is not None else 80
        self.tick_every = next(n for n in (1, 2, 5, 10, 20, 25, 50, 100, 200, 1000) if n * self.step >= spacing)

    def x(self, index: int) -> float:
        return round((index + 0.5) * self.step, 1)


def html_report(result: SearchResult, verdict: Verification | None) -> str:
    result, verdict = redacted(result), verdict and redacted(verdict)
    charts = [Chart("Timeline", result.timeline)] if len(result.timeline) > 1 else []
    if len(result.timeline) > 5 * _DETAIL and (peak := charts[0].peak):
        charts.append(
            Chart(f"Around {result.timeline[peak].name}", result.timeline[max(peak - _DETAIL, 0) : peak + _DETAIL + 1])
        )
    pages = Environment(
        loader=PackageLoader("culprit_mcp.reports", "."),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    pages.filters |= {"percent": percent, "log_line": log_line}
    return pages.get_template("report.html.j2").render(
        result=result,
        verdict=verdict,
        charts=charts,
        facts=facts(result.culprit) if result.culprit else [],
        pass_rates=pass_rates(result.evaluation) if result.evaluation else [],
        coverage=coverage(verdict) if verdict else [],
        effort=effort(result),
        diff=_diff_lines(result.culprit.diff, result.culprit) if result.culprit else [],
        patch=_diff_lines(verdict.patch, None) if verdict and verdict.status != "unverified" else [],
    )


def _diff_lines(diff: str, culprit: ChangeWithDiff | None) -> list[tuple[str, str]]:
    """Each line with its CSS classes. The lines of a responsible hunk are marked."""
    responsible = [(hunk.path, hunk.diff.partition("\n")[0]) for hunk in culprit.hunks] if culprit else []
    lines, file, in_header, blamed = [], "", False, False
    for line in clipped(diff, 100_000).split("\n") if diff else []:
        if line.startswith("diff --git "):
            file, in_header, blamed = line, True, False
        elif line.startswith("@@"):
            in_header = False
            blamed = any(
                first == file or (first == line and file.rstrip('"').endswith(path)) for path, first in responsible
            )
        if not (in_header and line.startswith(("index ", "--- ", "+++ "))):
            kind = "file" if in_header else {"@": "hunk", "+": "added", "-": "removed"}.get(line[:1], "")
            lines.append((kind + " blamed" * blamed, line))
    return lines
