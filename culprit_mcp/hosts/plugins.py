"""Each host's own kind of package, made from the wiring that `install` uses. The repository has them checked in."""

from culprit_mcp.hosts import wiring
from culprit_mcp.hosts.agents import HOSTS
from culprit_mcp.hosts.programs import PROGRAM

_REGISTRY_SCHEMA = "https://static.modelcontextprotocol.io/schemas/2025-12-11/server.schema.json"
REGISTRY_NAME = "io.github.culprit-mcp/culprit-mcp"


def packaged_files() -> dict[str, str]:
    """By their paths from the repository's root."""
    files = {f"plugins/{name}/{path}": text for name, host in HOSTS.items() for path, text in host.plugin().items()}
    about = wiring.about_us()
    for_claude = {"name": about["name"], "description": about["description"], "source": "./plugins/claude-code"}
    for_codex = {
        "name": about["name"],
        "source": {"source": "local", "path": "./plugins/codex"},
        "policy": {"installation": "AVAILABLE", "authentication": "ON_INSTALL"},
        "category": "Coding",
    }
    package = {
        "registryType": "pypi",
        "identifier": PROGRAM,
        "version": about["version"],
        "runtimeHint": "uvx",
        "transport": {"type": "stdio"},
        "packageArguments": [{"type": "positional", "value": "serve"}],
    }
    server = {"$schema": _REGISTRY_SCHEMA, "name": REGISTRY_NAME, "description": wiring.SUMMARY}
    return files | {
        ".claude-plugin/marketplace.json": wiring.as_json(
            [], name=PROGRAM, description=wiring.SUMMARY, owner=wiring.AUTHOR, plugins=[for_claude]
        ),
        ".agents/plugins/marketplace.json": wiring.as_json([], name=PROGRAM, plugins=[for_codex]),
        "server.json": wiring.as_json([], **server, version=about["version"], packages=[package]),
    }
