"""The log and the blame, as lines of text."""

from collections.abc import Iterable
from itertools import groupby

from culprit_mcp.reports.pieces import log_line
from culprit_mcp.results import Blame, BlamedLine, Change, SeenCheck
from culprit_mcp.text import one_line, printable

_PROMPT = 200  # Characters.
_LINE = 160


def log_lines(edits: list[Change], checks: list[SeenCheck]) -> list[str]:
    """Under a heading for each session and each turn, with the checks where they ran."""
    lines = []
    session: object = ()
    turn = None
    told = set()  # Turns whose prompt has been shown. Two sessions may take turns.
    for entry, times in _in_order(edits, checks):
        if entry.session != session:
            session, turn = entry.session, None
            lines.append(f"Session {one_line(entry.session or '')}".rstrip())
        if entry.turn and entry.turn != turn:
            turn = entry.turn
            prompt = f": “{one_line(entry.prompt, _PROMPT)}”" if entry.prompt else ""
            lines.append(f"  turn {turn}, continued" if (session, turn) in told else f"  turn {turn}{prompt}")
            told.add((session, turn))
        text = log_line(entry, with_its_turn=False) if isinstance(entry, Change) else _check_line(entry, times)
        lines.append(f"    {text}")
    return lines


def blame_lines(blame: Blame, lines: list[BlamedLine]) -> list[str]:
    """Those lines, each after its writer, and then what is known of each writer."""
    labels = [_writer(line) for line in lines]
    width, digits = max(map(len, labels)), len(str(lines[-1].line))
    rows = []
    for label, line in zip(labels, lines, strict=True):
        text = printable(line.text).expandtabs(4)
        rows.append(f"{label:<{width}}  {line.line:>{digits}} │ {text[:_LINE]}{'…' * (len(text) > _LINE)}".rstrip())
    writers = {line.edit or line.commit for line in lines}
    changes = [*reversed(blame.edits), *blame.commits]
    rows += ["", *(log_line(own, limit=_PROMPT) for own in changes if (own.edit or own.commit) in writers)]
    if None in writers:
        rows.append("older  than the recorded edits, and in no commit of that time")
    return rows


def whose(edits: list[Change]) -> str:
    """Such as "edits 3-4, 6 by the agent in session s1; edit 5 from outside the agent's tools"."""
    by_owner: dict[str, list[int]] = {}
    for edit in edits:
        owner = "from outside the agent's tools"
        if edit.by == "agent":
            owner = f"by the agent in session {one_line(edit.session or '', 40)}"
        by_owner.setdefault(owner, []).append(edit.edit or 0)
    return "; ".join(f"{_numbered(numbers)} {owner}" for owner, numbers in by_owner.items())


def _numbered(numbers: list[int]) -> str:
    runs = [[number for _, number in run] for _, run in groupby(enumerate(numbers), lambda item: item[1] - item[0])]
    spans = [str(run[0]) if len(run) == 1 else f"{run[0]}-{run[-1]}" for run in runs]
    return f"{'edit' if len(numbers) == 1 else 'edits'} {one_line(', '.join(spans), 200)}"


def _in_order(edits: list[Change], checks: list[SeenCheck]) -> Iterable[tuple[Change | SeenCheck, int]]:
    """Each with how often it came in a row."""
    placed: list[tuple[int, Change | SeenCheck]] = [(edit.edit or 0, edit) for edit in edits]
    placed += [(check.after_edit, check) for check in checks]
    for entry, same in groupby(entry for _, entry in sorted(placed, key=lambda item: item[0])):
        yield entry, len(list(same))


def _check_line(check: SeenCheck, times: int) -> str:
    outcome = "✓ passed" if check.passed else "✗ failed"
    if times > 1:
        outcome += f" {times} times"
    return f"{outcome}  $ {one_line(check.command, 100)}"


def _writer(line: BlamedLine) -> str:
    if line.edit:
        return f"edit {line.edit}"
    return line.commit[:8] if line.commit else "older"
