"""Starts a program that speaks JSON-RPC on its standard streams, and asks it one thing."""

import json
import subprocess
import tempfile
import threading
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

from culprit_mcp.text import last_line


class Reply(NamedTuple):
    """The result is empty if none came. The complaint is the program's last line on standard error."""

    result: dict[str, Any]
    complaint: str = ""


def ask_program(argv: list[str], folder: Path, messages: list[dict[str, Any]], seconds: float) -> Reply:
    """Send the messages in turn, waiting for each request's answer. Returns the last one."""
    pipe, result = subprocess.PIPE, {}
    with tempfile.TemporaryFile() as errors:
        try:
            program = subprocess.Popen(argv, stdin=pipe, stdout=pipe, stderr=errors, cwd=folder)
        except OSError as error:
            return Reply({}, str(error))
        deadline = threading.Timer(seconds, program.kill)
        deadline.start()
        with suppress(OSError, ValueError), program:
            try:
                result = _converse(program, messages)
            finally:
                deadline.cancel()
                program.terminate()
        errors.seek(0)
        return Reply(result, last_line(errors.read().decode(errors="replace")))


def _converse(program: subprocess.Popen[bytes], messages: list[dict[str, Any]]) -> dict[str, Any]:
    assert program.stdin and program.stdout
    answer: dict[str, Any] = {}
    for message in messages:
        program.stdin.write(json.dumps({"jsonrpc": "2.0", **message}).encode() + b"\n")
        program.stdin.flush()
        if "id" in message:
            answer = next((own for own in map(json.loads, program.stdout) if own.get("id") == message["id"]), {})
    return dict(answer.get("result", {}))
