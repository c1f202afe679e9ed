"""Real repositories of any size, and a clock for real processes."""

import json
import os
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager

from tests.support.project import Project


@contextmanager
def project(files=0):
    """A committed project with that many further files of about 5 KB, 50 to a folder."""
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as base:
        p = Project(base)
        for number in range(files):
            p.write(filler(number), "".join(f"VALUE_{number}_{line} = {number * line}\n" for line in range(220)))
        p.create()
        if files:
            os.sync()
            time.sleep(2)  # Git re-reads files that are as new as its index.
            p.git("status")
        yield p


def filler(number):
    """The path of one of those further files."""
    return f"lib/part{number // 2500}/folder{number // 50}/module{number}.py"


def timed(action, *args):
    started = time.perf_counter()
    action(*args)
    return time.perf_counter() - started


def hook_seconds(p, number, tool="Edit"):
    """One whole hook process before a call that changes one line, and one after it."""
    file = p.root / filler(number)
    arguments = {"file_path": str(file)} if tool == "Edit" else {"command": "./tidy.sh"}
    call = {"tool_name": tool, "tool_input": arguments, "tool_use_id": f"{tool} {number}"}

    def hook(event):
        p.run("culprit-mcp-hook", stdin=json.dumps(p.payload(event, **call)))

    before = timed(hook, "PreToolUse")
    file.write_text(f"{file.read_text()}EDITED = {number}\n")
    return before, timed(hook, "PostToolUse")


def measured_search(p, *args):
    """A search's result, its seconds, and the peak memory in MB of its largest process."""
    started = time.perf_counter()
    command = ["culprit-mcp", "bisect", *args, "--json", "--progress", "none"]
    with subprocess.Popen(command, cwd=p.root, env=p.env, stdout=subprocess.PIPE) as process:
        result = json.load(process.stdout)
        usage = os.wait4(process.pid, 0)[2]
    assert result["status"] == "found", result["message"]
    return result, time.perf_counter() - started, peak_megabytes(usage)


def peak_megabytes(usage):
    if sys.platform == "darwin":  # macOS counts bytes, and Linux kilobytes.
        return usage.ru_maxrss / 2**20
    return usage.ru_maxrss / 2**10


def import_commits(p, changes):
    """Commit each {path: text} of `changes` in turn, and check the last out. Returns the commits."""
    stream = ""
    for number, files in enumerate(changes):
        stream += "commit refs/heads/main\n"
        stream += f"committer Dev <dev@example.com> {1_700_000_000 + number} +0000\n"
        stream += "data 6\nChange\n"
        if number == 0:
            stream += "from refs/heads/main^0\n"
        for path, text in files.items():
            stream += f"M 100644 inline {path}\ndata {len(text)}\n{text}\n"
    p.run("git", "fast-import", "--quiet", stdin=stream).check_returncode()
    p.git("reset", "-q", "--hard")
    return p.git("rev-list", "--reverse", "HEAD").split()[-len(changes) :]
