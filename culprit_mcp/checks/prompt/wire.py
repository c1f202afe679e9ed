"""One call through a provider's own SDK, in the two formats that providers speak."""

import json
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from culprit_mcp.checks.prompt.prompt_file import Message
from culprit_mcp.ledger.records import Reply
from culprit_mcp.running.stops import Outage

FILTERED = "A content filter withheld the reply."
_SYSTEM_ROLES = ("system", "developer")


@dataclass(frozen=True)
class Query:
    """What a model is asked."""

    model: str
    messages: list[Message]
    settings: dict[str, Any] = field(default_factory=dict)
    max_tokens: int | None = None  # The prompt's own limit. A reply that it cuts off is the answer.
    is_for_the_judge: bool = False


class Answer(NamedTuple):
    """A reply, and the counts from which its price is told."""

    reply: Reply
    tokens_in: int | None = None
    tokens_out: int | None = None


async def ask_openai(completions: Any, query: Query, limit: int, name_of_limit: str) -> Answer:
    sent = await completions.create(
        model=query.model, messages=query.messages, extra_body=query.settings | {name_of_limit: limit}
    )
    message, ending = sent.choices[0].message, sent.choices[0].finish_reason
    if ending == "error":  # A gateway's word for a failure behind it.
        raise Outage("the provider failed in the middle of a reply")
    if ending == "content_filter":
        reply = Reply("", None, refusal=FILTERED)
    else:
        calls = [(call.function.name, call.function.arguments) for call in message.tool_calls or []]
        text = _text_of(message.content) or message.refusal or _as_text(calls)
        reply = Reply(text, None, cut_off_at=limit if ending == "length" else None)
    if not (usage := sent.usage):
        return Answer(reply)
    cost = getattr(usage, "cost", None)  # Some gateways say it.
    reply = reply._replace(tokens=usage.total_tokens, cost=cost if isinstance(cost, int | float) else None)
    return Answer(reply, usage.prompt_tokens, usage.completion_tokens)


async def ask_anthropic(messages: Any, query: Query, limit: int) -> Answer:
    system = [message["content"] for message in query.messages if message["role"] in _SYSTEM_ROLES]
    sent = await messages.create(
        model=query.model,
        messages=[message for message in query.messages if message["role"] not in _SYSTEM_ROLES],
        max_tokens=limit,
        extra_body=query.settings | ({"system": "\n\n".join(system)} if system else {}),
    )
    calls = [(block.name, block.input) for block in sent.content if block.type == "tool_use"]
    text = "".join(block.text for block in sent.content if block.type == "text") or _as_text(calls)
    reply = Reply(text, None, cut_off_at=limit if sent.stop_reason == "max_tokens" else None)
    if sent.stop_reason == "refusal" and not text:
        reply = reply._replace(refusal=FILTERED)
    if not (usage := sent.usage):
        return Answer(reply)
    reply = reply._replace(tokens=usage.input_tokens + usage.output_tokens)
    return Answer(reply, usage.input_tokens, usage.output_tokens)


def _text_of(content: str | list[dict[str, Any]] | None) -> str:
    """Some reasoning models answer in parts, of which one is their thinking."""
    if isinstance(content, list):
        return "".join(part["text"] for part in content if part["type"] == "text")
    return content or ""


def _as_text(calls: list[tuple[str, object]]) -> str:
    return json.dumps([{"name": name, "arguments": arguments} for name, arguments in calls]) if calls else ""
