import json
import shutil
import subprocess
import sys
import threading
import time
from contextlib import closing, contextmanager
from pathlib import Path

import pytest

from culprit_mcp.hosts.monitor import FileMonitor
from culprit_mcp.hosts.watcher import is_watched, record_changes, watch
from tests.support.project import BUG, CALC


@contextmanager
def watching(p, rescan=3600, debounce=0.1):
    argv = ["culprit-mcp", "watch", "--json", "--debounce", str(debounce), "--rescan", str(rescan)]
    pipe = subprocess.PIPE
    with subprocess.Popen(argv, cwd=p.root, env=p.env, stdout=pipe, stderr=pipe, text=True) as process:
        deadline = threading.Timer(60, process.kill)
        deadline.start()
        try:
            assert "Watching" in process.stderr.readline()
            yield process
        finally:
            deadline.cancel()
            process.terminate()
        assert (process.wait(), process.stderr.read()) == (0, "")


def recorded(process, *paths):
    """Wait for edits to all of `paths`, and to no other."""
    seen = set()
    while seen != set(paths):
        seen |= set(json.loads(process.stdout.readline())["files"])
        assert seen <= set(paths)


def test_edits_are_recorded_as_folders_come_and_go(p, project):
    with watching(p) as process:
        assert is_watched(project)
        assert "already being watched" in p.refused("watch")
        p.replace(BUG)
        recorded(process, CALC)
        for content in ("new", "changed"):
            p.write("node_modules/pad/index.js", content)
            p.write("deep/er/file.txt", content)
            recorded(process, "deep/er/file.txt")
        shutil.rmtree(p.root / "deep")
        for content in ("again", "and again", "once more"):
            p.write("deep/er/file.txt", content)
            recorded(process, "deep/er/file.txt")
    assert not is_watched(project)


def test_a_burst_of_writes_is_one_edit(p, project):
    with watching(p, debounce=1) as process:
        for name in "abc":
            p.write(name, "x")
            time.sleep(0.1)
        assert json.loads(process.stdout.readline()) == {"edit": 1, "files": ["a", "b", "c"]}


def test_it_polls_when_the_system_cannot_watch_that_much(p, project, monkeypatch):
    monkeypatch.setattr("culprit_mcp.hosts.monitor._MAX_WATCHES", 0)
    said = []

    def say(line):
        said.append(line)
        p.write("late.txt", "x")

    with closing(watch(project, 0.05, 0.1, say)) as edits:
        assert next(edits).files == ["late.txt"]
    assert "cannot all be watched" in said[0]


@pytest.mark.skipif(sys.platform != "linux", reason="counts inotify watches")
def test_ignored_folders_take_no_watches(p, project):
    for number in range(300):
        (p.root / f"app/node_modules/package{number}").mkdir(parents=True)
    with watching(p) as process:
        descriptors = "".join(path.read_text() for path in Path(f"/proc/{process.pid}/fdinfo").iterdir())
    assert descriptors.count("inotify wd:") == 2


def test_a_change_that_fires_no_event_is_still_found(p, project):
    (p.base / "elsewhere").hardlink_to(p.root / CALC)
    with watching(p, rescan=0.3) as process:
        for content in ("first", "second"):
            (p.base / "elsewhere").write_text(content)
            recorded(process, CALC)


def test_reads_and_ignored_files_do_not_wake_it(p, project):
    monitor = FileMonitor(str(p.root))
    monitor.follow(["debug.log"])
    p.read(CALC)
    p.write("debug.log", "noise")
    p.write("app/__pycache__/calc.pyc", "noise")
    p.git("tag", "noise")
    assert not monitor.seen.wait(0.3)
    p.replace(BUG)
    assert monitor.seen.wait(30)
    monitor.close()


def test_a_hooked_call_stays_one_edit_of_the_agents(p, project):
    def two_writes():
        p.write("one.txt", "1")
        assert record_changes(project) is None
        p.write("two.txt", "2")

    p.event("SessionStart")
    p.shell(two_writes)
    assert record_changes(project) == []
    p.replace(BUG)
    record_changes(project)
    edits = [(edit.by, edit.session, edit.files) for edit in p.store().timeline.edits()]
    assert edits == [("agent", "s1", ["one.txt", "two.txt"]), ("outside", "s1", [CALC])]


def test_the_first_change_after_a_long_pause_begins_a_session(p, project):
    p.event("SessionStart")
    timeline = p.store().timeline
    with timeline.database as database:
        database.execute("UPDATE sessions SET seen = seen - 86400")
    record_changes(project)
    assert [session.id for session in timeline.sessions()] == ["s1"]

    p.replace(BUG)
    (edit,) = record_changes(project)

    latest = timeline.sessions()[0]
    assert (latest.id, latest.host, latest.start) == (edit.session, "watch", edit.number - 1)
