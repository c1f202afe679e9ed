"""How an option is declared. The settings file, the flags and the MCP tools' arguments all derive from that."""

import inspect
import math
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Annotated, Any, NamedTuple, TypeVar

import pytimeparse2
from pydantic import BaseModel, BeforeValidator, ConfigDict

from culprit_mcp.results import Kind

if TYPE_CHECKING:
    from culprit_mcp.request import Request

Function = TypeVar("Function", bound=Callable[..., Any])
# The metavars of numbers that may be typed as text, such as 5m and 99%.
TIME = "TIME"
SHARE = "SHARE"


def _seconds(value: object) -> float:
    seconds = pytimeparse2.parse(str(value).strip())
    if not isinstance(seconds, int | float) or not 0 < seconds < math.inf:
        raise ValueError("input should be a duration such as 90s or 5m")
    return seconds


def _share(value: object) -> object:
    text = str(value).strip()
    if text.endswith("%"):
        return float(text[:-1]) / 100
    return value


def _as_list(value: object) -> object:
    return [value] if isinstance(value, str) else value


Duration = Annotated[float, BeforeValidator(_seconds)]
Share = Annotated[float, BeforeValidator(_share)]
Paths = Annotated[list[str], BeforeValidator(_as_list)]


@dataclass(frozen=True)
class Option:
    """All that is known of an option, beyond the name, type and default of the field that it annotates."""

    help: str | None = None  # For people. Without it, the option is a setting only, with no flag.
    metavar: str | None = None
    hint: str | None = None  # For models. Every conversation pays for it, so a telling name goes without.
    short_flag: str | None = None
    is_for_repairs: bool = False  # `bisect` does not take it.
    is_a_path: bool = False  # It is typed from the current folder, and stored from the project's root.
    may_lie_outside: bool = False  # The path need not be within the project.
    is_an_address: bool = False  # Something of the user's is sent there.
    may_hold_secrets: bool = False
    is_repeated: bool = False  # A suggestion to search again includes it.


class Options(BaseModel):
    """A group of options. `Request` inherits from every group."""

    model_config = ConfigDict(extra="forbid", coerce_numbers_to_str=True, populate_by_name=True, allow_inf_nan=False)


class Delivery(NamedTuple):
    """Something of the user's that a search sends to an address."""

    option: str
    address: str
    receiver: str  # The provider or "dask". Agreeing for one provider's key is not agreeing for another's.
    guarded: str | None  # What needs the user's agreement, such as a key. None when nothing does.
    other_matter: str | None = None  # What else is sent.
    key: str | None = None  # The variable whose value is sent too, if .env has it.
    needs_agreement: bool = True  # If something guarded is sent, and a file chose the address.

    @property
    def described(self) -> str:
        return f"{self.other_matter} and {self.guarded or 'no key'}" if self.other_matter else str(self.guarded)


@dataclass(frozen=True)
class CheckKind:
    """What must be known of a kind of check before its code, which is slow to import, is loaded."""

    name: Kind
    check: str  # Its subclass of `Check`, as "module:class".
    chosen_by: str  # The option that asks for it.
    # A sentence for each way in which its options are misused.
    mistakes: Callable[["Request"], Iterable[str]] = lambda request: []
    companions: tuple[str, ...] = ()  # Options that mean nothing without `chosen_by`.
    borrowed: tuple[str, ...] = ()  # Common options to which it gives a meaning of its own.
    deliveries: Callable[["Request"], list[Delivery]] = lambda request: []


def flag(name: str) -> str:
    return f"--{name.replace('_', '-')}"


def spreading(parameters: Iterable[inspect.Parameter]) -> Callable[[Function], Function]:
    """Make a function's `**options` look like `parameters` to typer and to the MCP SDK, which read signatures."""

    def decorate(function: Function) -> Function:
        signature = inspect.signature(function)
        named = [own for own in signature.parameters.values() if own.kind != own.VAR_KEYWORD]
        first = [own for own in named if own.kind != own.KEYWORD_ONLY]
        last = [own for own in named if own.kind == own.KEYWORD_ONLY]
        function.__signature__ = signature.replace(parameters=[*first, *parameters, *last])  # type: ignore[attr-defined]
        return function

    return decorate
