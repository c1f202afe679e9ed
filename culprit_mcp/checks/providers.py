"""Asks a language model, through its provider's own SDK."""

import importlib
import ipaddress
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any
from urllib.parse import urlsplit

from culprit_mcp.request import Request
from culprit_mcp.running.stops import Outage
from culprit_mcp.text import one_line
from shadow.errors import UserError
from shadow.redact import redact

_PASSING_TROUBLE = (408, 409, 429)


@dataclass(frozen=True)
class Reply:
    text: str
    tokens: int | None


class Provider:
    def __init__(self, request: Request, environment: Mapping[str, str]) -> None:
        self.request = request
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
        sdk = self._sdk
        if not self._client:
            connect = sdk.AsyncAnthropic if self.name == "anthropic" else sdk.AsyncOpenAI
            # The driver retries, so that every call is counted.
            self._client = connect(
                api_key=self._key, base_url=self.base_url, timeout=self.request.timeout, max_retries=0
            )
        try:
            return await (self._anthropic if self.name == "anthropic" else self._openai)(model, system, message)
        except sdk.APIStatusError as error:
            reason = f"the provider answered {error.status_code} ({one_line(redact(str(error.message)), 200)})"
            raise Outage(reason, retry=error.status_code in _PASSING_TROUBLE or error.status_code >= 500) from None
        except sdk.APIError as error:
            raise Outage(f"the provider at {self._client.base_url} did not answer ({error})") from None
        except (AttributeError, IndexError, TypeError, ValueError):  # The SDKs do not check a reply's shape.
            raise Outage(f"the provider at {self._client.base_url} sent a reply with no message in it") from None

    async def close(self) -> None:
        if self._client:
            await self._client.close()
        self._client = None

    async def _openai(self, model: str, system: str, message: str) -> Reply:
        # OpenAI itself has renamed the limit, and compatible servers know the old name.
        options = self._sampling() | {
            "max_tokens" if self.base_url else "max_completion_tokens": self.request.max_tokens
        }
        messages = [{"role": "system", "content": system}, {"role": "user", "content": message}]
        reply = await self._client.chat.completions.create(model=model, messages=messages, **options)
        answer = reply.choices[0].message
        return Reply(answer.content or answer.refusal or "", reply.usage.total_tokens if reply.usage else None)

    async def _anthropic(self, model: str, system: str, message: str) -> Reply:
        reply = await self._client.messages.create(
            model=model,
            system=system,
            messages=[{"role": "user", "content": message}],
            max_tokens=self.request.max_tokens,
            extra_body=self._sampling(),
        )
        text = "".join(block.text for block in reply.content if block.type == "text")
        return Reply(text, reply.usage.input_tokens + reply.usage.output_tokens if reply.usage else None)

    def _sampling(self) -> dict[str, float]:
        return {} if self.request.temperature is None else {"temperature": self.request.temperature}


def _is_local(url: str | None) -> bool:
    host = urlsplit(url or "").hostname or ""
    try:
        return ipaddress.ip_address(host).is_private
    except ValueError:
        return bool(host) and ("." not in host or host.endswith((".local", ".localhost", ".internal")))
