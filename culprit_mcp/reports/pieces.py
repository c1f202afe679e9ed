"""The pieces that the card, the brief and the reports share. Each is plain text, or rows of a label and a value."""

import math

from culprit_mcp.aims import WORDS
from culprit_mcp.figures import amount, size_of
from culprit_mcp.results import Change, ChangeWithDiff, Evaluation, SearchResult, State, Verification
from culprit_mcp.text import counted, listed, one_line, percent

Rows = list[tuple[str, str]]
_RowsWithGaps = list[tuple[str, str | None]]

_MARKS = {None: "·", "good": "✓", "bad": "✗", "untestable": "?"}
_STRIP_WIDTH = 60
_BAR_WIDTH = 30


def facts(change: Change) -> Rows:
    """Who made a change, when and why."""
    if change.uncommitted:
        rows = _facts_of_uncommitted_work(change)
    elif change.range:
        rows = []
    elif change.edit is None:
        rows = _facts_of_a_commit(change)
    else:
        rows = _facts_of_an_edit(change)
    rows += [
        ("Files", listed(change.files, 8)),
        ("Revealed", listed(change.revealed, 4)),
        ("Left out", listed(change.hidden, 4)),
    ]
    return [(label, one_line(value, 600)) for label, value in rows if value]


def log_line(change: Change, *, with_its_turn: bool = True, limit: int = 60) -> str:
    """`limit` is for the characters of its purpose."""
    fields = [change.name]
    if change.probability:
        fields.append(percent(change.probability))
    if change.shift:
        fields.append(size_of(change.shift))
    if change.turn and with_its_turn:
        fields.append(f"turn {change.turn}")
    if maker := _maker(change):
        fields.append(maker)
    if change.command:
        fields.append(f"$ {one_line(change.command, 80)}")
    if change.files:
        fields.append(listed(change.files, 3))
    if change.added or change.removed:
        fields.append(f"+{change.added} -{change.removed}")
    if change.purpose and (with_its_turn or not change.turn):
        fields.append(f"“{one_line(change.purpose, limit)}”")
    return "  ".join(one_line(field, max(limit + 2, 160)) for field in fields)


def one_on_each_line(changes: list[Change]) -> str:
    return "\n".join(log_line(change) for change in changes)


def effort(result: SearchResult) -> str:
    items = [counted(result.steps, "step"), counted(result.runs, "run")]
    if result.runs_to_answer and result.runs_to_answer < result.runs:
        items[-1] += f" ({result.runs_to_answer} to the answer)"
    if result.reused:
        items.append(f"{result.reused} reused")
    if result.cost_usd:
        items.append(f"${result.cost_usd:.2f}")
    items.append(f"{result.seconds:.1f} s")
    return ", ".join(items)


def hunks_text(change: ChangeWithDiff) -> str:
    """Each hunk under its file's name. One that is a whole file's diff has that already."""
    text = ""
    for hunk in change.hunks:
        if not hunk.diff.startswith("diff "):
            text += f"--- {hunk.path}\n"
        text += hunk.diff
    return text


def pass_rates(evaluation: Evaluation) -> Rows:
    """Each p-value beside the counts that it belongs to."""
    rows = [("Pass rate", f"{evaluation.good} → {evaluation.bad} (p = {evaluation.p_value:.2g})")]
    if retest := evaluation.retest:
        counts = f"{retest.good} → {retest.bad} (p = {retest.p_value:.2g})"
        rows.append(("Retest", f"{counts}, in new runs of the {counted(len(retest.tasks), 'task')} that fell"))
    return rows


def flipped_tasks(evaluation: Evaluation) -> str:
    """The tasks that fell, each with its output before and after."""
    lines = []
    for task in evaluation.flipped[:12]:
        line = f"{task.id}: passed {task.before} → {task.after}"
        if task.score_before is not None and task.score_after is not None:
            line += f", score {task.score_before:.2f} → {task.score_after:.2f}"
        lines.append(line)
        if task.output_before:
            lines.append(f"  before: {one_line(task.output_before, 200)}")
        if task.output_after:
            lines.append(f"  after: {one_line(task.output_after, 200)}")
    return "\n".join(lines)


