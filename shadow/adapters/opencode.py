"""opencode, through our plugin. A subagent has a session of its own, which is recorded as part of its parent's."""

from shadow.adapters.fields import Payload, items, succeeded, table, text, working_folder, written_paths
from shadow.event import Event, Kind

_KINDS: dict[str | None, Kind] = {
    "chat.message": "prompt",
    "tool.execute.before": "before",
    "tool.execute.after": "after",
    "tool.error": "after",
    "session.idle": "stop",
}


def read(payload: Payload) -> Event | None:
    kind, parent = _KINDS.get(text(payload, "event")), text(payload, "parent")
    if not kind or (parent and kind in ("prompt", "stop")):
        return None
    call, output, folder = table(payload.get("input")), table(payload.get("output")), text(payload, "directory") or ""
    tool, arguments, message = text(call, "tool"), call.get("args") or output.get("args"), table(output.get("message"))
    ran_in = working_folder(folder, text(arguments, "workdir")) if tool == "bash" else None
    passed = succeeded(table(output.get("metadata")).get("exit")) if ran_in else None
    printed = None if passed is None else text(output, "output")
    return Event(
        kind,
        parent or text(call, "sessionID") or "",
        ran_in or folder,
        "opencode",
        turn_id=text(message, "id"),
        prompt=_typed(items(output.get("parts"))),
        tool=tool,
        call_id=text(call, "callID"),
        paths=written_paths(arguments) if tool in ("write", "edit", "multiedit", "apply_patch") else (),
        command=text(arguments, "command") if tool == "bash" else None,
        output=printed and printed.removeprefix("(no output)"),
        passed=passed,
        model=text(message.get("model"), "modelID"),
    )


def _typed(parts: list[object]) -> str | None:
    prompt = "\n".join(filter(None, (text(part, "text") for part in parts if not table(part).get("synthetic"))))
    inner = prompt[1:-1]
    # `opencode run` wraps its argument in quotes.
    if prompt == f'"{inner}"' and '"' not in inner.replace('\\"', ""):
        prompt = inner.replace('\\"', '"')
    return prompt or None
