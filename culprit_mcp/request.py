"""What a search is asked to do: culprit-mcp.toml, overridden by flags or tool arguments."""

import difflib
import re
from collections.abc import Iterator
from typing import Any

from pydantic import ValidationError

from culprit_mcp.checks.command.options import COMMAND, CommandOptions
from culprit_mcp.checks.prompt.options import PROMPT, PromptOptions
from culprit_mcp.checks.suite.options import SUITE, SuiteOptions
from culprit_mcp.common_options import AimOptions, RangeOptions, RepairOptions, RunOptions, StoppingOptions
from culprit_mcp.options import CheckKind, Duration, Option, Paths, Share, flag
from culprit_mcp.other_tools import Setting, borrowed_settings
from culprit_mcp.results import Kind
from shadow.errors import UserError
from shadow.settings import FILE_NAME, RecorderSettings, read_settings, recorder_settings

__all__ = ["PATH_OPTIONS", "Duration", "Kind", "Paths", "Request", "Share", "load_request"]

# The registry of checks. When the settings choose several, the earliest here wins.
KINDS = (PROMPT, SUITE, COMMAND)
_READABLE_ADDRESS = r"\s*[!-~]{0,400}\s*"  # The user must be able to read all of what they agree to.


class Request(
    RepairOptions, RunOptions, StoppingOptions, PromptOptions, SuiteOptions, AimOptions, RangeOptions, CommandOptions
):
    """Every option of a search. The fields of the last group come first."""

    @property
    def check_kind(self) -> CheckKind:
        for kind in KINDS:
            if getattr(self, kind.chosen_by):
                return kind
        return COMMAND  # The agent's last failed one.

    @property
    def kind(self) -> Kind:
        return self.check_kind.name

    def updated(self, options: dict[str, Any]) -> "Request":
        return _validated(self.model_dump(), _given(options), sources={})


OPTIONS: dict[str, Option] = {
    name: option
    for name, field in Request.model_fields.items()
    for option in field.metadata
    if isinstance(option, Option)
}
BISECT_OPTIONS = tuple(name for name, option in OPTIONS.items() if option.help and not option.is_for_repairs)
_SET_BY_CI = ("command", "session", "start", "good", "bad", "find_fix")
CI_OPTIONS = tuple(name for name in BISECT_OPTIONS if name not in _SET_BY_CI)
BUDGET_OPTIONS = ("max_runs", "time_budget", "budget_usd")
PATH_OPTIONS = tuple(name for name, option in OPTIONS.items() if option.is_a_path)
ADDRESS_OPTIONS = tuple(name for name, option in OPTIONS.items() if option.is_an_address)
OPTIONS_WITH_SECRETS = tuple(name for name, option in OPTIONS.items() if option.may_hold_secrets)
REPAIR_OPTIONS = tuple(name for name, option in OPTIONS.items() if option.is_for_repairs)
RESUME_OPTIONS = (*BUDGET_OPTIONS, "workers", "yes", *ADDRESS_OPTIONS)
VERIFY_OPTIONS = (*REPAIR_OPTIONS, "k", "workers")


def typed_name(name: str) -> str:
    """What users call an option. Python allows no field the name `from`."""
    return Request.model_fields[name].alias or name


def load_request(root: str, options: dict[str, Any]) -> Request:
    return request_from(sourced_settings(root, options), options)


def request_from(settings: dict[str, Setting], options: dict[str, Any]) -> Request:
    values = {name: setting.value for name, setting in settings.items()}
    sources = {name: setting.source for name, setting in settings.items()}
    request = _validated(values, _given(options), sources)
    for mistake in _mistakes(request):
        raise UserError(mistake)
    return request


def settings_in_effect(root: str, options: dict[str, Any]) -> dict[str, Any]:
    """The settings of culprit-mcp.toml that `options` leave standing."""
    settings, given = _search_settings(root), _given(options)
    replaced = {*given, *_of_other_checks(settings, given), *_of_other_ranges(given), *_of_other_aims(settings, given)}
    return {name: value for name, value in settings.items() if name not in replaced}


