"""Asks a language model, through its provider's own SDK."""

import importlib
import ipaddress
import time
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any
from urllib.parse import urlsplit

from culprit_mcp.checks.outages import is_about_the_account
from culprit_mcp.request import Request
from culprit_mcp.running.stops import Outage
from culprit_mcp.text import one_line
from shadow.errors import UserError
from shadow.redact import redact

_PASSING_TROUBLE = (408, 409, 429)
_HIGHEST_LIMIT = 16_384  # Tokens. The default limit is raised no further.


@dataclass(frozen=True)
class Reply:
    text: str
    tokens: int | None
    seconds: float = 0
    cut_off_at: int | None = None  # The limit of tokens that ended it early.


class _BadRequest(Outage):
    """The provider found fault with the request itself."""


class Provider:
    def __init__(self, request: Request, environment: Mapping[str, str], *, may_raise_limit: bool) -> None:
        self.request = request
        self._highest_limit = _HIGHEST_LIMIT if may_raise_limit else request.max_tokens
        self._limits: dict[str, int] = {}  # For each model, the raised one that was enough.
        is_claude = (request.model or "").startswith("claude") and not request.base_url
        self.name = request.provider or ("anthropic" if is_claude else "openai")
        self.base_url = request.base_url or environment.get(f"{self.name.upper()}_BASE_URL")
        if self.base_url and urlsplit(self.base_url).scheme not in ("http", "https"):
            raise UserError(f"--base-url {self.base_url!r} is no URL; write it like http://localhost:11434/v1.")
        variable = f"{self.name.upper()}_API_KEY"
        self._key = environment.get(variable) or ("unused" if _is_local(self.base_url) else None)
        if not self._key:
            raise UserError(f"{variable} is not set; export it, or give --base-url for a local server.")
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
        send, started = self._anthropic if self.name == "anthropic" else self._openai, time.monotonic()
        try:
            reply = await send(model, system, message, limit)
        except sdk.APIStatusError as error:
            reason = f"the provider answered {error.status_code} ({one_line(redact(str(error.message)), 200)})"
            if is_about_the_account(str(error.message)):
                raise Outage(reason, retry=False) from None
            if error.status_code in (400, 422):
                raise _BadRequest(reason, retry=False) from None
            raise Outage(reason, retry=error.status_code in _PASSING_TROUBLE or error.status_code >= 500) from None
        except sdk.APIError as error:
            raise Outage(f"the provider at {self._client.base_url} did not answer ({error})") from None
        except (AttributeError, IndexError, TypeError, ValueError):  # The SDKs do not check a reply's shape.
            raise Outage(f"the provider at {self._client.base_url} sent a reply with no message in it") from None
        return replace(reply, seconds=time.monotonic() - started)

    async def close(self) -> None:
        if self._client:
            await self._client.close()
        self._client = None

    async def _openai(self, model: str, system: str, message: str, limit: int) -> Reply:
        # OpenAI itself has renamed the limit, and compatible servers know the old name.
        options = self._sampling() | {"max_tokens" if self.base_url else "max_completion_tokens": limit}
        messages = [{"role": "system", "content": system}, {"role": "user", "content": message}]
        reply = await self._client.chat.completions.create(model=model, messages=messages, **options)
        answer, ending = reply.choices[0].message, reply.choices[0].finish_reason
        if ending == "error":  # A gateway's word for a failure behind it.
            raise Outage("the provider failed in the middle of a reply")
        text, tokens = answer.content or answer.refusal or "", reply.usage.total_tokens if reply.usage else None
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


def _is_local(url: str | None) -> bool:
    host = urlsplit(url or "").hostname or ""
    try:
        return ipaddress.ip_address(host).is_private
    except ValueError:
        return bool(host) and ("." not in host or host.endswith((".local", ".localhost", ".internal")))
