"""A report that fits in a pull-request comment."""

from culprit_mcp.reports.card import behaviour, coverage, effort, facts, hunks_text, log_line, pass_rates, strip
from culprit_mcp.reports.redacted import redacted
from culprit_mcp.results import SearchResult, Verification
from culprit_mcp.text import clipped, fenced, inline_code, percent


def markdown_report(result: SearchResult, verdict: Verification | None) -> str:
    """Users' text is always code here, where it can neither format, link nor mention."""
    result, verdict = redacted(result), verdict and redacted(verdict)
    culprit = result.culprit
    title = f"{culprit.name} broke the check" if culprit else result.status.replace("_", " ")
    rows = [("Check", result.check), *(facts(culprit) if culprit else [("Result", result.message)])]
    if result.ran:
        rows.insert(1, ("Run as", result.ran))
    lines = [f"- **{label}:** {inline_code(value)}" for label, value in rows if label != "Transcript"]
    if culprit:
        lines += [f"- **Shown:** {result.proof}", f"- **Confidence:** {percent(result.confidence)}"]
    if evaluation := result.evaluation:
        lines += [f"- **{label}:** {value}" for label, value in pass_rates(evaluation)]
    parts = [f"## Bisect: {title}", "\n".join([*lines, f"- **Search:** {effort(result)}"])]
    parts += [fenced(strip(result))] if len(result.timeline) > 1 else []
    sections = [
        ("Responsible hunks", hunks_text(culprit) if culprit else "", "diff", 15_000),
        ("Must be undone too", "\n".join(map(log_line, result.others)), "text", 2000),
        ("Suspects", "\n".join(map(log_line, result.suspects)), "text", 4000),
        ("What changed", behaviour(evaluation) if evaluation else "", "text", 5000),
        ("Failing output", "" if evaluation else result.output, "text", 5000),
        ("Notes", "\n".join(result.notes), "text", 2000),
    ]
    parts += [
        f"### {name}\n\n{fenced(clipped(text, limit), language)}" for name, text, language, limit in sections if text
    ]
    if verdict:
        gates = [
            f"- {'✅' if gate.passed else '❌'} **{gate.name}:** {inline_code(gate.detail)}" for gate in verdict.gates
        ]
        remarks = [f"- **{label}:** {inline_code(text)}" for label, text in coverage(verdict)]
        remarks += [f"- {inline_code(note)}" for note in (*verdict.rejected, *verdict.notes)]
        parts.append(f"### Repair: {verdict.status}\n\n" + "\n".join(gates + remarks or [inline_code(verdict.message)]))
        if verdict.patch and verdict.status != "unverified":
            parts.append(f"### Patch\n\n{fenced(clipped(verdict.patch, 20_000), 'diff')}")
    return "\n\n".join(parts) + "\n"