def sourced_settings(root: str, options: dict[str, Any]) -> dict[str, Setting]:
    """Those, and what other tools' files add to them."""
    own = settings_in_effect(root, options)
    borrowed = borrowed_settings(root, own | _given(options))
    return borrowed | {name: Setting(value, FILE_NAME) for name, value in own.items()}


def _search_settings(root: str) -> dict[str, Any]:
    recorder_settings(root)  # The hook cannot complain of a mistake in its settings, so this does.
    settings = {name: value for name, value in read_settings(root).items() if name not in RecorderSettings._fields}
    for name, field in Request.model_fields.items():
        # Such an option's flag is --no-NAME, so people write that in the settings too.
        if field.default is True and isinstance(settings.get(f"no_{name}"), bool):
            settings[name] = not settings.pop(f"no_{name}")
    return settings


def _of_other_checks(settings: dict[str, Any], given: dict[str, Any]) -> Iterator[str]:
    """A check that is asked for now replaces the settings' own, with all that belongs to it."""
    asked = [kind for kind in KINDS if given.keys() & {kind.chosen_by, *kind.companions}]
    if len(asked) > 1:
        choices = ", or ".join(flag(kind.chosen_by) for kind in reversed(KINDS) if kind is not COMMAND)
        raise UserError(f"A search has one check; give a command, or {choices}.")
    for kind in KINDS:
        if asked and kind not in asked:
            yield from (kind.chosen_by, *kind.companions)
            if kind.chosen_by in settings:
                yield from kind.borrowed


def _of_other_ranges(given: dict[str, Any]) -> Iterator[str]:
    if "session" in given or "start" in given:
        yield from ("good", "bad")
    if "good" in given or "start" in given:
        yield from ("session", "from")


def _of_other_aims(settings: dict[str, Any], given: dict[str, Any]) -> Iterator[str]:
    """The settings' number is one of the settings' own check."""
    checks = {kind.chosen_by for kind in KINDS}
    if given.get("measure") or given.get("find_fix") or (given.keys() & checks and settings.keys() & checks):
        yield from AimOptions.model_fields


def _given(options: dict[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in options.items() if value is not None and value != []}


def _validated(settings: dict[str, Any], given: dict[str, Any], sources: dict[str, str]) -> Request:
    try:
        return Request.model_validate(settings | given)
    except ValidationError as error:
        problem = error.errors()[0]
    name = str(problem["loc"][0])
    if problem["type"] == "extra_forbidden":
        raise UserError(_unknown_setting(name, problem["input"]))
    place = flag(name) if name in given else f"{name} in {sources.get(name, FILE_NAME)}"
    reason = problem["msg"].removeprefix("Value error, ")
    raise UserError(f"{place} is {problem['input']!r}; the {reason[0].lower()}{reason[1:]}.")


def _unknown_setting(name: str, value: object) -> str:
    if isinstance(value, dict):
        return f"{FILE_NAME} has a section [{name}]; remove that line, as all settings are top-level."
    close = difflib.get_close_matches(name, [*OPTIONS, *RecorderSettings._fields], 1)
    remedy = f"write {close[0]}" if close else "remove it"
    return f"{FILE_NAME} has an unknown setting {name!r}; {remedy}."


def _mistakes(request: Request) -> Iterator[str]:
    """Options that are each valid, but do not go together."""
    if request.bad and not request.good:
        yield "--bad needs --good; name a commit at which the check passed."
    if request.good and (request.session or request.start):
        yield "--good searches commits; drop --session and --from."
    for kind in reversed(KINDS):
        yield from kind.mistakes(request)
    if request.measure and request.find_fix:
        yield "--find-fix is for a check that passes or fails; for a number's gain, swap --higher-is-better."
    if request.higher_is_better and not request.measure:
        yield "--higher-is-better says how to read a number; add --measure to say which."
    if request.measure and request.scheduler:
        yield "--measure compares runs on one machine, one at a time; drop --scheduler."
    if request.link and request.scheduler:
        yield "--link shares local files, which a cluster lacks; use --setup instead."
    for name in ADDRESS_OPTIONS:
        address = getattr(request, name)
        if address and not re.fullmatch(_READABLE_ADDRESS, address):
            yield f"An address is too long, or holds a space or an unusual character; correct {name}."
