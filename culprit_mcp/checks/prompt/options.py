"""The options of a prompt's search."""

import os
from collections.abc import Iterator
from typing import TYPE_CHECKING, Annotated, Literal

from pydantic import Field

from culprit_mcp.options import CheckKind, Delivery, Option, Options
from shadow.settings import FILE_NAME

if TYPE_CHECKING:
    from culprit_mcp.request import Request

# What a provider's SDK takes from the environment and sends along, each after the provider's name.
_CREDENTIALS = ("API_KEY", "ADMIN_KEY", "AUTH_TOKEN", "CUSTOM_HEADERS")


class PromptOptions(Options):
    """The cases, the model that answers them, and how many calls may be made unasked."""

    eval_set: Annotated[
        str | None,
        Option(
            "A prompt's YAML cases, in place of COMMAND.",
            "FILE",
            hint="A prompt's cases, in place of command",
            is_a_path=True,
            may_lie_outside=True,
        ),
    ] = None
    provider: Annotated[Literal["openai", "anthropic"] | None, Option("By default, told from the model.")] = None
    base_url: Annotated[
        str | None,
        Option("The provider's address, such as a local server's.", "URL", is_an_address=True, may_hold_secrets=True),
    ] = None
    model: Annotated[str | None, Option("The model that answers the cases.", "NAME")] = None
    judge_model: Annotated[str | None, Option("The model for llm_judge. By default, the same.", "NAME")] = None
    max_tokens: Annotated[int, Option()] = Field(1024, ge=1)
    temperature: Annotated[float | None, Option()] = Field(None, ge=0)
    max_calls_without_confirmation: Annotated[int, Option()] = Field(20, ge=0)
    yes: Annotated[
        bool,
        Option(
            "Do not ask about the number of provider calls.",
            hint="The user has agreed to the provider calls",
            short_flag="-y",
        ),
    ] = False


def _mistakes(request: "Request") -> Iterator[str]:
    if not request.eval_set:
        return
    if not request.file:
        yield "--eval-set needs the prompt to search; add --file PROMPT."
    if not request.model:
        yield "--eval-set needs a model to ask; add --model NAME."
    if request.suite:
        yield f"{FILE_NAME} has both suite and eval_set; name one on the command line."
    if request.scheduler:
        yield "A prompt search only calls its provider; drop --scheduler."


def _deliveries(request: "Request") -> list[Delivery]:
    if not request.base_url:
        return []
    provider = request.provider or "openai"
    variables = [f"{provider.upper()}_{credential}" for credential in _CREDENTIALS]
    keys = " and ".join(name for name in variables if os.environ.get(name))
    return [Delivery("base_url", request.base_url, provider, keys or None, f"the prompts and {keys or 'no key'}")]


PROMPT = CheckKind(
    "prompt",
    "culprit_mcp.checks.prompt.check:PromptCheck",
    chosen_by="eval_set",
    mistakes=_mistakes,
    borrowed=("file",),
    deliveries=_deliveries,
)
