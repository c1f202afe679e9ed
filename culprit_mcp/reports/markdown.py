"""A report that fits in a pull-request comment. Users' text is always code, so it cannot format, link or mention."""

from culprit_mcp.reports import pieces
from culprit_mcp.reports.redacted import redacted
from culprit_mcp.reports.sections import Section, as_markdown
from culprit_mcp.results import SearchResult, Verification
from culprit_mcp.text import fenced, inline_code, percent


def markdown_report(result: SearchResult, verdict: Verification | None) -> str:
    result = redacted(result)
    title = f"{result.culprit.name} broke the check" if result.culprit else result.status.replace("_", " ")
    paragraphs = [f"## Bisect: {title}", _summary(result)]
    if len(result.timeline) > 1:
        paragraphs.append(fenced(pieces.timeline_strip(result)))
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
        # The transcript's path means nothing on another machine.
        rows += [(label, inline_code(value)) for label, value in pieces.facts(result.culprit) if label != "Transcript"]
        if result.proof:
            rows.append(("Shown", result.proof))
        rows.append(("Confidence", percent(result.confidence)))
    else:
        rows.append(("Result", inline_code(result.message)))
    if result.evaluation:
        rows += pieces.pass_rates(result.evaluation)
    rows.append(("Search", pieces.effort(result)))
    return "\n".join(f"- **{label}:** {value}" for label, value in rows)


def _evidence(result: SearchResult) -> list[Section]:
    sections = []
    if result.culprit:
        sections.append(Section("Responsible hunks", pieces.hunks_text(result.culprit), 15_000, "diff"))
    sections.append(Section("Must be undone too", pieces.one_on_each_line(result.others), 2000))
    sections.append(Section("Suspects", pieces.one_on_each_line(result.suspects), 4000))
    if result.evaluation:
        sections.append(Section("What changed", pieces.flipped_tasks(result.evaluation), 5000))
    else:
        sections.append(Section("Failing output", result.output, 5000))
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
