"""The options of a prompt's search."""

import os
from collections.abc import Iterator
from typing import TYPE_CHECKING, Annotated, Literal, NamedTuple

from pydantic import Field

from culprit_mcp.options import CheckKind, Delivery, Option, Options, flag
from culprit_mcp.other_tools import provider_of
from shadow.settings import FILE_NAME

if TYPE_CHECKING:
    from culprit_mcp.request import Request

LOCAL = "local"  # A server that speaks as OpenAI, and does not get OpenAI's key.
ProviderName = Literal["openai", "anthropic", "local"]
STRUCTURED = (".json", ".yaml", ".yml")  # A prompt in such a file may be chat messages, with a model.
KEY_VARIABLES = {"OPENAI_API_KEY", "ANTHROPIC_API_KEY"}
# What else a provider's SDK takes from the environment and sends along, each after the provider's name.
_OTHER_CREDENTIALS = ("ADMIN_KEY", "AUTH_TOKEN", "CUSTOM_HEADERS")


class PromptOptions(Options):
    """The cases, the model that answers them, and how many calls may be made unasked."""

    eval_set: Annotated[
        str | None,
        Option(
            "A prompt's cases in YAML, JSON, JSONL or CSV, in place of COMMAND.",
            "FILE",
            hint="A prompt's cases, in place of command",
            is_a_path=True,
            may_lie_outside=True,
        ),
    ] = None
    provider: Annotated[ProviderName | None, Option("By default, told from the model.")] = None
    base_url: Annotated[
        str | None,
        Option("The provider's address, such as a local server's.", "URL", is_an_address=True, may_hold_secrets=True),
    ] = None
    model: Annotated[str | None, Option("The model that answers the cases.", "NAME")] = None
    judge_model: Annotated[str | None, Option("The model for llm_judge. By default, the same.", "NAME")] = None
    judge_provider: Annotated[ProviderName | None, Option("The judge's provider, if it is another.")] = None
    judge_base_url: Annotated[
        str | None, Option("The judge's address, if it is another.", "URL", is_an_address=True, may_hold_secrets=True)
    ] = None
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
    if not request.model and not (request.file or "").lower().endswith(STRUCTURED):
        yield "--eval-set needs a model to ask; add --model NAME."
    for endpoint in (endpoint_of(request, ""), endpoint_of(request, "", is_the_judge=True)):
        if endpoint.provider == LOCAL and not endpoint.address:
            yield f"A local provider needs its address; add {flag(endpoint.option)} URL."
    if request.suite:
        yield f"{FILE_NAME} has both suite and eval_set; name one on the command line."
    if request.scheduler:
        yield "A prompt search only calls its provider; drop --scheduler."


class Endpoint(NamedTuple):
    """A provider at an address."""

    provider: str
    address: str | None  # None for the provider's own.
    option: str  # The one that gives the address.

    @property
    def sdk(self) -> str:
        return "openai" if self.provider == LOCAL else self.provider

    @property
    def key_variable(self) -> str | None:
        return None if self.provider == LOCAL else f"{self.provider.upper()}_API_KEY"


def endpoint_of(request: "Request", model: str, *, is_the_judge: bool = False) -> Endpoint:
    provider, address, option = request.provider, request.base_url, "base_url"
    if is_the_judge and (request.judge_provider or request.judge_base_url):
        provider, address, option = request.judge_provider, request.judge_base_url, "judge_base_url"
    return Endpoint(provider or ("openai" if address else provider_of(model)), address, option)


def _deliveries(request: "Request") -> list[Delivery]:
    found = []
    for endpoint in dict.fromkeys([endpoint_of(request, ""), endpoint_of(request, "", is_the_judge=True)]):
        variables = [endpoint.key_variable, *(f"{endpoint.sdk.upper()}_{name}" for name in _OTHER_CREDENTIALS)]
        keys = " and ".join(name for name in variables if name and os.environ.get(name)) or None
        matter = "the prompts" if endpoint.option == "base_url" else "the replies"
        if endpoint.address:
            found.append(
                Delivery(endpoint.option, endpoint.address, endpoint.provider, keys, matter, endpoint.key_variable)
            )
    return found


PROMPT = CheckKind(
    "prompt",
    "culprit_mcp.checks.prompt.check:PromptCheck",
    chosen_by="eval_set",
    mistakes=_mistakes,
    borrowed=("file",),
    deliveries=_deliveries,
)
