"""Answers `server/discover` before the MCP SDK is loaded, which takes longer than some hosts wait.

A host that gives up sends `initialize` instead. The SDK would refuse that after a discovery, so it is not shown one.
"""

import json
import os
import threading
from contextlib import suppress
from importlib.metadata import version
from typing import Any

NAME = "culprit"
INSTRUCTIONS = (
    "Every edit in this project is recorded. When a test or command that worked earlier now fails and the cause is "
    "not obvious, call bisect with that command before guessing or undoing anything: it finds the edit that broke it, "
    "even if the command is flaky. Then call revert_edit to undo that edit alone, or fix_it for the evidence to "
    "repair it, and verify_fix afterwards. With no test run, blame says which edit and prompt wrote a line, and "
    'revert_edit(edit="since-pass") goes back to when the command passed.'
)
_PROTOCOL = "2026-07-28"
_META = "io.modelcontextprotocol/"
_LONGEST_GREETING = 1 << 16  # Bytes.


def discovery() -> dict[str, Any]:
    """What the SDK would answer."""
    changes = {"listChanged": True}
    return {
        "resultType": "complete",
        "supportedVersions": [_PROTOCOL],
        "capabilities": {"prompts": changes, "resources": changes | {"subscribe": True}, "tools": changes},
        "instructions": INSTRUCTIONS,
        "cacheScope": "private",
        "ttlMs": 0,
        "_meta": {f"{_META}serverInfo": {"name": NAME, "version": version("culprit-mcp")}},
    }


def answer_discovery() -> None:
    """If that is the first message. Any other is left on standard input."""
    line = _first_line()
    with suppress(ValueError, LookupError, TypeError, RecursionError, BrokenPipeError):
        request = json.loads(line)
        protocol = request["params"]["_meta"][f"{_META}protocolVersion"]
        if (request["method"], protocol) == ("server/discover", _PROTOCOL):
            os.write(1, json.dumps({"jsonrpc": "2.0", "id": request["id"], "result": discovery()}).encode() + b"\n")
            return
    _put_back(line)


def _first_line() -> bytes:
    """A byte at a time, so that nothing after it is taken."""
    line = bytearray()
    while not line.endswith(b"\n") and len(line) < _LONGEST_GREETING and (byte := os.read(0, 1)):
        line += byte
    return bytes(line)


def _put_back(line: bytes) -> None:
    """Standard input becomes a pipe, which gets the line and then all that follows it."""
    source = os.dup(0)
    reader, writer = os.pipe()
    os.dup2(reader, 0)
    os.close(reader)

    def copy() -> None:
        with suppress(OSError), open(writer, "wb") as pipe:
            chunk = line
            while chunk:
                pipe.write(chunk)
                pipe.flush()
                chunk = os.read(source, 1 << 16)

    threading.Thread(target=copy, daemon=True).start()
