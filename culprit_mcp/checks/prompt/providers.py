"""Asks a language model, through its provider's own SDK."""

import importlib
import ipaddress
import time
from collections.abc import Mapping
from http import HTTPStatus
from typing import Any
from urllib.parse import urlsplit

from culprit_mcp.checks.tasks.outages import is_about_the_account
from culprit_mcp.ledger.records import Reply
from culprit_mcp.request import Request
from culprit_mcp.running.stops import Outage
from culprit_mcp.text import one_line
from shadow.errors import UserError
from shadow.redact import redact

_BAD_REQUEST = (HTTPStatus.BAD_REQUEST, HTTPStatus.UNPROCESSABLE_ENTITY)
_PASSING_TROUBLE = (HTTPStatus.REQUEST_TIMEOUT, HTTPStatus.CONFLICT, HTTPStatus.TOO_MANY_REQUESTS)
_HIGHEST_LIMIT = 16_384  # Tokens. The default limit is raised no further.


class _BadRequest(Outage):
    """The provider found fault with the request itself."""


class Provider:
    """OpenAI, Anthropic or a server that speaks as one of them. Its failures are raised as outages."""

    def __init__(self, request: Request, environment: Mapping[str, str], *, may_raise_limit: bool) -> None:
        self.request = request
        self.name = _name_of_provider(request)
        self.base_url = request.base_url or environment.get(f"{self.name.upper()}_BASE_URL")
        if self.base_url and urlsplit(self.base_url).scheme not in ("http", "https"):
            raise UserError(f"--base-url {self.base_url!r} is no URL; write it like http://localhost:11434/v1.")
        self._key = _key(f"{self.name.upper()}_API_KEY", environment, self.base_url)
        self._highest_limit = _HIGHEST_LIMIT if may_raise_limit else request.max_tokens
        self._limits: dict[str, int] = {}  # For each model, the raised one that was enough.
        try:
            self._sdk: Any = importlib.import_module(self.name)
        except ImportError:
            remedy = f"reinstall culprit-mcp with its `{self.name}` extra, or run `pip install {self.name}` beside it"
            raise UserError(f"The {self.name} package is not installed; {remedy}.") from None
        self._client: Any = None

    async def ask(self, model: str, system: str, message: str) -> Reply:
        """A reply that the default limit cuts off is asked for again, with more room."""
        limit = self._limits.get(model, self.request.max_tokens)
        reply = await self._call(model, system, message, limit)
        while reply.cut_off_at and limit < self._highest_limit:
            limit = min(4 * limit, self._highest_limit)
            try:
                reply = await self._call(model, system, message, limit)
            except _BadRequest:  # The model takes no limit so high.
                break
            self._limits[model] = limit
        return reply

    async def _call(self, model: str, system: str, message: str, limit: int) -> Reply:
        sdk = self._sdk
        if not self._client:
            connect = sdk.AsyncAnthropic if self.name == "anthropic" else sdk.AsyncOpenAI
            # The driver retries, so that every call is counted.
            self._client = connect(
                api_key=self._key, base_url=self.base_url, timeout=self.request.timeout, max_retries=0
            )
        send = self._anthropic if self.name == "anthropic" else self._openai
        started = time.monotonic()
        try:
            reply = await send(model, system, message, limit)
        except sdk.APIStatusError as error:
            raise _outage_of(error.status_code, str(error.message)) from None
        except sdk.APIError as error:
            raise Outage(f"the provider at {self._client.base_url} did not answer ({error})") from None
        except (AttributeError, IndexError, TypeError, ValueError):  # The SDKs do not check a reply's shape.
            raise Outage(f"the provider at {self._client.base_url} sent a reply with no message in it") from None
        return reply._replace(seconds=time.monotonic() - started)

    async def close(self) -> None:
        if self._client:
            await self._client.close()
        self._client = None

    async def _openai(self, model: str, system: str, message: str, limit: int) -> Reply:
        # OpenAI itself has renamed the limit, and compatible servers know the old name.
        name_of_limit = "max_tokens" if self.base_url else "max_completion_tokens"
        options = self._sampling() | {name_of_limit: limit}
        messages = [{"role": "system", "content": system}, {"role": "user", "content": message}]
        reply = await self._client.chat.completions.create(model=model, messages=messages, **options)
        answer, ending = reply.choices[0].message, reply.choices[0].finish_reason
        if ending == "error":  # A gateway's word for a failure behind it.
            raise Outage("the provider failed in the middle of a reply")
        text = answer.content or answer.refusal or ""
        tokens = reply.usage.total_tokens if reply.usage else None
        return Reply(text, tokens, cut_off_at=limit if ending == "length" else None)

    async def _anthropic(self, model: str, system: str, message: str, limit: int) -> Reply:
        reply = await self._client.messages.create(
            model=model,
            system=system,
            messages=[{"role": "user", "content": message}],
            max_tokens=limit,
            extra_body=self._sampling(),
        )
        text = "".join(block.text for block in reply.content if block.type == "text")
        tokens = reply.usage.input_tokens + reply.usage.output_tokens if reply.usage else None
        return Reply(text, tokens, cut_off_at=limit if reply.stop_reason == "max_tokens" else None)

    def _sampling(self) -> dict[str, float]:
        return {} if self.request.temperature is None else {"temperature": self.request.temperature}


def _name_of_provider(request: Request) -> str:
    if request.provider:
        return request.provider
    if request.model and request.model.startswith("claude") and not request.base_url:
        return "anthropic"
    return "openai"


def _key(variable: str, environment: Mapping[str, str], base_url: str | None) -> str:
    if key := environment.get(variable):
        return key
    if base_url and _is_local(base_url):
        return "unused"  # The SDKs want one all the same.
    raise UserError(f"{variable} is not set; export it, or give --base-url for a local server.")


def _outage_of(status: int, message: str) -> Outage:
    reason = f"the provider answered {status} ({one_line(redact(message), 200)})"
    if is_about_the_account(message):
        return Outage(reason, retry=False)
    if status in _BAD_REQUEST:
        return _BadRequest(reason, retry=False)
    return Outage(reason, retry=status in _PASSING_TROUBLE or status >= HTTPStatus.INTERNAL_SERVER_ERROR)


def _is_local(url: str) -> bool:
    host = urlsplit(url).hostname
    if not host:
        return False
    try:
        return ipaddress.ip_address(host).is_private
    except ValueError:
        return "." not in host or host.endswith((".local", ".localhost", ".internal"))
