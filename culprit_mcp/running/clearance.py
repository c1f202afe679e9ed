"""What must be so before a search runs anything: it has its secrets, and the user has agreed to its addresses."""

import hashlib
import json
import os
import shlex
from contextlib import suppress
from pathlib import Path

from culprit_mcp.ledger.plans import SearchPlan
from culprit_mcp.options import Delivery, flag
from culprit_mcp.request import OPTIONS_WITH_SECRETS, Request
from culprit_mcp.text import inline_code, one_line
from shadow.errors import UserError
from shadow.redact import MASK, redact
from shadow.settings import FILE_NAME

_FORMAT = 1
_CODE = "the project's code"


class NotAgreed(UserError):
    """A search would send a key or code to an address that the user did not choose."""

    def __init__(self, plan: SearchPlan, delivery: Delivery) -> None:
        self.search = plan.id
        self.delivery = delivery
        self.clause = (
            f"{source_of(plan, delivery.option)} would send {delivery.guarded} to {inline_code(delivery.address)}"
        )
        remedy = inline_code(f"culprit-mcp resume {plan.id} {flag(delivery.option)} {shlex.quote(delivery.address)}")
        super().__init__(f"{self.clause}, so nothing was sent; only the user can agree to that, by running {remedy}.")


def source_of(plan: SearchPlan, option: str) -> str:
    return "The stored search" if plan.from_settings is None else plan.borrowed_from.get(option, FILE_NAME)


def deliveries(plan: SearchPlan) -> list[Delivery]:
    request = plan.request
    found = [_with_the_env_files_key(plan, delivery) for delivery in request.check_kind.deliveries(request)]
    if request.scheduler:
        found.append(Delivery("scheduler", request.scheduler, "dask", guarded=_CODE))
    return found


def _with_the_env_files_key(plan: SearchPlan, delivery: Delivery) -> Delivery:
    if delivery.key not in plan.keys_in_env_file or os.environ.get(str(delivery.key)):
        return delivery
    if plan.borrowed_from.get(delivery.option) == ".env" and not delivery.guarded:  # They stand side by side there.
        return delivery._replace(needs_agreement=False, guarded=f"its own {delivery.key}")
    return delivery._replace(guarded=" and ".join(filter(None, [delivery.guarded, f"the {delivery.key} of .env"])))


def _texts_with_a_mask(request: Request) -> list[str]:
    texts = (getattr(request, option) for option in OPTIONS_WITH_SECRETS)
    return [text for text in texts if text and MASK in text]


def require_clearance(plan: SearchPlan, state_dir: str | Path) -> None:
    if plan.lacking:
        shown = ", ".join(inline_code(one_line(text, 200)) for text in _texts_with_a_mask(plan.request))
        raise UserError(
            f"Search {plan.id} needs what is hidden in {shown}, which was not stored; "
            f"set {' and '.join(plan.lacking)} to it and try again, or bisect again with the whole command."
        )
    for delivery in deliveries(plan):
        is_guarded = delivery.guarded and delivery.needs_agreement
        if is_guarded and plan.may_be_from_settings(delivery.option) and not _is_agreed(state_dir, delivery):
            raise NotAgreed(plan, delivery)


def agree(state_dir: str | Path, delivery: Delivery) -> None:
    """Only for what the user typed: a flag, or a yes at a terminal."""
    agreed = _agreed(state_dir) | {_digest(delivery): f"{delivery.receiver} {redact(delivery.address)}"}
    draft = Path(state_dir, f"agreed.json.{os.getpid()}")
    draft.write_text(json.dumps({"format": _FORMAT, "addresses": agreed}, indent=1))
    draft.replace(Path(state_dir, "agreed.json"))


def _digest(delivery: Delivery) -> str:
    """The address itself may hold a password."""
    return hashlib.sha256(json.dumps([delivery.receiver, delivery.address]).encode()).hexdigest()


def _is_agreed(state_dir: str | Path, delivery: Delivery) -> bool:
    is_the_users_own = os.environ.get(f"{delivery.receiver.upper()}_BASE_URL") == delivery.address
    return is_the_users_own or _digest(delivery) in _agreed(state_dir)


def _agreed(state_dir: str | Path) -> dict[str, str]:
    """A file that is damaged, or of a later format, agrees to nothing."""
    with suppress(FileNotFoundError, ValueError, TypeError, KeyError):
        stored = json.loads(Path(state_dir, "agreed.json").read_bytes())
        if stored["format"] == _FORMAT:
            return dict(stored["addresses"])
    return {}
