"""A scripted model behind the OpenAI and Anthropic wire formats, on loopback."""

import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


class Provider(ThreadingHTTPServer):
    """`script(system, message)` gives the reply's text, or an HTTP status to fail with.

    A reply counts a token for each word, and is cut off at the request's limit.
    """

    def __init__(self, script):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.script, self.calls, self.lock = script, [], threading.Lock()
        self.url = f"http://127.0.0.1:{self.server_port}"
        threading.Thread(target=self.serve_forever, daemon=True).start()


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["content-length"])))
        system, message = body.get("system") or body["messages"][0]["content"], body["messages"][-1]["content"]
        with self.server.lock:
            text = self.server.script(system, message)
            self.server.calls.append((system, message, text))
        words, limit = str(text).split(" "), body["max_tokens"]
        if is_cut_off := len(words) > limit:
            text = " ".join(words[:limit])
        if isinstance(text, int):
            reply = {"error": {"type": "error", "message": "scripted trouble"}}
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
                "usage": {"total_tokens": 10},
            }
        self.send_response(text if isinstance(text, int) else 200)
        self.send_header("content-type", "application/json")
        self.end_headers()
        self.wfile.write(json.dumps(reply).encode())

    def log_message(self, *args):
        pass