def coverage(verdict: Verification) -> Rows:
    """What a verification ran, and what it did not."""
    rows = [("Ran", text) for text in verdict.ran]
    rows += [("Not run", text) for text in verdict.not_run]
    if verdict.next_check:
        rows.append(("Run next", verdict.next_check))
    return [(label, one_line(text, 500)) for label, text in rows]


def timeline_strip(result: SearchResult) -> str:
    """The timeline in one line, with the culprit in brackets. A long one shares each mark among several states."""
    states = result.timeline
    size = math.ceil(len(states) / _STRIP_WIDTH)
    marks = "".join(_mark(states[start : start + size], result.culprit) for start in range(0, len(states), size))
    words = WORDS[result.aim]
    legend = f"✓ {words.good}, ✗ {words.bad}, ? {words.untestable}"
    return f"{short_name(states[0])} {marks} {short_name(states[-1])}  ({legend})"


def number_plot(result: SearchResult) -> str:
    """A bar for each state that was measured. Bars start at 0, so that noise does not look like a shift."""
    states = [state for state in result.timeline if state.value is not None]
    if not result.measured or len(states) < 2:
        return ""
    blamed = {change.commit for change in (result.culprit, *result.others) if change}
    values = [state.value or 0 for state in states]
    least = min(0, *values)
    room = max(values) - least or 1
    width = max(len(state.name) for state in states)
    lines = []
    for state, value in zip(states, values, strict=True):
        bar = "█" * round(_BAR_WIDTH * (value - least) / room)
        mark = " ←" if state.commit in blamed else ""
        lines.append(f"{state.name:<{width}}  {bar:<{_BAR_WIDTH}}  {amount(value, result.measured)}{mark}")
    return "\n".join(lines)


def short_name(state: State) -> str:
    """The 13 of "edit 13"."""
    return state.name.split()[1]


def _mark(states: list[State], culprit: Change | None) -> str:
    """That of the last of the states that was run."""
    verdicts = [state.verdict for state in states if state.verdict]
    mark = _MARKS[verdicts[-1] if verdicts else None]
    if culprit and any(state.commit == culprit.commit for state in states):
        return f"[{mark}]"
    return mark


def _facts_of_uncommitted_work(change: Change) -> _RowsWithGaps:
    return [("When", f"before recording began, {change.time}"), ("Snapshot", f"shadow commit {change.commit[:12]}")]


def _facts_of_a_commit(change: Change) -> _RowsWithGaps:
    edit = f"edit {change.came_with}" if change.came_with else None
    return [
        ("Commit", change.commit),
        ("Author", change.author),
        ("Date", change.date),
        ("Message", change.message),
        ("Came with", _joined(edit, change.command)),
    ]


def _facts_of_an_edit(change: Change) -> _RowsWithGaps:
    if change.by == "agent":
        maker = _joined(change.tool, change.model)
    else:
        maker = _joined("outside the agent's tools", change.tool)
    return [
        ("When", _when(change)),
        ("Prompt", change.prompt),
        ("Made by", maker),
        ("Command", change.command),
        ("Snapshot", f"shadow commit {change.commit[:12]}"),
        ("Transcript", " at ".join(filter(None, [change.transcript, change.position]))),
    ]


def _when(edit: Change) -> str:
    items = [f"{counted(edit.edits_ago, 'edit')} ago" if edit.edits_ago else "the latest edit"]
    if edit.turn:
        items.append(f"turn {edit.turn}")
    if edit.during:
        items.append(f"during a {edit.during}")
    return _joined(*items, edit.time)


def _maker(change: Change) -> str | None:
    if change.author:
        return change.author
    if change.by == "agent":
        return change.tool
    return _joined("outside", change.tool)


def _joined(*items: str | None) -> str:
    return ", ".join(item for item in items if item)
