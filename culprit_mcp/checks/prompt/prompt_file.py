"""Reads one version of a prompt: plain text, or chat messages with their model and settings."""

from dataclasses import dataclass, field
from typing import Any

from culprit_mcp.checks.prompt.case import Case
from culprit_mcp.checks.prompt.options import STRUCTURED
from culprit_mcp.checks.prompt.templates import Style, fill_variables
from culprit_mcp.documents.files import load_document
from culprit_mcp.documents.values import text_of, typed, without_blanks
from shadow.errors import UserError

Message = dict[str, str]  # With a role and a content.
_SYSTEM_TEXTS = ("system", "system_prompt", "systemPrompt", "instructions", "prompt", "template")
_GROUPS_OF_SETTINGS = ("modelParameters", "model_parameters", "parameters", "params", "settings", "config")
_LIMITS = ("max_tokens", "max_completion_tokens", "max_output_tokens", "maxTokens")
# Only these are passed on, since the file may hold anything else as well.
_SETTINGS = (
    *("temperature", "top_p", "top_k", "seed", "stop", "stop_sequences", "frequency_penalty", "presence_penalty"),
    *("response_format", "reasoning_effort", "thinking", "tools", "tool_choice"),
)


class UnreadablePrompt(UserError):
    """A file of JSON or YAML has a syntax error."""


@dataclass(frozen=True)
class Prompt:
    """One version of the file."""

    messages: list[Message]
    is_a_chat: bool = False
    model: str | None = None
    max_tokens: int | None = None
    settings: dict[str, Any] = field(default_factory=dict)

    @property
    def text(self) -> str:
        return "\n".join(message["content"] for message in self.messages)

    def messages_for(self, case: Case, style: Style) -> list[Message]:
        messages = [own | {"content": fill_variables(own["content"], case.variables, style)} for own in self.messages]
        if case.input:
            return [*messages, {"role": "user", "content": case.message(style)}]
        if [message["role"] for message in messages] == ["system"]:  # Providers want to hear from a user.
            return [messages[0] | {"role": "user"}]
        return messages


def read_prompt(content: bytes, name: str) -> Prompt:
    text = text_of(content, f"A version of {name}")
    as_text = Prompt([{"role": "system", "content": text}])
    if not name.lower().endswith(STRUCTURED):
        return as_text
    try:
        document = load_document(content, name)
    except UserError as error:
        raise UnreadablePrompt(str(error)) from None
    fields = without_blanks(document) if isinstance(document, dict) else {"messages": document}
    messages = _messages_in(fields)
    return _chat(messages, fields) if messages else as_text


def _chat(messages: list[Message], fields: dict[str, Any]) -> Prompt:
    for group in (*_GROUPS_OF_SETTINGS, "model"):
        if isinstance(inner := fields.get(group), dict):
            fields = without_blanks(inner) | fields
    model = fields.get("model")
    if isinstance(model, dict):
        model = model.get("name") or model.get("id")
    limits = (typed(fields.get(name)) for name in _LIMITS)
    return Prompt(
        messages,
        is_a_chat=True,
        model=str(model) if model else None,
        max_tokens=next((limit for limit in limits if isinstance(limit, int)), None),
        settings={name: typed(fields[name]) for name in _SETTINGS if name in fields},
    )


def _messages_in(fields: dict[str, Any]) -> list[Message]:
    """None at all unless each one is understood."""
    listed = fields.get("messages", fields.get("prompt"))
    messages = list(map(_message, listed)) if isinstance(listed, list) else []
    texts = [fields[name] for name in _SYSTEM_TEXTS if isinstance(fields.get(name), str)]
    # Of two texts, as under `system` and `prompt`, the second is the user's.
    leading = [{"role": role, "content": str(text)} for role, text in zip(("system", "user"), texts, strict=False)]
    if isinstance(fields.get("user"), str):
        messages.append({"role": "user", "content": str(fields["user"])})
    return [*leading, *filter(None, messages)] if all(messages) else []


def _message(entry: object) -> Message | None:
    match entry:
        case {"role": str(role), "content": str(content)}:
            return {"role": role.strip().lower(), "content": str(content)}
        case {"role": str(role), "content": list(parts)} if all(map(_is_text, parts)):
            return {"role": role.strip().lower(), "content": "\n".join(str(own["text"]) for own in parts)}
    return None


def _is_text(part: object) -> bool:
    return isinstance(part, dict) and "text" in part
