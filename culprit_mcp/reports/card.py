"""Results as text, for a terminal or for a model. Each stays well under the 16 KB that hosts pass on whole."""

from collections.abc import Callable
from textwrap import indent

from culprit_mcp.aims import WORDS
from culprit_mcp.reports import pieces
from culprit_mcp.reports.pieces import Rows
from culprit_mcp.reports.timeline import log_lines, whose
from culprit_mcp.results import Change, ChangeWithDiff, RevertResult, SearchResult, Shown, Verification
from culprit_mcp.text import clipped, listed, one_line

Block = Callable[[str, str], str]  # Sets the user's text, in some language, apart from ours.
_SHOWN_TURNS = 8


def indented(text: str, language: str) -> str:
    return indent(text, "  │ ", lambda line: True)


def search_card(result: SearchResult, block: Block = indented) -> str:
    if result.question:  # It may quote a state's output.
        headline = block(clipped(result.message, 5000), "text")
    else:
        headline = one_line(result.message, 1500)
    table = _table(_search_rows(result))

    if result.culprit:
        paragraphs = [headline, table, *_plot(result), *_diff_of(result.culprit, block), *_other_changes(result)]
        paragraphs += _what_fails(result, block)
    else:  # Then the output is most of the answer.
        paragraphs = [headline, *_output(result, block), table, *_plot(result), *_other_changes(result)]
    return _card(paragraphs, result.notes)


def change_card(change: Shown, block: Block = indented, limit: int = 10_000) -> str:
    rows = pieces.facts(change)
    if not change.range:
        paragraphs = [f"This is {change.name}.", _table(rows)]
    else:
        owners = [("Holds", whose(change.edits)), ("Spares", whose(change.spared))]
        rows = [(label, one_line(text, 600)) for label, text in owners if text] + rows
        turns = [line for line in log_lines(change.edits, []) if line.startswith("  turn")]
        paragraphs = [f"This is the net change of {change.name}.", *([_table(rows)] if rows else [])]
        paragraphs += ["\n".join(turns[-_SHOWN_TURNS:])] if turns else []
    diff = block(clipped(change.diff, limit), "diff") if change.diff else "No line differs."
    return _card([*paragraphs, diff])


def revert_card(result: RevertResult, block: Block = indented) -> str:
    paragraphs = [one_line(result.message, 1500)]
    for conflict in result.conflict_details[:5]:
        paragraph = f"{one_line(conflict.path)}: {conflict.reason}"
        if conflict.text:
            paragraph += "\n" + block(clipped(conflict.text, 2000), "text")
        paragraphs.append(paragraph)
    if result.dry_run and result.diff:
        paragraphs.append(block(clipped(result.diff, 10_000), "diff"))
    notes = []
    if result.kept:
        notes.append(f"Kept, since they were on disk before the edit brought them into view: {listed(result.kept)}.")
    return _card(paragraphs, notes)


def verification_card(verdict: Verification, block: Block = indented) -> str:
    paragraphs = [f"{verdict.status}: {one_line(verdict.message, 2000)}"]
    gates: Rows = []
    for gate in verdict.gates:
        outcome = "pass" if gate.passed else "FAIL"
        gates.append((gate.name, f"{outcome}  {one_line(gate.detail, 800)}"))
    paragraphs += [_table(rows) for rows in (gates, pieces.coverage(verdict)) if rows]

    output = verdict.feedback.removeprefix(verdict.message).strip()
    if verdict.status == "unverified" and output:
        paragraphs.append(block(clipped(output, 3000), "text"))
    if verdict.patch_file:
        paragraphs.append(block(clipped(verdict.patch, 4000), "diff"))
    return _card(paragraphs, [*verdict.rejected[-3:], *verdict.notes])


def _search_rows(result: SearchResult) -> Rows:
    rows = [("Check", one_line(result.check, 500))]
    if result.ran:
        rows.append(("Run as", one_line(result.ran, 500)))
    if result.narrowed:
        rows.append(("Narrowed", one_line(result.narrowed, 800)))
    if result.culprit:
        rows += pieces.facts(result.culprit)
    if result.proof:
        rows.append(("Shown", result.proof))
    if result.failing_tests and result.status != "no_regression":
        rows.append(("Fixed" if result.aim == "fix" and result.culprit else "Failing", listed(result.failing_tests, 6)))
    if result.evaluation:
        rows += pieces.pass_rates(result.evaluation)
    if len(result.timeline) > 1:
        rows.append(("Timeline", pieces.timeline_strip(result)))
    rows.append(("Search", f"{result.search}: {pieces.effort(result)}"))
    return rows


def _plot(result: SearchResult) -> list[str]:
    plot = pieces.number_plot(result)
    return [indent(clipped(plot, 3000), "  ")] if plot else []


def _diff_of(culprit: ChangeWithDiff, block: Block) -> list[str]:
    paragraphs = [block(clipped(culprit.diff, 4000), "diff")]
    has_innocent_hunks = culprit.diff.count("\n@@ ") > len(culprit.hunks)
    if has_innocent_hunks:
        paragraphs.append("The responsible hunks:\n" + block(clipped(pieces.hunks_text(culprit), 2000), "diff"))
    return paragraphs


def _other_changes(result: SearchResult) -> list[str]:
    if result.question:
        return []
    return [*_titled_list(WORDS[result.aim].others, result.others), *_titled_list("Suspects", result.suspects)]


def _titled_list(title: str, changes: list[Change]) -> list[str]:
    if not changes:
        return []
    return [f"{title}:\n" + indent(pieces.one_on_each_line(changes[:8]), "  ")]


def _what_fails(result: SearchResult, block: Block) -> list[str]:
    if result.measured:
        return []
    if result.evaluation:
        return ["What changed:\n" + block(clipped(pieces.flipped_tasks(result.evaluation), 2500), "text")]
    return _output(result, block)


def _output(result: SearchResult, block: Block) -> list[str]:
    if not result.output.strip():
        return []
    has_failed = result.status != "no_regression" or any(state.failed for state in result.timeline)
    title = WORDS[result.aim].output if has_failed else "Output"
    return [f"{title}:\n" + block(clipped(result.output, 2500, head_share=0.25), "text")]


def _table(rows: Rows) -> str:
    width = max(len(label) for label, _ in rows)
    return "\n".join(f"  {label:<{width}}  {value}" for label, value in rows)


def _card(paragraphs: list[str], notes: list[str] | None = None) -> str:
    card = "\n\n".join(paragraphs)
    if notes:
        card += "\n\n" + "\n".join(f"Note: {one_line(note, 500)}" for note in notes[:8])
    return card
