"""What a search is asked to do: culprit-mcp.toml, overridden by flags or tool arguments."""

import difflib
import math
import re
from typing import Annotated, Any, Literal

import pytimeparse2
from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, ValidationError

from shadow.errors import UserError
from shadow.settings import FILE_NAME, RecorderSettings, read_settings, recorder_settings


def _seconds(value: object) -> float:
    seconds = pytimeparse2.parse(str(value).strip())
    if not isinstance(seconds, int | float) or not 0 < seconds < math.inf:
        raise ValueError("input should be a duration such as 90s or 5m")
    return seconds


def _share(value: object) -> object:
    text = str(value).strip()
    return float(text[:-1]) / 100 if text.endswith("%") else value


Duration = Annotated[float, BeforeValidator(_seconds)]
Share = Annotated[float, BeforeValidator(_share)]
Paths = Annotated[list[str], BeforeValidator(lambda value: [value] if isinstance(value, str) else value)]
Kind = Literal["command", "suite", "prompt"]
_CHECK_OPTIONS = {"command": {"command"}, "suite": {"suite", "task_command"}, "prompt": {"eval_set"}}
PATH_OPTIONS = ("file", "pin", "link", "suite", "eval_set")
ADDRESS_OPTIONS = ("base_url", "scheduler")
_ADDRESS = r"\s*[!-~]{0,400}\s*"  # The user must be able to read all of what they agree to.


class Request(BaseModel):
    model_config = ConfigDict(extra="forbid", coerce_numbers_to_str=True, populate_by_name=True, allow_inf_nan=False)

    command: str | None = None
    session: str | None = None
    start: str | None = Field(None, alias="from")
    good: str | None = None
    bad: str | None = None
    file: str | None = None

    suite: str | None = None
    task_command: str | None = None
    suite_ref: str | None = None
    k: int = Field(3, ge=1, le=1000)
    staged: bool = True

    eval_set: str | None = None
    provider: Literal["openai", "anthropic"] | None = None
    base_url: str | None = None
    model: str | None = None
    judge_model: str | None = None
    max_tokens: int = Field(1024, ge=1)
    temperature: float | None = Field(None, ge=0)
    max_calls_without_confirmation: int = Field(20, ge=0)
    yes: bool = False

    confidence: Share = Field(0.99, gt=0.5, le=0.99999)
    runs: int = Field(1, ge=1, le=1000)
    deterministic: bool = False
    timeout: Duration = 300.0
    max_runs: int | None = Field(None, ge=1)
    time_budget: Duration | None = None
    budget_usd: float | None = Field(None, gt=0)

    pin: Paths = []
    setup: str | None = None
    link: Paths = []
    workers: int | None = Field(None, ge=1, le=256)
    scheduler: str | None = None
    reuse: bool = True

    metric: Literal["latency_ms", "tokens", "cost"] | None = None
    tolerance: Share = Field(0.10, ge=0)
    attempts: int = Field(2, ge=1)

    @property
    def kind(self) -> Kind:
        return "prompt" if self.eval_set else "suite" if self.suite else "command"

    def updated(self, options: dict[str, Any]) -> "Request":
        return _validated(self.model_dump(), _given(options))


def load_request(root: str, options: dict[str, Any]) -> Request:
    request = _validated(settings_in_effect(root, options), _given(options))
    _check_together(request)
    return request


def settings_in_effect(root: str, options: dict[str, Any]) -> dict[str, Any]:
    """The settings that `options` leave standing."""
    recorder_settings(root)  # The hook cannot complain of a mistake in its settings, so this does.
    settings = {name: value for name, value in read_settings(root).items() if name not in RecorderSettings._fields}
    for name in ("reuse", "staged"):
        if isinstance(settings.get(f"no_{name}"), bool):
            settings[name] = not settings.pop(f"no_{name}")
    given = _given(options)
    asked = [kind for kind, names in _CHECK_OPTIONS.items() if names & given.keys()]
    if len(asked) > 1:
        raise UserError("A search has one check; give a command, or --suite, or --eval-set.")
    # A check or a range that is asked for now replaces the settings' own, with all that belongs to it.
    replaced = {name for kind, names in _CHECK_OPTIONS.items() if asked and kind != asked[0] for name in names}
    replaced |= {"file"} if "eval_set" in replaced and "eval_set" in settings else set()
    replaced |= {"good", "bad"} if given.keys() & {"session", "start"} else set()
    replaced |= {"session", "from"} if "good" in given or "start" in given else set()
    return {name: value for name, value in settings.items() if name not in replaced and name not in given}


def _given(options: dict[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in options.items() if value is not None and value != []}


def _validated(settings: dict[str, Any], given: dict[str, Any]) -> Request:
    try:
        return Request.model_validate(settings | given)
    except ValidationError as error:
        problem = error.errors()[0]
    name = str(problem["loc"][0])
    if problem["type"] == "extra_forbidden":
        if isinstance(problem["input"], dict):
            raise UserError(f"{FILE_NAME} has a section [{name}]; remove that line, as all settings are top-level.")
        close = difflib.get_close_matches(name, [*Request.model_fields, *RecorderSettings._fields], 1)
        raise UserError(
            f"{FILE_NAME} has an unknown setting {name!r}; {f'write {close[0]}' if close else 'remove it'}."
        )
    place = f"--{name.replace('_', '-')}" if name in given else f"{name} in {FILE_NAME}"
    reason = problem["msg"].removeprefix("Value error, ")
    raise UserError(f"{place} is {problem['input']!r}; the {reason[0].lower()}{reason[1:]}.")


def _check_together(request: Request) -> None:
    rules = [
        (request.bad and not request.good, "--bad needs --good; name a commit at which the check passed."),
        (request.good and (request.session or request.start), "--good searches commits; drop --session and --from."),
        (bool(request.suite) != bool(request.task_command), "--suite and --task-command go together; give both."),
        (request.eval_set and not request.file, "--eval-set needs the prompt to search; add --file PROMPT."),
        (request.eval_set and not request.model, "--eval-set needs a model to ask; add --model NAME."),
        (request.eval_set and request.suite, f"{FILE_NAME} has both suite and eval_set; name one on the command line."),
        (request.eval_set and request.scheduler, "A prompt search only calls its provider; drop --scheduler."),
        (request.link and request.scheduler, "--link shares local files, which a cluster lacks; use --setup instead."),
        (
            not all(re.fullmatch(_ADDRESS, address or "") for address in (request.base_url, request.scheduler)),
            "An address is too long, or holds a space or an unusual character; correct base_url or scheduler.",
        ),
        (request.command is not None and not request.command.strip(), "The command is empty; give the one that fails."),
        (
            "\xa0" in (request.command or request.task_command or "").partition(" ")[0],
            "The command holds no-break spaces, as pasted text can; type it with plain ones.",
        ),
    ]
    for broken, message in rules:
        if broken:
            raise UserError(message)
