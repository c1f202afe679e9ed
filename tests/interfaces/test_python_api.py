import asyncio
import os
import signal
import subprocess
import sys
from pathlib import Path

import pytest

import culprit_mcp
from culprit_mcp.results import SearchResult
from tests.support.project import BUG, CALC, CHECK, undone
from tests.support.waiting import is_alive, wait_until


@pytest.fixture
def broken(p):
    p.start()
    p.play({3: BUG}, until=6)
    return p


def test_a_script_finds_shows_and_reverts_the_culprit(broken, capfd):
    result = culprit_mcp.bisect(CHECK, broken.root, timeout="90s")
    assert isinstance(result, SearchResult)
    assert (result.status, result.culprit.edit, result.runs) == ("found", 3, broken.runs())
    assert [edit.edit for edit in culprit_mcp.log(broken.root).edits] == [1, 2, 3, 4, 5, 6]
    assert f"+    {BUG[1]}" in culprit_mcp.show(3, broken.root).diff

    assert culprit_mcp.revert(3, broken.root, dry_run=True).files == [CALC]
    assert BUG[1] in broken.read(CALC)
    assert culprit_mcp.revert(result.culprit.reference, broken.root).passes
    assert BUG[0] in broken.read(CALC)
    assert capfd.readouterr() == ("", "")


def test_a_stopped_search_is_resumed_and_its_repair_verified(broken):
    stopped = culprit_mcp.bisect(CHECK, broken.root, max_runs=3)
    assert (stopped.status, stopped.resumable) == ("inconclusive", True)
    updates = []
    result = culprit_mcp.resume(stopped.search, broken.root, on_progress=updates.append)
    assert (result.culprit.edit, result.runs, updates[-1].runs) == (3, broken.runs(), broken.runs())

    assert culprit_mcp.verify_fix(folder=broken.root, attempts=5).status == "unverified"
    broken.edit(undone(BUG))
    assert culprit_mcp.verify_fix(folder=broken.root).status == "verified_fix"


def test_it_works_inside_a_running_event_loop(broken):
    async def search():
        directly = culprit_mcp.bisect(CHECK, broken.root)
        in_a_thread = await asyncio.to_thread(culprit_mcp.revert, 3, broken.root)
        return directly.culprit.edit, in_a_thread.passes

    assert asyncio.run(search()) == (3, True)


def test_commands_and_paths_start_at_the_folder(broken, monkeypatch):
    command = f"test -f calc.py && cd .. && {CHECK}"
    assert culprit_mcp.bisect(command, broken.root / "app", file=Path("calc.py"), start="edit:2").culprit.edit == 3
    monkeypatch.chdir(broken.root / "app")
    assert culprit_mcp.bisect(command, **{"from": "edit:4"}).status == "never_passed"


@pytest.mark.parametrize(
    ("call", "remedy"),
    [
        (lambda root: culprit_mcp.bisect(CHECK, root, timeuot=5), "write timeout"),
        (lambda root: culprit_mcp.bisect(CHECK, root, timeout="soon"), "duration"),
        (lambda root: culprit_mcp.bisect(["python", "check.py"], root), "string"),
        (lambda root: culprit_mcp.bisect(CHECK, root, pin=7), "list"),
        (lambda root: culprit_mcp.bisect(CHECK, root / "missing"), "not a folder"),
        (lambda root: culprit_mcp.resume(folder=root, good="main"), "no option 'good'"),
        (lambda root: culprit_mcp.show(99, root), "no edit 99"),
        (lambda root: culprit_mcp.log(root.parent), "git init"),
    ],
)
def test_bad_input_raises_one_sentence(broken, call, remedy):
    with pytest.raises(culprit_mcp.UserError, match=remedy):
        call(broken.root)


def test_ctrl_c_ends_the_run_and_leaves_no_copy(broken):
    pid = broken.base / "pid"
    command = f"echo $$ > {pid}.new && mv {pid}.new {pid} && exec sleep 600"
    script = [sys.executable, "-c", f"import culprit_mcp; culprit_mcp.bisect({command!r})"]
    with subprocess.Popen(script, cwd=broken.root, env=broken.env, stderr=subprocess.PIPE, text=True) as process:
        wait_until(pid.exists)
        process.send_signal(signal.SIGINT)
        assert "KeyboardInterrupt" in process.communicate(timeout=60)[1]
    assert not is_alive(pid.read_text())
    assert os.listdir(broken.base / "tmp") == []


def test_importing_the_package_loads_nothing_slow(p):
    script = "import sys, culprit_mcp; print(dir(culprit_mcp), sorted({'numpy', 'pydantic'} & sys.modules.keys()))"
    printed = p.run(sys.executable, "-c", script).stdout
    assert "'verify_fix'" in printed
    assert printed.endswith(" []\n")


def test_the_package_runs_as_a_module(broken):
    as_a_module = broken.run(sys.executable, "-m", "culprit_mcp", "log")
    assert (as_a_module.returncode, as_a_module.stdout) == (0, broken.run("culprit-mcp", "log").stdout)
    assert broken.run(sys.executable, "-m", "culprit_mcp", "show", "99").returncode == 2
