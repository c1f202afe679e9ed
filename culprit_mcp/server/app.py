"""Serves the tools through the MCP SDK, until the client leaves."""

import inspect
import os
import select
import signal
import threading
from contextlib import suppress
from functools import cached_property
from importlib.metadata import version
from typing import TYPE_CHECKING, Any

from mcp.server.mcpserver import Context, MCPServer
from mcp.server.mcpserver.exceptions import ResourceError, ToolError
from mcp.types import Tool, ToolAnnotations

from culprit_mcp.server.greeting import INSTRUCTIONS, NAME
from culprit_mcp.workspace.control import under_way
from shadow.errors import UserError

if TYPE_CHECKING:
    from culprit_mcp.server.tools import Tools

_STOPPED = b"The client has left or stopped the server, so its work ends; `culprit-mcp resume` continues a search.\n"
_READS = ToolAnnotations(read_only_hint=True, open_world_hint=False)
# These run the user's command, which may do anything.
_RUNS = ToolAnnotations(read_only_hint=False, destructive_hint=True, idempotent_hint=False, open_world_hint=True)


class _Server(MCPServer):
    """Loads its tools when they are first asked for, after the greeting.

    It publishes shorter schemas than the SDK makes, and checks the arguments' names against the full ones.
    """

    def __init__(self) -> None:
        super().__init__(NAME, instructions=INSTRUCTIONS, version=version("culprit-mcp"), log_level="WARNING")
        self._folder = os.getcwd()

        @self.resource("culprit://searches/{search}", mime_type="application/json")
        async def search_result(search: str, context: Context) -> str:
            """A finished search's whole result."""
            try:
                return await self._tools.whole_result(context, search)
            except UserError as error:
                raise ResourceError(str(error)) from None

    async def list_tools(self) -> list[Tool]:
        from culprit_mcp.server.schemas import published

        tools = await self._full_tools()
        for tool in tools:
            tool.input_schema = published(tool.name, tool.input_schema)
            tool.description = inspect.cleandoc(tool.description or "")
        return tools

    async def call_tool(self, name: str, arguments: dict[str, Any], *args: Any, **options: Any) -> Any:
        from culprit_mcp.server.schemas import unfolded

        for tool in await self._full_tools():
            if tool.name == name:
                try:
                    arguments = unfolded(name, tool.input_schema, arguments)
                except UserError as error:
                    raise ToolError(str(error)) from None
        return await super().call_tool(name, arguments, *args, **options)

    async def _full_tools(self) -> list[Tool]:
        if not await super().list_tools():
            tools = self._tools
            for tool in (tools.bisect, tools.bisect_status, tools.revert_edit, tools.verify_fix):
                self.add_tool(tool, annotations=_RUNS, structured_output=False, meta={"anthropic/alwaysLoad": True})
            for reader in (tools.fix_it, tools.list_edits, tools.show_edit, tools.blame):
                self.add_tool(reader, annotations=_READS, structured_output=False)
        return await super().list_tools()

    @cached_property
    def _tools(self) -> "Tools":
        from culprit_mcp.server.tools import Tools

        return Tools(self._folder)


def serve_until_left(requests: int, answers: int) -> None:
    """Those are the client's two streams, under other numbers."""
    for number in (signal.SIGTERM, signal.SIGINT, signal.SIGHUP):
        signal.signal(number, lambda *_: _leave())
    # The SDK notices only between calls.
    threading.Thread(target=_watch_client, args=(requests, answers), daemon=True).start()
    try:
        _Server().run()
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
