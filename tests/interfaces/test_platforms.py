"""What macOS and Windows do differently, as far as Linux can imitate it."""

import shutil

import pytest

from tests.support.project import BUG, CHECK

AS_ON_WINDOWS = "import sys; sys.platform = 'win32'; sys.modules['fcntl'] = None; "


def test_the_loaders_variables_survive_a_shell_that_drops_them(p):
    p.start()
    p.edit(BUG)
    p.write(".git/bin/bash", f'#!/bin/sh\nunset DYLD_LIBRARY_PATH; exec {shutil.which("bash")} "$@"\n')
    (p.root / ".git/bin/bash").chmod(0o755)
    p.env |= {"PATH": f"{p.root}/.git/bin:{p.env['PATH']}", "DYLD_LIBRARY_PATH": "/opt/it's here"}
    p.blames(1, f"""test "$DYLD_LIBRARY_PATH" = "/opt/it's here" && {CHECK}""")


@pytest.mark.parametrize("use", ["from culprit_mcp.cli import main; main()", "from culprit_mcp import bisect"])
def test_windows_is_told_to_use_wsl(p, use):
    done = p.run("python", "-c", AS_ON_WINDOWS + use)
    assert (done.returncode > 0, done.stderr.endswith("inside WSL.\n")) == (True, True)
    assert ("Traceback" in done.stderr) == ("bisect" in use)
