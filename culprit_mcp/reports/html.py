"""A report as one HTML page, with no script and nothing to fetch."""

from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined, Template

from culprit_mcp.aims import WORDS
from culprit_mcp.figures import amount
from culprit_mcp.reports import pieces
from culprit_mcp.reports.chart import charts_of
from culprit_mcp.reports.redacted import redacted
from culprit_mcp.results import HunkText, SearchResult, Verification
from culprit_mcp.text import clipped, percent

_MAX_DIFF = 100_000  # Bytes.
_CLASS_BY_FIRST_CHARACTER = {"@": "hunk", "+": "added", "-": "removed"}
_NEEDLESS_HEADER_LINES = ("index ", "--- ", "+++ ")  # The line before them names the file already.


def html_report(result: SearchResult, verdict: Verification | None) -> str:
    result = redacted(result)
    page: dict[str, Any] = {"result": result, "charts": charts_of(result.timeline), "effort": pieces.effort(result)}
    page["words"] = WORDS[result.aim]
    if result.culprit:
        page["facts"] = pieces.facts(result.culprit)
        page["diff"] = _diff_lines(result.culprit.diff, result.culprit.hunks)
    if result.evaluation:
        page["pass_rates"] = pieces.pass_rates(result.evaluation)
    if verdict:
        verdict = redacted(verdict)
        page["coverage"] = pieces.coverage(verdict)
        page["patch"] = [] if verdict.status == "unverified" else _diff_lines(verdict.patch, responsible=[])
    return _template().render(page, verdict=verdict)


def _template() -> Template:
    templates = Environment(
        loader=PackageLoader("culprit_mcp.reports", "."),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    templates.filters |= {
        "percent": percent,
        "amount": amount,
        "log_line": pieces.log_line,
        "short_name": pieces.short_name,
    }
    return templates.get_template("report.html.j2")


def _diff_lines(diff: str, responsible: list[HunkText]) -> list[tuple[str, str]]:
    """Each line with its CSS classes. The lines of a responsible hunk are marked."""
    if not diff:
        return []
    lines = []
    file_line = ""
    in_header = False
    is_blamed = False
    for line in clipped(diff, _MAX_DIFF).split("\n"):
        if line.startswith("diff --git "):
            file_line = line
            in_header = True
            is_blamed = False
        elif line.startswith("@@"):
            in_header = False
            is_blamed = any(_begins_at(hunk, file_line, line) for hunk in responsible)
        if in_header and line.startswith(_NEEDLESS_HEADER_LINES):
            continue
        classes = "file" if in_header else _CLASS_BY_FIRST_CHARACTER.get(line[:1], "")
        if is_blamed:
            classes += " blamed"
        lines.append((classes, line))
    return lines


def _begins_at(hunk: HunkText, file_line: str, hunk_line: str) -> bool:
    """A hunk that adds or deletes a file begins with that file's line."""
    first_line = hunk.diff.partition("\n")[0]
    if first_line == file_line:
        return True
    return first_line == hunk_line and file_line.rstrip('"').endswith(hunk.path)
