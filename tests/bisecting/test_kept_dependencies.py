"""Copies of dependencies last between searches, and never give a run anything but today's."""

import os
import shutil
import subprocess
import tempfile
import time
from pathlib import Path

import pytest

from culprit_mcp.running.worktree.watching import FolderWatch
from culprit_mcp.workspace.shelf import Shelf
from tests.support.project import BUG, CHECK
from tests.support.waiting import wait_until

OPTIONS = ("--deterministic", "--no-reuse")
PACKAGES = ("same", "upgraded", "removed", "edited", "swapped", "wrecked")
# Prints the path, the kind and the content of all that lies in a node_modules.
LISTING = "cd node_modules && find . | sort && find . -type f | sort | xargs cat && cat .bin/tool"


@pytest.fixture
def kept(p):
    """A project whose node_modules one search has put on the shelf."""
    p.start()
    for name in PACKAGES:
        p.write(f"node_modules/{name}/index.js", f"{name} 1\n")
    p.write("node_modules/.bin/other", "")
    (p.root / "node_modules/.bin/tool").symlink_to("../upgraded/index.js")
    p.play({2: BUG}, until=3)
    time.sleep(0.05)  # A file that has only just changed is copied again.
    p.blames(2, CHECK, *OPTIONS)
    return p


def shelved(p):
    return sorted(p.root.glob(".git/culprit-mcp/copies/*/files"))


def shelved_bytes(p):
    return b"".join(file.read_bytes() for folder in shelved(p) for file in folder.rglob("*") if file.is_file())


def every_run_gets_todays(p, then="true"):
    expected = p.base / "expected"
    expected.write_text(p.run("sh", "-c", LISTING).stdout)
    p.blames(2, f"({LISTING}) | cmp - {expected} || exit 99; {then}; {CHECK}", *OPTIONS)


def rewrite_unnoticeably(file, text):
    """With the same size and time."""
    status = file.stat()
    file.write_text(text)
    os.utime(file, ns=(status.st_atime_ns, status.st_mtime_ns))


def test_only_what_changed_in_the_project_is_copied_again(kept):
    p, live = kept, kept.root / "node_modules"
    untouched = (shelved(p)[0] / "same/index.js").stat().st_ctime_ns
    p.write("node_modules/upgraded/index.js", "upgraded 22\n")
    p.write("node_modules/added/deep/index.js", "added 1\n")
    shutil.rmtree(live / "removed")
    rewrite_unnoticeably(live / "edited/index.js", "edited 2\n")
    shutil.rmtree(live / "swapped")
    p.write("node_modules/swapped", "now a file\n")
    every_run_gets_todays(p)
    (folder,) = shelved(p)
    assert (folder / "same/index.js").stat().st_ctime_ns == untouched


def test_what_a_run_changes_reaches_neither_the_next_run_nor_the_shelf(kept):
    wreck = (
        "(cd node_modules; echo litter | tee -a wrecked/index.js same/more; rm -r removed; mkdir -p .cache/deep; "
        "echo litter > .cache/deep/file; ln edited/index.js ../alias; echo litter > ../alias; chmod 0 upgraded)"
    )
    every_run_gets_todays(kept, then=wreck)
    assert b"litter" not in shelved_bytes(kept)
    every_run_gets_todays(kept, then="mv node_modules old; mkdir -p node_modules/same; touch node_modules/same/new")


def test_a_link_in_place_of_a_folder_is_not_followed_when_the_copy_is_put_away(kept):
    kept.write("node_modules/same/.npmrc", "token")
    outside = kept.base / "outside"
    outside.mkdir()
    (outside / ".npmrc").touch()
    kept.blames(2, f"rm -r node_modules/same; ln -s {outside} node_modules/same; {CHECK}", *OPTIONS)
    assert os.listdir(outside) == [".npmrc"]


@pytest.mark.parametrize("victim", ["files", "notes.json", "label.json"])
def test_damage_on_the_shelf(kept, victim):
    (folder,) = shelved(kept)
    rewrite_unnoticeably(folder / "edited/index.js", "edited 2\n")
    shutil.rmtree(folder / "removed")
    (folder / "same/extra").touch()
    if victim != "files":
        (folder.parent / victim).write_text('{"format": 1, "versions": 3')
    every_run_gets_todays(kept)
    assert len(shelved(kept)) == 1


