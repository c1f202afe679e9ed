"""How each host is wired: one module for each name in `shadow.adapters.HOSTS`, with a `Host` named `HOST`."""

from collections.abc import Iterable
from importlib import import_module

from culprit_mcp.hosts.wiring import Host
from shadow import adapters
from shadow.errors import UserError

HOSTS: dict[str, Host] = {
    name: import_module(f"{__name__}.{adapters.module_name(name)}").HOST for name in adapters.HOSTS
}


def host_names(typed: Iterable[str]) -> list[str]:
    """The hosts that the user named, each once and by its own name."""
    return list(dict.fromkeys(_host_name(word.lower()) for word in typed))


def _host_name(word: str) -> str:
    for name, host in HOSTS.items():
        if word == name or word in host.aliases:
            return name
    raise UserError(f"{word!r} is not a known host; name one of {', '.join(HOSTS)}, or use `watch`.")
