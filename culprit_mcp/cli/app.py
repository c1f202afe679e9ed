"""The subcommands. Each imports what it needs as it runs, so that the quick ones stay quick."""

import atexit
import gc
import json
import sys
from typing import Annotated, NoReturn

import typer

from culprit_mcp.cli import ci, hosts, repair, search, timeline
from culprit_mcp.cli.streams import protect_streams
from culprit_mcp.other_tools.commands import pointer
from culprit_mcp.text import one_line
from shadow.errors import UserError

# With Python's 700, a tenth of a search's own time goes on looking for garbage among freshly imported modules.
_OBJECTS_BETWEEN_COLLECTIONS = 100_000

app = typer.Typer(
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"]},
)


@app.callback(invoke_without_command=True)
def _start(
    context: typer.Context, show_version: Annotated[bool, typer.Option("--version", help="Print the version.")] = False
) -> None:
    """Find which of a coding agent's edits broke a command, then revert or fix that edit alone."""
    if show_version or not context.invoked_subcommand:
        from importlib.metadata import version

        print(f"culprit-mcp {version('culprit-mcp')}" if show_version else context.get_help())
        raise typer.Exit


def serve() -> None:
    """Run the MCP server on standard input and output."""
    from culprit_mcp.server import serve

    serve()


_COMMANDS = (
    search.demo,
    hosts.install,
    hosts.uninstall,
    hosts.doctor,
    serve,
    timeline.record,
    hosts.watch,
    timeline.log,
    timeline.show,
    timeline.blame,
    search.bisect,
    search.resume,
    ci.ci,
    repair.revert,
    repair.fix_it,
    repair.verify_fix,
    repair.fix,
    repair.report,
    timeline.forget,
    timeline.gc,
)
for _command in _COMMANDS:
    app.command()(_command)
app.command(hidden=True)(hosts.pi_command)


def run() -> None:
    gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)
    atexit.register(gc.freeze)  # Collecting at the exit frees nothing that the system would not.
    output = protect_streams()
    try:
        if elsewhere := pointer(sys.argv[1:]):
            raise UserError(elsewhere)
        code = app(prog_name="culprit-mcp", standalone_mode=False)
    except UserError as error:
        _refuse(str(error))
    except typer.TyperException as error:
        _refuse(f"{error.format_message().rstrip('.')}; see `culprit-mcp --help`.")
    except (typer.Abort, KeyboardInterrupt):
        sys.exit(130)
    except Exception as error:
        from shadow.trouble import as_user_error

        if not (sentence := as_user_error(error)):
            raise
        _refuse(str(sentence))
    sys.stdout.flush()
    if isinstance(output.failure, BrokenPipeError):  # As in `culprit-mcp log | head`, so the exit code stands.
        print("The output was cut short, because its reader has left.", file=sys.stderr)
    elif output.failure:
        _refuse(f"The result cannot be written ({output.failure.strerror}); send standard output elsewhere.")
    sys.exit(code)


def _refuse(message: str) -> NoReturn:
    message = one_line(message, 2000)
    print(message, file=sys.stderr)
    if "--json" in sys.argv:
        print(json.dumps({"status": "error", "message": message}))
    sys.exit(2)
