"""Runs the command line in a process of its own, forked from one that has done the imports already."""

import multiprocessing
import os
import sys
import tempfile
from pathlib import Path
from subprocess import CompletedProcess

_FORKS = multiprocessing.get_context("forkserver")
_OPERATIONS = [f"culprit_mcp.operations.{name}" for name in ("bisect", "fix", "revert")]
_CHECKS = [f"culprit_mcp.checks.{kind}.check" for kind in ("command", "suite", "prompt")]
_FORKS.set_forkserver_preload(["culprit_mcp.cli.app", *_OPERATIONS, *_CHECKS, "git", "scipy.stats", "pytest"])


def run_cli(arguments, folder, environment, timeout=180):
    arguments = list(map(str, arguments))
    with tempfile.TemporaryDirectory() as outputs:
        process = _FORKS.Process(target=_main, args=(arguments, folder, environment, outputs))
        process.start()
        process.join(timeout)
        process.kill()
        return CompletedProcess(arguments, process.exitcode, *(Path(outputs, name).read_text() for name in "12"))


def _main(arguments, folder, environment, outputs):
    from culprit_mcp.cli import main

    for stream in (1, 2):
        os.dup2(os.open(f"{outputs}/{stream}", os.O_WRONLY | os.O_CREAT), stream)
    os.chdir(folder)
    os.environ.clear()
    os.environ.update(environment)
    tempfile.tempdir, sys.argv = None, ["culprit-mcp", *arguments]
    main()
