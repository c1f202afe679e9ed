"""Asks language models, and copes with what their providers do."""

import importlib
import time
from typing import Any

import anyio

from culprit_mcp.checks.prompt.endpoints import Access, access_to, is_local
from culprit_mcp.checks.prompt.options import Endpoint, endpoint_of
from culprit_mcp.checks.prompt.prices import price_of
from culprit_mcp.checks.prompt.refusals import BadRequest, is_from_a_filter, outage_of
from culprit_mcp.checks.prompt.wire import Answer, Query, ask_anthropic, ask_openai
from culprit_mcp.ledger.plans import SearchPlan
from culprit_mcp.ledger.records import UNPRICED_MODEL, Records, Reply
from culprit_mcp.running.calls import CallMeter
from culprit_mcp.running.driver import LONGEST_WAIT
from culprit_mcp.running.stops import Outage
from culprit_mcp.text import one_line
from culprit_mcp.workspace.workspace import Workspace
from shadow.errors import UserError
from shadow.redact import redact

_HIGHEST_LIMIT = 16_384  # Tokens. The default limit is raised no further.
_OLD_NAME, _NEW_NAME = "max_tokens", "max_completion_tokens"


class Providers:
    """All the models of one search. Their failures are raised as outages."""

    def __init__(
        self, workspace: Workspace, plan: SearchPlan, records: Records, meter: CallMeter, *, may_raise_limit: bool
    ) -> None:
        self._workspace = workspace
        self._plan = plan
        self._records = records
        self._meter = meter
        self._highest_limit = _HIGHEST_LIMIT if may_raise_limit else plan.request.max_tokens
        self._limits: dict[str, int] = {}  # For each model, the raised one that was enough.
        self._connections: dict[Endpoint, _Connection] = {}

    def access(self, model: str, *, is_the_judge: bool = False) -> Access:
        """It says what is missing, such as a key."""
        return self._connection(model, is_the_judge).access

    async def ask(self, query: Query) -> Reply:
        """A reply that the default limit cuts off is asked for again, with more room."""
        if query.max_tokens:
            return (await self._call(query, query.max_tokens))._replace(cut_off_at=None)
        limit = self._limits.get(query.model, self._plan.request.max_tokens)
        reply = await self._call(query, limit)
        while reply.cut_off_at and limit < self._highest_limit:
            limit = min(4 * limit, self._highest_limit)
            try:
                reply = with_cost_of(reply, await self._call(query, limit))
            except BadRequest:  # The model takes no limit so high.
                break
            self._limits[query.model] = limit
        return reply

    async def close(self) -> None:
        for connection in self._connections.values():
            await connection.close()

    def _connection(self, model: str, is_the_judge: bool) -> "_Connection":
        endpoint = endpoint_of(self._plan.request, model, is_the_judge=is_the_judge)
        if endpoint not in self._connections:
            access = access_to(endpoint, self._workspace, self._plan)
            self._connections[endpoint] = _Connection(access, self._plan.request.timeout, self._meter)
        return self._connections[endpoint]

    async def _call(self, query: Query, limit: int) -> Reply:
        connection = self._connection(query.model, query.is_for_the_judge)
        reply, tokens_in, tokens_out = await connection.call(query, limit)
        is_free = is_local(connection.access.address) and not self._plan.request.budget_usd
        if reply.cost is not None or reply.refusal or is_free:
            return reply
        cost = price_of(query.model, tokens_in, tokens_out or 0) if tokens_in else None
        if cost is None:
            self._records.add(UNPRICED_MODEL, query.model)
        return reply._replace(cost=cost)


def with_cost_of(earlier: Reply, reply: Reply) -> Reply:
    """A reply that was thrown away was paid for too."""
    return reply._replace(cost=earlier.cost + (reply.cost or 0)) if earlier.cost else reply


class _Connection:
    """To OpenAI, Anthropic or a server that speaks as one of them."""

    def __init__(self, access: Access, timeout: float, meter: CallMeter) -> None:
        self.access = access
        self._timeout = timeout
        self._meter = meter
        self._client: Any = None
        self._resource: Any = None
        self._paused_until = 0.0  # One call's Retry-After holds for all.
        self._with_the_new_name: set[str] = set()  # Models that refused the limit under its old one.
        try:
            self._sdk: Any = importlib.import_module(access.sdk)
        except ImportError:
            remedy = f"reinstall culprit-mcp with its `{access.sdk}` extra, or run `pip install {access.sdk}` beside it"
            raise UserError(f"The {access.sdk} package is not installed; {remedy}.") from None

    async def call(self, query: Query, limit: int) -> Answer:
        # OpenAI itself has renamed the limit, and most compatible servers know only the old name.
        if not self.access.address or query.model in self._with_the_new_name:
            return await self._send(query, limit, _NEW_NAME)
        try:
            return await self._send(query, limit, _OLD_NAME)
        except BadRequest as refusal:
            if _NEW_NAME not in str(refusal):
                raise
        answer = await self._send(query, limit, _NEW_NAME)
        self._with_the_new_name.add(query.model)
        return answer

    async def close(self) -> None:
        if self._client:
            await self._client.close()
        self._client = None

    async def _send(self, query: Query, limit: int, name_of_limit: str) -> Answer:
        sdk, access = self._sdk, self.access
        if not self._client:
            connect = sdk.AsyncAnthropic if access.sdk == "anthropic" else sdk.AsyncOpenAI
            # The driver retries, so that every call is counted.
            self._client = connect(api_key=access.key, base_url=access.address, timeout=self._timeout, max_retries=0)
            # The SDK imports this on first use, which must not count as the first call's latency.
            self._resource = self._client.messages if access.sdk == "anthropic" else self._client.chat.completions
        await anyio.sleep(max(0, self._paused_until - time.monotonic()))
        self._meter.count_one()
        started = time.monotonic()
        try:
            if access.sdk == "anthropic":
                answer = await ask_anthropic(self._resource, query, limit)
            else:
                answer = await ask_openai(self._resource, query, limit, name_of_limit)
        except sdk.APIStatusError as error:
            answer = Answer(Reply("", None, refusal=self._refusal_by_a_filter(error)))
        except sdk.APIError as error:
            raise Outage(f"the provider at {self._client.base_url} did not answer ({error})") from None
        except (AttributeError, LookupError, TypeError, ValueError):  # The SDKs do not check a reply's shape.
            raise Outage(f"the provider at {self._client.base_url} sent a reply with no message in it") from None
        return answer._replace(reply=answer.reply._replace(seconds=time.monotonic() - started))

    def _refusal_by_a_filter(self, error: Any) -> str:
        """Any other error is raised as an outage."""
        if is_from_a_filter(error.status_code, str(error.message)):
            return f"A content filter refused the request: {one_line(redact(str(error.message)), 300)}"
        outage = outage_of(error.status_code, str(error.message), error.response.headers)
        if outage.wait <= LONGEST_WAIT:
            self._paused_until = max(self._paused_until, time.monotonic() + outage.wait)
        raise outage from None
