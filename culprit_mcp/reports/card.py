"""Results as text, for a terminal or for a model. Each stays well under the 16 KB that hosts pass on whole."""

from collections.abc import Callable
from itertools import groupby
from textwrap import indent

from culprit_mcp.results import Change, ChangeWithDiff, Evaluation, RevertResult, SearchResult, State, Verification
from culprit_mcp.text import clipped, counted, listed, one_line, percent

Block = Callable[[str, str], str]  # Sets the user's text, in some language, apart from ours.
_MARKS = {None: "·", "good": "✓", "bad": "✗", "untestable": "?"}
_STRIP_WIDTH = 60


def indented(text: str, language: str) -> str:
    return indent(text, "  │ ", lambda line: True)


def search_card(result: SearchResult, block: Block = indented) -> str:
    parts = [block(clipped(result.message, 5000), "text") if result.question else one_line(result.message, 1500)]
    output = _output(result, block)
    if not result.culprit:  # Then the output is most of the answer.
        parts += output
    rows = [("Check", one_line(result.check, 500))]
    if result.ran:
        rows.append(("Run as", one_line(result.ran, 500)))
    if culprit := result.culprit:
        rows += [*facts(culprit), ("Shown", result.proof or "")]
    if result.failing_tests and result.status != "no_regression":
        rows.append(("Failing", listed(result.failing_tests, 6)))
    if evaluation := result.evaluation:
        rows += pass_rates(evaluation)
    if len(result.timeline) > 1:
        rows.append(("Timeline", strip(result)))
    parts.append(table([*rows, ("Search", f"{result.search}: {effort(result)}")]))
    if culprit:
        parts.append(block(clipped(culprit.diff, 4000), "diff"))
        if culprit.diff.count("\n@@ ") > len(culprit.hunks):
            parts.append(f"The responsible hunks:\n{block(clipped(hunks_text(culprit), 2000), 'diff')}")
    for title, changes in (("Must be undone too", result.others), ("Suspects", result.suspects)):
        if changes and not result.question:
            parts.append(f"{title}:\n" + "\n".join(f"  {log_line(change)}" for change in changes[:8]))
    if result.evaluation and result.culprit:
        parts.append(f"What changed:\n{block(clipped(behaviour(result.evaluation), 2500), 'text')}")
    elif result.culprit:
        parts += output
    return "\n\n".join([*parts, *_notes(result.notes)])


def _output(result: SearchResult, block: Block) -> list[str]:
    if not result.output.strip():
        return []
    has_failed = result.status != "no_regression" or any(state.failed for state in result.timeline)
    return [f"{'Failing output' if has_failed else 'Output'}:\n{block(clipped(result.output, 2500, 0.25), 'text')}"]


def change_card(change: ChangeWithDiff, block: Block = indented, limit: int = 12_000) -> str:
    return f"This is {change.name}.\n\n{table(facts(change))}\n\n{block(clipped(change.diff, limit), 'diff')}"


def revert_card(result: RevertResult, block: Block = indented) -> str:
    parts = [one_line(result.message, 1500)]
    for conflict in result.conflict_details[:5]:
        parts.append(f"{one_line(conflict.path)}: {conflict.reason}")
        parts[-1] += f"\n{block(clipped(conflict.text, 2000), 'text')}" * bool(conflict.text)
    if result.dry_run and result.diff:
        parts.append(block(clipped(result.diff, 10_000), "diff"))
    kept = [f"Kept, since they were on disk before the edit brought them into view: {listed(result.kept)}."]
    return "\n\n".join([*parts, *_notes(kept * bool(result.kept))])


def verification_card(verdict: Verification, block: Block = indented) -> str:
    parts = [f"{verdict.status}: {one_line(verdict.message, 2000)}"]
    if verdict.gates:
        parts.append(
            table(
                [
                    (gate.name, f"{'pass' if gate.passed else 'FAIL'}  {one_line(gate.detail, 800)}")
                    for gate in verdict.gates
                ]
            )
        )
    if rows := coverage(verdict):
        parts.append(table(rows))
    if verdict.status == "unverified" and (output := verdict.feedback.removeprefix(verdict.message).strip()):
        parts.append(block(clipped(output, 3000), "text"))
    if verdict.patch_file:
        parts.append(block(clipped(verdict.patch, 4000), "diff"))
    return "\n\n".join([*parts, *_notes([*verdict.rejected[-3:], *verdict.notes])])