def test_paths_and_links_lead_to_each_searchs_own_copy_even_after_a_move(kept):
    p = kept
    for _ in range(2):
        p.write("node_modules/.bin/check", f"cd '{p.root}' && {CHECK}\n")
        (p.root / "node_modules/app").unlink(missing_ok=True)
        (p.root / "node_modules/app").symlink_to("../app")
        time.sleep(0.05)
        for _ in range(2):
            p.blames(2, "cmp node_modules/app/calc.py app/calc.py && sh node_modules/.bin/check", *OPTIONS)
        (folder,) = shelved(p)
        assert all(path.exists() for path in folder.rglob("*"))  # Tools that copy a project stumble on a dead link.
        p.root = p.root.rename(p.base / f"{p.root.name} moved")


def test_a_search_beside_another_that_is_then_killed(kept):
    p = kept
    began = p.base / "began"
    command = ["culprit-mcp", "bisect", f"echo litter > node_modules/same/index.js; touch {began}; sleep 100"]
    with subprocess.Popen(command, cwd=p.root, env=p.env, stderr=subprocess.DEVNULL) as other:
        try:
            wait_until(began.exists)
            assert not shelved(p)
            every_run_gets_todays(p)
        finally:
            other.kill()
    every_run_gets_todays(p)
    assert (len(shelved(p)), os.listdir(p.base / "tmp")) == (1, [])


def test_nothing_secret_or_forgotten_is_kept(kept):
    p = kept
    p.write("node_modules/same/.npmrc", "hush")
    p.write("node_modules/same/data", "-----BEGIN PRIVATE KEY-----\nhush\n")
    p.write("node_modules/same/licence.js", "serial")
    every_run_gets_todays(p)
    assert (b"hush" in shelved_bytes(p), b"serial" in shelved_bytes(p)) == (False, True)
    p.cli("forget", "node_modules/same/licence.js")
    assert not shelved(p)
    every_run_gets_todays(p)
    assert (b"same 1" in shelved_bytes(p), b"serial" in shelved_bytes(p)) == (True, False)


def test_the_cap_gc_and_uninstall(kept):
    p = kept
    size = p.cli("gc")["copies_bytes_after"]
    assert size > 0
    p.write("culprit-mcp.toml", f"max_copies_size = {size // 2}\n")
    collected = p.cli("gc")
    assert (collected["copies_bytes_before"], collected["copies_bytes_after"], shelved(p)) == (size, 0, [])
    for cap, copies in ((size // 2, 0), (0, 0), (size * 2, 1)):
        p.write("culprit-mcp.toml", f"max_copies_size = {cap}\n")
        p.blames(2, CHECK, *OPTIONS, "--workers", 2)
        assert len(shelved(p)) <= copies
    assert shelved(p)
    p.cli("uninstall")
    assert not shelved(p)


@pytest.mark.skipif(not os.path.isdir("/dev/shm"), reason="needs a second disk")
def test_a_temporary_folder_on_another_disk(kept):
    untouched = (shelved(kept)[0] / "same/index.js").stat().st_ctime_ns
    other_disk = "/tmp" if kept.root.is_relative_to("/dev/shm") else "/dev/shm"
    with tempfile.TemporaryDirectory(dir=other_disk) as kept.env["TMPDIR"]:
        assert not Shelf(kept.store().folder).reaches(kept.env["TMPDIR"])
        every_run_gets_todays(kept)
    assert (shelved(kept)[0] / "same/index.js").stat().st_ctime_ns == untouched


def test_a_watch_that_lost_events_suspects_everything(tmp_path):
    watch = FolderWatch()
    (tmp_path / "deep").mkdir()
    watch.add(str(tmp_path), ["/deep"])
    if not watch.tops:
        pytest.skip("needs inotify")
    for number in range(int(Path("/proc/sys/fs/inotify/max_queued_events").read_text())):
        (tmp_path / str(number % 2)).touch()
    (tmp_path / "deep/late").touch()
    assert f"{tmp_path}/deep/late" in watch.suspects()
    watch.close()
