"""opencode, through our plugin. A subagent has a session of its own, which is recorded as part of its parent's."""

from shadow.adapters.fields import (
    Adapter,
    Payload,
    items,
    plain_reply,
    succeeded,
    table,
    text,
    text_or_empty,
    working_folder,
    written_paths,
)
from shadow.event import Event, EventKind

_KINDS: dict[str | None, EventKind] = {
    "chat.message": "prompt",
    "tool.execute.before": "before",
    "tool.execute.after": "after",
    "tool.error": "after",
    "session.idle": "stop",
}
_EDITORS = ("write", "edit", "multiedit", "apply_patch")


def read(payload: Payload) -> Event | None:
    kind = _KINDS.get(text(payload, "event"))
    parent = text(payload, "parent")
    if not kind or (parent and kind in ("prompt", "stop")):
        return None
    call = table(payload.get("input"))
    output = table(payload.get("output"))
    message = table(output.get("message"))
    tool = text(call, "tool")
    arguments = call.get("args") or output.get("args")
    folder = text_or_empty(payload, "directory")
    ran_in = working_folder(folder, text_or_empty(arguments, "workdir")) if tool == "bash" else None
    passed = succeeded(table(output.get("metadata")).get("exit")) if ran_in else None
    printed = None if passed is None else text(output, "output")
    if printed:
        printed = printed.removeprefix("(no output)")
    return Event(
        kind,
        session=parent or text_or_empty(call, "sessionID"),
        folder=ran_in or folder,
        turn_id=text(message, "id"),
        prompt=_typed_prompt(items(output.get("parts"))),
        tool=tool,
        call_id=text(call, "callID"),
        paths=written_paths(arguments) if tool in _EDITORS else (),
        command=text(arguments, "command") if tool == "bash" else None,
        output=printed,
        passed=passed,
        model=text(message.get("model"), "modelID"),
        subagent=text(call, "sessionID") if parent else None,
        # The plugin can add nothing to an error, or to the result of an MCP tool.
        takes_a_note=payload["event"] == "tool.execute.after" and tool in ("bash", *_EDITORS),
    )


def _typed_prompt(parts: list[object]) -> str | None:
    texts = [text(part, "text") for part in parts if not table(part).get("synthetic")]
    prompt = "\n".join(filter(None, texts))
    inner = prompt[1:-1]
    # `opencode run` wraps its argument in quotes.
    if prompt == f'"{inner}"' and '"' not in inner.replace('\\"', ""):
        prompt = inner.replace('\\"', '"')
    return prompt or None


ADAPTER = Adapter(read, plain_reply, mcp_client="opencode")
