"""The `culprit-mcp` command. `app.py` lists its subcommands."""

import sys

from culprit_mcp.platforms import why_unsupported


def main() -> None:
    if reason := why_unsupported():
        print(reason, file=sys.stderr)
        sys.exit(2)
    if sys.argv[1:] == ["serve"]:  # A host does not wait long for the server, so no parser is loaded.
        from culprit_mcp.cli.streams import protect_streams
        from culprit_mcp.server import serve

        protect_streams()
        serve()
    from culprit_mcp.cli.app import run

    run()
