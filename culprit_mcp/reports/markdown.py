"""A report that fits in a pull-request comment.

Users' text is always code, so it cannot format, link or mention. Commits and pull requests' numbers stand outside it,
since the forge links only those.
"""

import re

from culprit_mcp.aims import WORDS
from culprit_mcp.figures import how_it_moved
from culprit_mcp.reports import pieces
from culprit_mcp.reports.redacted import redacted
from culprit_mcp.reports.sections import Section, as_markdown
from culprit_mcp.results import Change, SearchResult, Verification
from culprit_mcp.text import fenced, inline_code, percent

# As forges write them into the subject of a squashed commit or a merge. GitLab's stands on a line of its own.
_PULL_REQUEST = re.compile(r"\A(?:Merge pull request (#\d+)|.*\((#\d+)\)[ \t]*$)|^See merge request \S*?(!\d+)$", re.M)
_LISTED = 20


def markdown_report(result: SearchResult, verdict: Verification | None, heading: str = "Bisect") -> str:
    result = redacted(result)
    words = WORDS[result.aim]
    title = f"{result.culprit.name} {words.deed}" if result.culprit else result.status.replace("_", " ")
    paragraphs = [f"## {heading}" if heading.lower() == title else f"## {heading}: {title}", _summary(result)]
    if len(result.timeline) > 1:
        paragraphs.append(fenced(pieces.timeline_strip(result)))
    if plot := pieces.number_plot(result):
        paragraphs.append(fenced(plot))
    paragraphs += [*_changes(words.others, result.others), *_changes("Suspects", result.suspects)]
    paragraphs += as_markdown(_evidence(result), level=3)
    if verdict:
        paragraphs += _repair(redacted(verdict))
    return "\n\n".join(paragraphs) + "\n"


def _summary(result: SearchResult) -> str:
    rows = [("Check", inline_code(result.check))]
    if result.ran:
        rows.append(("Run as", inline_code(result.ran)))
    if result.narrowed:
        rows.append(("Narrowed to", inline_code(result.narrowed)))
    if result.culprit:
        rows += _facts(result.culprit)
        if result.shift and result.measured:
            rows.append(("Shift", inline_code(how_it_moved(result.shift, result.measured))))
        if result.proof:
            rows.append(("Shown", result.proof))
        rows.append(("Confidence", percent(result.confidence)))
    else:
        rows.append(("Result", inline_code(result.message)))
    if result.evaluation:
        rows += pieces.pass_rates(result.evaluation)
    rows.append(("Search", pieces.effort(result)))
    return "\n".join(f"- **{label}:** {value}" for label, value in rows)


def _facts(change: Change) -> pieces.Rows:
    rows = []
    for label, value in pieces.facts(change):
        if label == "Commit":
            rows += [(label, value), *(("Pull request", number) for number in _pull_requests(change))]
        elif label != "Transcript":  # Its path means nothing on another machine.
            rows.append((label, inline_code(value)))
    return rows


def _changes(title: str, changes: list[Change]) -> list[str]:
    if not changes:
        return []
    lines = []
    for change in changes[:_LISTED]:
        details = pieces.log_line(change).removeprefix(change.name)
        lines.append(" ".join(["-", change.name, *_pull_requests(change), inline_code(details)]))
    if len(changes) > _LISTED:
        lines.append(f"- and {len(changes) - _LISTED} more")
    return [f"### {title}", "\n".join(lines)]


def _pull_requests(change: Change) -> list[str]:
    return ["".join(groups) for groups in _PULL_REQUEST.findall(change.message or "")][:1]


def _evidence(result: SearchResult) -> list[Section]:
    sections = []
    if result.culprit:
        sections.append(Section("Responsible hunks", pieces.hunks_text(result.culprit), 15_000, "diff"))
    if result.evaluation:
        sections.append(Section("What changed", pieces.flipped_tasks(result.evaluation), 5000))
    else:
        sections.append(Section(WORDS[result.aim].output, result.output, 5000))
    sections.append(Section("Notes", "\n".join(result.notes), 2000))
    return sections


def _repair(verdict: Verification) -> list[str]:
    lines = []
    for gate in verdict.gates:
        mark = "✅" if gate.passed else "❌"
        lines.append(f"- {mark} **{gate.name}:** {inline_code(gate.detail)}")
    lines += [f"- **{label}:** {inline_code(text)}" for label, text in pieces.coverage(verdict)]
    lines += [f"- {inline_code(note)}" for note in (*verdict.rejected, *verdict.notes)]
    if not lines:
        lines.append(inline_code(verdict.message))

    paragraphs = [f"### Repair: {verdict.status}", "\n".join(lines)]
    if verdict.status != "unverified":
        paragraphs += as_markdown([Section("Patch", verdict.patch, 20_000, "diff")], level=3)
    return paragraphs
