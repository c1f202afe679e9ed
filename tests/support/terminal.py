"""Runs a command at a real terminal."""

import os
import pty
import subprocess
from contextlib import suppress


def at_a_terminal(p, command, typed):
    """Returns all that was on the screen."""
    ours, theirs = pty.openpty()
    streams = {"stdin": theirs, "stdout": theirs, "stderr": theirs}
    with subprocess.Popen(command, cwd=p.root, env=p.env | {"TERM": "xterm"}, **streams):
        os.close(theirs)
        os.write(ours, typed.encode())
        screen = b""
        with suppress(OSError):  # Linux's way to say that the other side has closed.
            while chunk := os.read(ours, 4096):
                screen += chunk
    os.close(ours)
    return screen.decode()
