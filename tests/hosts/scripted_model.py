"""Runs a command beside a model on loopback that makes scripted tool calls, in four providers' wire formats.

    scripted_model.py SCRIPT.json REQUESTS.jsonl COMMAND...

The model keeps no state: the tool results in a request say how far the script has come. A step is
{"name", "arguments"}. With "until", it repeats until a result holds that text. An argument "{edit}" stands for
the first edit that the latest result names.
"""

import json
import re
import subprocess
import sys
import threading
import uuid
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

PORT = 8931  # Free, since each run has a network of its own.
MAX_CALLS = 40  # Ends a step whose "until" never comes.


def results(request):
    """Each tool result in the request, as JSON text."""
    found = [item for item in request.get("input", []) if item.get("type", "").endswith("_output")]
    found += [part for turn in request.get("contents", []) for part in turn["parts"] if "functionResponse" in part]
    for message in request.get("messages", []):
        blocks = message["content"] if isinstance(message.get("content"), list) else []
        found += [message] if message["role"] == "tool" else [b for b in blocks if b["type"] == "tool_result"]
    return [json.dumps(result) for result in found]


def next_call(script, request):
    if not (request.get("tools") or "input" in request):  # A side request, such as for a title.
        return None
    seen = results(request)
    position = 0
    for result in seen:
        if position < len(script) and script[position].get("until", "") in result:
            position += 1
    if position == len(script) or len(seen) > MAX_CALLS:
        return None
    arguments = script[position]["arguments"]
    if isinstance(arguments, dict) and arguments.get("edit") == "{edit}":
        named = re.search(r"[Ee]dit (\d+)", seen[-1])
        arguments = {"edit": int(named[1]) if named else 0}
    return {"id": f"call_{len(seen)}", "name": script[position]["name"], "arguments": arguments}


def anthropic(call, request):
    usage = {"input_tokens": 10, "output_tokens": 5}
    message = {"id": uuid.uuid4().hex, "type": "message", "role": "assistant", "content": [], "usage": usage}
    block = {"type": "text", "text": ""}
    delta = {"type": "text_delta", "text": "Done."}
    if call:
        block = {"type": "tool_use", "id": call["id"], "name": call["name"], "input": {}}
        delta = {"type": "input_json_delta", "partial_json": json.dumps(call["arguments"])}
    return [
        {"type": "message_start", "message": message | {"model": request["model"]}},
        {"type": "content_block_start", "index": 0, "content_block": block},
        {"type": "content_block_delta", "index": 0, "delta": delta},
        {"type": "content_block_stop", "index": 0},
        {"type": "message_delta", "delta": {"stop_reason": "tool_use" if call else "end_turn"}, "usage": usage},
        {"type": "message_stop"},
    ]


def openai_responses(call, request):
    item = {"type": "message", "role": "assistant", "id": "m", "content": [{"type": "output_text", "text": "Done."}]}
    if call and isinstance(call["arguments"], str):
        item = {"type": "custom_tool_call", "call_id": call["id"], "name": call["name"], "input": call["arguments"]}
    elif call:
        namespace, _, name = call["name"].rpartition("__")
        item = {"type": "function_call", "call_id": call["id"], "name": name}
        item |= {"arguments": json.dumps(call["arguments"])} | ({"namespace": namespace} if namespace else {})
    usage = {"input_tokens": 10, "output_tokens": 5, "total_tokens": 15}
    return [
        {"type": "response.created", "response": {"id": "r"}},
        {"type": "response.output_item.done", "item": item},
        {"type": "response.completed", "response": {"id": "r", "usage": usage}},
    ]


def gemini(call, request):
    part = {"functionCall": {"name": call["name"], "args": call["arguments"]}} if call else {"text": "Done."}
    return [{"candidates": [{"content": {"role": "model", "parts": [part]}, "finishReason": "STOP", "index": 0}]}]


def openai_chat(call, request):
    delta = {"role": "assistant", "content": "Done."}
    if call:
        function = {"name": call["name"], "arguments": json.dumps(call["arguments"])}
        tool_call = {"index": 0, "id": call["id"], "type": "function", "function": function}
        delta = {"role": "assistant", "tool_calls": [tool_call]}
    chunk = {"id": "c", "object": "chat.completion.chunk", "created": 1, "model": request["model"]}
    return [
        chunk | {"choices": [{"index": 0, "delta": delta, "finish_reason": None}]},
        chunk | {"choices": [{"index": 0, "delta": {}, "finish_reason": "tool_calls" if call else "stop"}]},
    ]


def server_sent(record):
    return (f"event: {record['type']}\n" if "type" in record else "") + f"data: {json.dumps(record)}\n\n"


WIRES = {
    "/v1/messages": anthropic,
    "/v1/responses": openai_responses,
    ":streamGenerateContent": gemini,
    "/v1/chat/completions": openai_chat,
}


def wire_for(path):
    for ending, wire in WIRES.items():
        if path.endswith(ending):
            return wire
    return None


class ScriptedModel(BaseHTTPRequestHandler):
    """Answers each request with the script's next tool call, in the format that the path asks for."""

    def do_POST(self):
        wire = wire_for(self.path.partition("?")[0])
        if not wire:
            return self.send_error(404)
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        with open(sys.argv[2], "a") as log:
            log.write(json.dumps(request) + "\n")
        records = wire(next_call(json.loads(Path(sys.argv[1]).read_text()), request), request)
        body = "".join(map(server_sent, records))
        if wire is openai_chat:
            body += "data: [DONE]\n\n"
        self.send_response(200)
        self.send_header("Content-Type", "text/event-stream")
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        return self.wfile.write(body.encode())

    def log_message(self, *args):
        """Keep the host's standard error to itself."""


if __name__ == "__main__":
    threading.Thread(target=ThreadingHTTPServer(("127.0.0.1", PORT), ScriptedModel).serve_forever, daemon=True).start()
    sys.exit(subprocess.call(sys.argv[3:]))
