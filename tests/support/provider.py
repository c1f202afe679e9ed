"""A scripted model behind the OpenAI and Anthropic wire formats, on loopback."""

import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import NamedTuple


class Refusal(NamedTuple):
    status: int
    message: str = "scripted trouble"
    headers: tuple = ()


class Provider(ThreadingHTTPServer):
    """`script(system, message)` gives the reply's text, an HTTP status to fail with, or a `Refusal`.

    A reply counts a token for each word, and is cut off at the request's limit.
    """

    def __init__(self, script):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.script, self.calls, self.lock = script, [], threading.Lock()
        self.requests = []  # Each with its headers and its body. The script's own is the last.
        self.url = f"http://127.0.0.1:{self.server_port}"
        threading.Thread(target=self.serve_forever, daemon=True).start()


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["content-length"])))
        system, message = body.get("system") or body["messages"][0]["content"], body["messages"][-1]["content"]
        with self.server.lock:
            self.server.requests.append((self.headers, body))
            text = self.server.script(system, message)
            self.server.calls.append((system, message, text))
        refusal = Refusal(text) if isinstance(text, int) else text if isinstance(text, Refusal) else None
        words, limit = str(text).split(" "), body.get("max_tokens") or body["max_completion_tokens"]
        if is_cut_off := len(words) > limit:
            text = " ".join(words[:limit])
        if refusal:
            reply = {"error": {"type": "error", "message": refusal.message}}
        elif self.path.endswith("/messages"):
            content = [{"type": "text", "text": text}] if text else []
            reply = {
                "type": "message",
                "role": "assistant",
                "content": content,
                "stop_reason": "max_tokens" if is_cut_off else "end_turn",
                "usage": {"input_tokens": 9, "output_tokens": 1},
            }
        else:
            answer = {"role": "assistant", "content": text or None}
            reply = {
                "choices": [{"message": answer, "finish_reason": "length" if is_cut_off else "stop"}],
                "usage": {"prompt_tokens": 9, "completion_tokens": 1, "total_tokens": 10},
            }
        self.send_response(refusal.status if refusal else 200)
        for name, value in refusal.headers if refusal else ():
            self.send_header(name, value)
        self.send_header("content-type", "application/json")
        self.end_headers()
        self.wfile.write(json.dumps(reply).encode())

    def log_message(self, *args):
        pass
