"""Crashes, damage, and freeing space."""

import os
import random
import shutil
import signal
import sqlite3
import subprocess
import sys
import threading
from pathlib import Path

import pytest

from shadow import upkeep
from tests.support.project import BUG, CALC, CHECK, harmless
from tests.support.snapshots import contents, edits, on_disk, store_git

# Dies just before, or just after, the nth git command that the recorder starts.
CRASH = """
import os, sys
from shadow import git
from shadow.project import find_project
from shadow.recorder import Recorder
from shadow.store import Store
start, left = git.Git.start, int(sys.argv[1])
def counting(*args, **options):
    global left
    process = start(*args, **options)
    if (left := left - 1) == 0:
        os.killpg(process.pid, 9) if sys.argv[2] == "both" else None
        os.kill(os.getpid(), 9)
    return process
git.Git.start = counting
Recorder(Store(find_project("."))).snapshot()
"""


@pytest.mark.parametrize("victims", ["parent", "both"])
def test_kill_9_at_every_git_command(p, victims):
    p.create()
    killed = 0
    for moment in range(1, 14):
        if moment == 8:  # From here on there is a baseline.
            p.event("SessionStart")
        for nth in (moment, moment - 6) if moment > 7 else (moment,):
            p.write(f"file{moment}-{nth}", "x")
            killed += p.run(sys.executable, "-c", CRASH, nth, victims).returncode == -signal.SIGKILL
        if moment > 7:
            p.event("Stop")
            assert contents(p) == on_disk(p)
    assert killed > 10
    assert sorted(path for edit in edits(p) for path in edit.files) == sorted(set(contents(p)) - set(contents(p, 0)))


def test_stale_locks_are_cleared(p):
    p.start()
    for lock in ("index.lock", "refs/culprit/edits/s1.lock"):
        p.write(f".git/culprit-mcp/git/{lock}", "")
    p.edit(BUG)
    assert len(edits(p)) == 1


def test_files_that_vanish_during_a_snapshot(p):
    p.start()
    stop = threading.Event()

    def churn():
        while not stop.wait(0.002):
            for number in range(10):
                p.write(f"tmp{number}", "x")
            for number in range(10):
                (p.root / f"tmp{number}").unlink()

    thread = threading.Thread(target=churn)
    thread.start()
    try:
        p.play({}, until=8)
    finally:
        stop.set()
        thread.join()
    p.event("Stop")
    assert contents(p) == on_disk(p)
    assert sum(CALC in edit.files for edit in edits(p)) == 8


@pytest.mark.parametrize("victim", ["git/index", "listing", "git/HEAD", "git/config", "timeline.db"])
def test_damage_that_loses_no_snapshot(p, victim):
    p.start()
    p.play({2: BUG}, until=3)
    p.write(f".git/culprit-mcp/{victim}", b"\xff garbage" * 500)
    p.play({}, until=5)
    assert contents(p) == on_disk(p)
    result = p.blames(2)
    assert any("gap" in note for note in result["notes"]) == (victim == "timeline.db")


@pytest.mark.parametrize("victim", ["git/objects", "git"])
def test_lost_objects_start_a_new_history_with_new_numbers(p, victim):
    p.start()
    p.play({}, until=3)
    shutil.rmtree(p.root / ".git/culprit-mcp" / victim)
    p.play({6: BUG}, until=7)
    result = p.cli("bisect", CHECK)
    assert "len(xs)" in result["culprit"]["diff"]
    assert min(edit.number for edit in edits(p)) > 3
    assert any("damaged" in note for note in result["notes"])


def test_a_corrupt_old_object_gets_a_remedy_that_works(p):
    p.start()
    p.play({2: BUG}, until=3)
    blob = store_git(p).rev_parse(f"{edits(p)[0].commit}:{CALC}")
    file = p.root / f".git/culprit-mcp/git/objects/{blob[:2]}/{blob[2:]}"
    file.chmod(0o644)
    file.write_bytes(b"")
    assert "gc" in p.refused("show", 1)
    p.cli("gc")
    p.edit(harmless(9))
    assert p.cli("show", edits(p)[-1].number)["files"] == [CALC]


def test_a_store_from_a_later_release_is_left_alone(p):
    p.start()
    path = p.root / ".git/culprit-mcp/timeline.db"
    sqlite3.connect(path).execute("PRAGMA user_version = 99").connection.close()
    before = path.read_bytes()
    p.replace(BUG)
    assert p.hook("Stop") == ""
    assert "upgrade" in p.refused("log")
    assert path.read_bytes() == before


def noisy_sessions(p, count):
    for number in range(count):
        p.session = f"session-{number}"
        p.event("SessionStart")
        p.add("noise.bin", random.Random(number).randbytes(100_000))


def test_gc_keeps_the_latest_sessions_and_frees_the_rest(p):
    p.start()
    noisy_sessions(p, 13)
    result = p.cli("gc")
    assert [edit.number for edit in edits(p)] == list(range(4, 14))
    assert result["bytes_before"] - result["bytes_after"] > 150_000
    assert "dropped" in p.refused("revert", 2)
    assert p.cli("show", 4)["files"] == ["noise.bin"]
    assert p.cli("gc", "--keep", 0)["bytes_after"] < 250_000
    p.edit(BUG)
    p.blames(14)


def test_a_search_steps_over_a_dropped_session(p):
    p.start()
    p.play({}, until=2)
    noisy_sessions(p, 1)
    p.session = "s1"
    p.play({5: BUG}, until=6)
    assert p.cli("gc", "--keep", 1)["dropped_sessions"] == ["session-0"]
    p.blames(5)


def test_the_size_cap_prunes_by_itself(p):
    p.start({"culprit-mcp.toml": 'max_store_size = "500 KB"\n'})
    for number in range(8):
        p.write("noise.bin", random.Random(number).randbytes(100_000))
        p.cli("record", "--session", f"session-{number}")
    assert upkeep.store_size(p.store()) < 512_000
    assert edits(p)[-1].number == 8


def test_the_recorder_imports_only_the_standard_library():
    script = (
        "import sys, shadow.hook, shadow.recorder, shadow.upkeep; print(*{name.split('.')[0] for name in sys.modules})"
    )
    root = Path(upkeep.__file__).parents[1]
    loaded = subprocess.check_output(
        [sys.executable, "-S", "-c", script], env=os.environ | {"PYTHONPATH": str(root)}, text=True
    )
    assert set(loaded.split()) - sys.stdlib_module_names == {"shadow", "__main__"}


def test_a_hook_that_cannot_start_git_leaves_word_of_the_gap(p):
    p.start()
    p.replace(BUG)
    path = p.env["PATH"]
    p.env["PATH"] = str(p.base)
    (p.base / "culprit-mcp-hook").symlink_to(shutil.which("culprit-mcp-hook", path=path))
    assert p.hook("Stop") == ""
    p.env["PATH"] = path
    assert any("gap" in note and "git is not on PATH" in note for note in p.blames(1)["notes"])
