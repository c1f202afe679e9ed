"""The MCP server."""

import inspect
import os
import select
import signal
import threading
from contextlib import suppress
from importlib.metadata import version
from typing import Any

from mcp.server.mcpserver import Context, MCPServer
from mcp.server.mcpserver.exceptions import ResourceError, ToolError
from mcp.types import Tool, ToolAnnotations

from culprit_mcp.operations.searches import finished_search
from culprit_mcp.operations.workspace import open_workspace
from culprit_mcp.server.schemas import published, unfolded
from culprit_mcp.server.tools import Tools
from culprit_mcp.workspace.control import under_way
from shadow.errors import UserError

INSTRUCTIONS = (
    "Every edit in this project is recorded. When a test or command that worked earlier now fails and the cause is "
    "not obvious, call bisect with that command before guessing or undoing anything: it finds the edit that broke it, "
    "even if the command is flaky. Then call revert_edit to undo that edit alone, or fix_it for the evidence to "
    "repair it, and verify_fix afterwards. With no test run, blame says which edit and prompt wrote a line, and "
    'revert_edit(edit="since-pass") goes back to when the command passed.'
)
_STOPPED = b"The client has left or stopped the server, so its work ends; `culprit-mcp resume` continues a search.\n"
_READS = ToolAnnotations(read_only_hint=True, open_world_hint=False)
# These run the user's command, which may do anything.
_RUNS = ToolAnnotations(read_only_hint=False, destructive_hint=True, idempotent_hint=False, open_world_hint=True)


class _Server(MCPServer):
    """Publishes shorter schemas than the SDK makes, and checks the arguments' names against the full ones."""

    async def list_tools(self) -> list[Tool]:
        tools = await super().list_tools()
        for tool in tools:
            tool.input_schema = published(tool.name, tool.input_schema)
            tool.description = inspect.cleandoc(tool.description or "")
        return tools

    async def call_tool(self, name: str, arguments: dict[str, Any], *args: Any, **options: Any) -> Any:
        for tool in await super().list_tools():
            if tool.name == name:
                try:
                    arguments = unfolded(name, tool.input_schema, arguments)
                except UserError as error:
                    raise ToolError(str(error)) from None
        return await super().call_tool(name, arguments, *args, **options)


def build(tools: Tools) -> MCPServer:
    server = _Server("culprit", instructions=INSTRUCTIONS, version=version("culprit-mcp"), log_level="WARNING")
    for tool in (tools.bisect, tools.bisect_status, tools.revert_edit, tools.verify_fix):
        server.add_tool(tool, annotations=_RUNS, structured_output=False, meta={"anthropic/alwaysLoad": True})
    for reader in (tools.fix_it, tools.list_edits, tools.show_edit, tools.blame):
        server.add_tool(reader, annotations=_READS, structured_output=False)

    @server.resource("culprit://searches/{search}", mime_type="application/json")
    async def search_result(search: str, context: Context) -> str:
        """A finished search's whole result."""
        try:
            with open_workspace(await tools.place(context, search), for_agent=True) as workspace:
                return finished_search(workspace, search).model_dump_json()
        except UserError as error:
            raise ResourceError(str(error)) from None

    return server


def serve() -> None:
    for number in (signal.SIGTERM, signal.SIGINT, signal.SIGHUP):
        signal.signal(number, lambda *_: _leave())
    # The SDK notices only between calls, and takes the streams' own numbers for other uses.
    threading.Thread(target=_watch_client, args=(os.dup(0), os.dup(1)), daemon=True).start()
    try:
        build(Tools(os.getcwd())).run()
    except* ConnectionError:
        pass
    _leave()


def _watch_client(requests: int, answers: int) -> None:
    poll = select.poll()
    for stream in (requests, answers):
        poll.register(stream, select.POLLHUP)
    # If only the requests have ended, the client may still read the answers that it is owed.
    while answers not in dict(poll.poll()):
        poll.unregister(requests)
        _stop_work()
    _leave()


def _stop_work() -> None:
    if under_way.cancel():
        with suppress(OSError):
            os.write(2, _STOPPED)


def _leave() -> None:
    """Searches end their runs and remove their folders first, and a revert is written to its end."""
    _stop_work()
    under_way.wait()
    os._exit(0)  # A thread may be blocked reading standard input.
