"""Runs a command with the tracers, as a worker does, but straight in a folder."""

import os
import subprocess
import sys
from pathlib import Path

from culprit_mcp.checks.failures import interpret
from culprit_mcp.histories.executed import unpacked
from culprit_mcp.running.environment.variables import sitecustomize_folder, write_sitecustomize
from culprit_mcp.running.process import Command, Exit
from culprit_mcp.running.tracing.tracing import Tracing
from culprit_mcp.running.worker import Execution


def run_traced(root, text, watched, **variables):
    private = root.parent / "private"
    private.mkdir(exist_ok=True)
    write_sitecustomize(private)
    variables |= {
        "PATH": os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]]),
        "HOME": str(private),
        "TMPDIR": str(private),
        "PYTHONPATH": str(sitecustomize_folder(private)),
        "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1",
        "CULPRIT_LIVE_ROOT": str(private / "live"),
        "CULPRIT_WORKTREE": str(root),
        "CULPRIT_REPORTS": str(private / "reports"),
    }
    tracing = Tracing(private, root, watched)
    command = tracing.begin(Command(text, root, variables, timeout=60))
    options = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True, "timeout": command.timeout}
    done = subprocess.run(["bash", "-c", text], cwd=root, env=command.variables, **options)
    ended = Exit(done.returncode, done.stdout, "", 0)
    return interpret(Execution(ended, trace=tracing.collect(ended)), command.timeout)


def how_it_ran(run, root, path):
    """A function from a part of a line's text to how that line ran, or None."""
    lines = (root / path).read_text().split("\n")
    ways = unpacked(run.executed[path])

    def way_of(text):
        (number,) = [number for number, line in enumerate(lines, 1) if text in line]
        return ways.get(number)

    return way_of
