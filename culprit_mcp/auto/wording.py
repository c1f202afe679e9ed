"""The one line in which the agent gets an automatic search's answer. It ends with the call to make next."""

from culprit_mcp.results import Change, SearchResult
from culprit_mcp.text import inline_code, listed, one_line, percent
from shadow.auto.board import AutoSearch
from shadow.nudge import shown_check

_SHOWN_FILES = 3
_SHOWN_SUSPECTS = 4
_PATH_CHARACTERS = 120
_NEXT = "Next, with the culprit MCP server:"


def answer_line(search: AutoSearch, result: SearchResult) -> str:
    if result.culprit:
        return _found(search, result, result.culprit)
    status = f'bisect_status(search="{result.search}"'
    if result.status == "inconclusive":
        ending = f"stopped at its limits. {_NEXT} {status}, resume=true) goes on."
    elif result.status == "ambiguous":
        suspects = listed([suspect.name for suspect in result.suspects], _SHOWN_SUSPECTS)
        ending = f"narrowed the culprit down to {suspects}. {_NEXT} {status}) says more."
    elif result.status == "no_regression":
        ending = f"found no edit to blame, so the failure may be flaky. {_NEXT} {status}) says more."
    else:
        ending = f"found no culprit. {_NEXT} {status}) says why."
    return f"{_opening(search)} {ending}"


def failure_line(search: AutoSearch, reason: str) -> str:
    return f"{_opening(search)} could not be made: {one_line(reason)}"


def _opening(search: AutoSearch) -> str:
    return f"culprit-mcp: the background search for {shown_check(search.check)}"


def _found(search: AutoSearch, result: SearchResult, culprit: Change) -> str:
    line = f"{_opening(search)} found the culprit: {culprit.name} ({percent(result.confidence)} confidence)"
    if culprit.files:
        line += f", which changed {_files(culprit.files)}"
    if result.others:
        line += f"; {listed([other.name for other in result.others], _SHOWN_SUSPECTS)} must be undone too"
    line += f'. {_NEXT} fix_it(search="{result.search}") to repair it'
    # Where one plain revert will not do, the brief says what will.
    if culprit.edit is not None and not (result.others or result.only_hunks_undo or result.revert_conflicts):
        line += f", or revert_edit(edit={culprit.edit}) to undo it"
    return f"{line}."


def _files(paths: list[str]) -> str:
    shown = ", ".join(inline_code(path, _PATH_CHARACTERS) for path in paths[:_SHOWN_FILES])
    if len(paths) > _SHOWN_FILES:
        shown += f" and {len(paths) - _SHOWN_FILES} more"
    return shown
