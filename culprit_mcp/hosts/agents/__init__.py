"""The hosts that can be wired, one module each."""

from collections.abc import Iterable

from culprit_mcp.hosts.agents.claude_code import ClaudeCode
from culprit_mcp.hosts.agents.codex import Codex
from culprit_mcp.hosts.agents.copilot import Copilot
from culprit_mcp.hosts.agents.cursor import Cursor
from culprit_mcp.hosts.agents.gemini_cli import GeminiCli
from culprit_mcp.hosts.agents.opencode import Opencode
from culprit_mcp.hosts.agents.pi import Pi
from culprit_mcp.hosts.wiring import Host
from shadow.errors import UserError

HOSTS: dict[str, Host] = {
    host.name: host for host in (ClaudeCode(), Codex(), GeminiCli(), Pi(), Opencode(), Cursor(), Copilot())
}
_ALIASES = {"claude": "claude-code", "gemini": "gemini-cli", "vscode": "copilot", "copilot-cli": "copilot"}


def host_names(typed: Iterable[str]) -> list[str]:
    names = [_ALIASES.get(name.lower(), name.lower()) for name in typed]
    if unknown := [name for name in names if name not in HOSTS]:
        raise UserError(f"{unknown[0]!r} is not a known host; name one of {', '.join(HOSTS)}, or use `watch`.")
    return list(dict.fromkeys(names))
