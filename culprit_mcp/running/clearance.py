"""What must be so before a search runs anything: it has its secrets, and the user has agreed to its addresses."""

import hashlib
import json
import os
import shlex
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from culprit_mcp.request import Request
from culprit_mcp.running.ledger import SearchPlan
from culprit_mcp.running.withheld import TYPED_OPTIONS
from culprit_mcp.text import inline_code, one_line
from shadow.errors import UserError
from shadow.redact import MASK, redact
from shadow.settings import FILE_NAME

_FORMAT = 1
_CODE = "the project's code"
# What a provider's SDK takes from the environment and sends along.
_CREDENTIALS = ("API_KEY", "ADMIN_KEY", "AUTH_TOKEN", "CUSTOM_HEADERS")


class Delivery(NamedTuple):
    """Something of the user's that a search sends to an address."""

    option: str
    address: str
    receiver: str  # The provider or "dask". Agreeing for one provider's key is not agreeing for another's.
    what: str | None  # None when there is no key to send.

    @property
    def digest(self) -> str:
        """The address itself may hold a password."""
        return hashlib.sha256(json.dumps([self.receiver, self.address]).encode()).hexdigest()


class NotAgreed(UserError):
    """A search would send a key or code to an address that the user did not choose."""

    def __init__(self, plan: SearchPlan, delivery: Delivery) -> None:
        self.search, self.delivery = plan.id, delivery
        self.clause = f"{source_of(plan)} would send {delivery.what} to {inline_code(delivery.address)}"
        flag = f"--{delivery.option.replace('_', '-')}"
        remedy = inline_code(f"culprit-mcp resume {plan.id} {flag} {shlex.quote(delivery.address)}")
        super().__init__(f"{self.clause}, so nothing was sent; only the user can agree to that, by running {remedy}.")


def source_of(plan: SearchPlan) -> str:
    return "The stored search" if plan.from_settings is None else FILE_NAME


def deliveries(request: Request) -> list[Delivery]:
    if request.kind == "prompt" and request.base_url:
        provider = request.provider or "openai"
        keys = [name for kind in _CREDENTIALS if os.environ.get(name := f"{provider.upper()}_{kind}")]
        return [Delivery("base_url", request.base_url, provider, " and ".join(keys) or None)]
    return [Delivery("scheduler", request.scheduler, "dask", _CODE)] if request.scheduler else []


def require_clearance(plan: SearchPlan, state_dir: str | Path) -> None:
    if plan.lacking:
        texts = (getattr(plan.request, option) or "" for option in TYPED_OPTIONS)
        shown = ", ".join(inline_code(one_line(text, 200)) for text in texts if MASK in text)
        raise UserError(
            f"Search {plan.id} needs what is hidden in {shown}, which was not stored; "
            f"set {' and '.join(plan.lacking)} to it and try again, or bisect again with the whole command."
        )
    for delivery in deliveries(plan.request):
        if delivery.what and plan.may_be_from_settings(delivery.option) and not _is_agreed(state_dir, delivery):
            raise NotAgreed(plan, delivery)


def agree(state_dir: str | Path, delivery: Delivery) -> None:
    """Only for what the user typed: a flag, or a yes at a terminal."""
    agreed = _agreed(state_dir) | {delivery.digest: f"{delivery.receiver} {redact(delivery.address)}"}
    draft = Path(state_dir, f"agreed.json.{os.getpid()}")
    draft.write_text(json.dumps({"format": _FORMAT, "addresses": agreed}, indent=1))
    draft.replace(Path(state_dir, "agreed.json"))


def _is_agreed(state_dir: str | Path, delivery: Delivery) -> bool:
    is_the_users_own = os.environ.get(f"{delivery.receiver.upper()}_BASE_URL") == delivery.address
    return is_the_users_own or delivery.digest in _agreed(state_dir)


def _agreed(state_dir: str | Path) -> dict[str, str]:
    """A file that is damaged, or of a later format, agrees to nothing."""
    with suppress(FileNotFoundError, ValueError, TypeError, KeyError):
        stored = json.loads(Path(state_dir, "agreed.json").read_bytes())
        if stored["format"] == _FORMAT:
            return dict(stored["addresses"])
    return {}