def facts(change: Change) -> list[tuple[str, str]]:
    """Who, when and why, as labelled lines."""
    rows: list[tuple[str, str | None]]
    if change.uncommitted:
        rows = [("When", f"before recording began, {change.time}"), ("Snapshot", f"shadow commit {change.commit[:12]}")]
    elif change.edit is None:
        bringer = [change.came_with and f"edit {change.came_with}", change.command]
        rows = [
            ("Commit", change.commit),
            ("Author", change.author),
            ("Date", change.date),
            ("Message", change.message),
            ("Came with", _joined(list(bringer))),
        ]
    else:
        when = [
            f"{counted(change.edits_ago, 'edit')} ago" if change.edits_ago else "the latest edit",
            change.turn and f"turn {change.turn}",
        ]
        who = [change.tool, change.model] if change.by == "agent" else ["outside the agent's tools", change.tool]
        rows = [
            ("When", _joined([*when, change.during and f"during a {change.during}", change.time])),
            ("Prompt", change.prompt),
            ("Made by", _joined(list(who))),
            ("Command", change.command),
            ("Snapshot", f"shadow commit {change.commit[:12]}"),
            ("Transcript", " at ".join(filter(None, [change.transcript, change.position]))),
        ]
    rows += [
        ("Files", listed(change.files, 8)),
        ("Revealed", listed(change.revealed, 4)),
        ("Left out", listed(change.hidden, 4)),
    ]
    return [(label, one_line(value, 600)) for label, value in rows if value]


def log_line(change: Change) -> str:
    who = change.author or (change.tool if change.by == "agent" else _joined(["outside", change.tool]))
    fields = [
        change.name,
        change.probability and percent(change.probability),
        change.turn and f"turn {change.turn}",
        who,
        change.command and f"$ {one_line(change.command, 80)}",
    ]
    fields += [listed(change.files, 3), change.purpose and f"“{one_line(change.purpose, 60)}”"]
    return "  ".join(one_line(str(field), 160) for field in fields if field)


def log_lines(edits: list[Change]) -> list[str]:
    lines = []
    for session, own in groupby(edits, lambda edit: edit.session):
        lines += [f"Session {one_line(session or '')}", *(f"  {log_line(edit)}" for edit in own)]
    return lines


def effort(result: SearchResult) -> str:
    extras = [result.reused and f"{result.reused} reused", result.cost_usd and f"${result.cost_usd:.2f}"]
    return _joined([counted(result.steps, "step"), counted(result.runs, "run"), *extras, f"{result.seconds:.1f} s"])


def hunks_text(change: ChangeWithDiff) -> str:
    return "".join(
        hunk.diff if hunk.diff.startswith("diff ") else f"--- {hunk.path}\n{hunk.diff}" for hunk in change.hunks
    )


def pass_rates(evaluation: Evaluation) -> list[tuple[str, str]]:
    """Each p-value beside the counts that it belongs to."""
    rows = [("Pass rate", f"{evaluation.good} → {evaluation.bad} (p = {evaluation.p_value:.2g})")]
    if retest := evaluation.retest:
        counts = f"{retest.good} → {retest.bad} (p = {retest.p_value:.2g})"
        rows.append(("Retest", f"{counts}, in new runs of the {counted(len(retest.tasks), 'task')} that fell far"))
    return rows


def coverage(verdict: Verification) -> list[tuple[str, str]]:
    """What a verification ran, and what it did not."""
    rows = [*(("Ran", text) for text in verdict.ran), *(("Not run", text) for text in verdict.not_run)]
    if verdict.next_check:
        rows.append(("Run next", verdict.next_check))
    return [(label, one_line(text, 500)) for label, text in rows]


def behaviour(evaluation: Evaluation) -> str:
    lines = []
    for task in evaluation.flipped[:12]:
        score = (
            f", score {task.score_before:.2f} → {task.score_after:.2f}"
            if task.score_before is not None and task.score_after is not None
            else ""
        )
        lines.append(f"{task.id}: passed {task.before} → {task.after}{score}")
        lines += [
            f"  {label}: {one_line(text, 200)}"
            for label, text in (("before", task.output_before), ("after", task.output_after))
            if text
        ]
    return "\n".join(lines)


def strip(result: SearchResult) -> str:
    """The timeline in one line, with the culprit in brackets. A long one shares each mark among several states."""
    states, blamed = result.timeline, result.culprit and result.culprit.commit
    size = -(-len(states) // _STRIP_WIDTH)

    def mark(group: list[State]) -> str:
        verdict = next((state.verdict for state in reversed(group) if state.verdict), None)
        return f"[{_MARKS[verdict]}]" if any(state.commit == blamed for state in group) else _MARKS[verdict]

    marks = "".join(mark(states[start : start + size]) for start in range(0, len(states), size))
    return f"{states[0].name.split()[1]} {marks} {states[-1].name.split()[1]}  (✓ passes, ✗ fails, ? untestable)"


def table(rows: list[tuple[str, str]]) -> str:
    width = max(len(label) for label, _ in rows)
    return "\n".join(f"  {label:<{width}}  {value}" for label, value in rows)


def _notes(notes: list[str]) -> list[str]:
    return ["\n".join(f"Note: {one_line(note, 500)}" for note in notes[:8])] if notes else []


def _joined(items: list[object]) -> str:
    return ", ".join(str(item) for item in items if item)
