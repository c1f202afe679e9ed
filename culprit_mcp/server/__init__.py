"""The MCP server. `greeting.py` answers first, `app.py` speaks the protocol, and `tools.py` has the tools."""

import os

from culprit_mcp.server.greeting import answer_discovery


def serve() -> None:
    requests, answers = os.dup(0), os.dup(1)  # Those two numbers get other uses.
    answer_discovery()
    from culprit_mcp.server.app import serve_until_left

    serve_until_left(requests, answers)
