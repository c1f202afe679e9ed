"""A revert is whole or undone, and loses nobody's writes, whatever happens meanwhile."""

import errno
import os
import shutil
import stat
import sys
from itertools import count

import pytest

from culprit_mcp.operations.revert import revert
from culprit_mcp.operations.workspace import Control, open_workspace
from culprit_mcp.repair import apply
from shadow import git, journal, swapping
from shadow.errors import UserError
from shadow.store import Store
from tests.support.interrupting import at_call, killed_at
from tests.support.project import Project
from tests.support.snapshots import contents, edits, on_disk

RENAMES = [(swapping, "_rename"), (os, "rename")]
BEFORE = {"a": b"old\n", "back/again": b"old\n", "z": b"old\n"}
AFTER = {"a": b"new\n", "added": b"new\n", "z": b"new\n"}


def reverted(p, edit=1):
    with open_workspace(str(p.root)) as workspace:
        return revert(workspace, edit, Control())


def begin(p, files):
    p.git("init", "-q")
    for path, content in files.items():
        p.write(path, content)
    p.event("SessionStart")


@pytest.fixture(scope="module")
def original(tmp_path_factory):
    p = Project(tmp_path_factory.mktemp("original"))
    begin(p, BEFORE)
    p.shell(lambda: (shutil.rmtree(p.root / "back"), [p.write(*file) for file in AFTER.items()]))
    return p.root


@pytest.fixture
def fresh(p, original):
    """Each call puts back a project whose one edit led from BEFORE to AFTER."""

    def renew():
        shutil.rmtree(p.root)
        shutil.copytree(original, p.root)

    renew()
    return renew


def append(p, path):
    (p.root / path).parent.mkdir(exist_ok=True)
    with open(p.root / path, "a") as file:
        file.write("meanwhile\n")


def once_swapped(monkeypatch, action):
    """Between the swap of `a` and that of `z`, before `back/again` is created."""
    at_call(monkeypatch, [(journal.Journal, "_move")], 3, action)


def assert_tidy(p):
    assert not os.path.exists(p.store().journal_folder)
    assert not [name for name in os.listdir(p.root) if name.startswith(".culprit")]
    assert contents(p) == on_disk(p)


@pytest.mark.parametrize("disk", ["usual", "without exchange, on another mount"])
def test_kill_9_at_every_rename_is_mended_by_the_next_hook(p, fresh, monkeypatch, disk):
    if disk != "usual":
        monkeypatch.setattr(swapping, "_rename", lambda *_: False)
        monkeypatch.setattr(apply, "share_a_mount", lambda one, _: "culprit-mcp" not in one)
    places = [*RENAMES, (journal, "write_whole"), (Store, "adopt"), (shutil, "rmtree")]
    outcomes = []
    for moment in count(1, 1 if disk == "usual" else 2):
        fresh()
        if not killed_at(monkeypatch, places, moment, lambda: reverted(p)):
            break
        p.event("Stop")
        outcomes.append((on_disk(p), [edit.tool for edit in edits(p)]))
        assert_tidy(p)
    undone, whole = (AFTER, ["Bash"]), (BEFORE, ["Bash", "revert"])
    assert all(outcome in (undone, whole) for outcome in outcomes)
    assert (undone in outcomes, outcomes.count(whole) > 5) == (True, True)


def test_kill_9_while_it_is_taken_back(p, fresh, monkeypatch):
    def conflicting():
        once_swapped(monkeypatch, lambda: append(p, "z"))
        reverted(p)

    for moment in count(5):
        fresh()
        if not killed_at(monkeypatch, RENAMES, moment, conflicting):
            break
        p.event("Stop")
        assert on_disk(p) == AFTER | {"z": b"new\nmeanwhile\n"}
        assert not (p.root / "back").exists()
    assert moment > 9


@pytest.mark.parametrize("crashes", [False, True])
@pytest.mark.parametrize("path", ["z", "back/again", "added"])
def test_a_write_in_its_way_turns_it_back(p, fresh, monkeypatch, path, crashes):
    with open(p.root / "added", "a") as descriptor:

        def write():
            append(p, path) if path != "added" else descriptor.write("meanwhile\n")
            descriptor.close()

        if crashes:
            assert killed_at(monkeypatch, [(journal.Journal, "_move")], 3, lambda: reverted(p))
            write()
            assert "was taken back" in p.cli("log")["notes"][0]
        else:
            once_swapped(monkeypatch, write)
            assert reverted(p).conflicts == [path]
    assert on_disk(p) == AFTER | {path: AFTER.get(path, b"") + b"meanwhile\n"}


def test_a_write_to_a_reverted_file_is_an_edit_of_its_own(p, fresh, monkeypatch):
    once_swapped(monkeypatch, lambda: append(p, "a"))
    assert reverted(p).edit == 2
    assert (contents(p, 2), on_disk(p)) == (BEFORE, BEFORE | {"a": b"old\nmeanwhile\n"})
    assert [(edit.tool, edit.files) for edit in edits(p)[2:]] == [(None, ["a"])]


def test_of_two_written_versions_of_a_file_both_are_kept(p, fresh, monkeypatch):
    with open(p.root / "a", "a") as descriptor:
        once_swapped(monkeypatch, lambda: (descriptor.write("earlier\n"), descriptor.close(), append(p, "a")))
        result = reverted(p)
    (rescued,) = p.root.glob(".git/culprit-mcp/rescued/*/a")
    assert (rescued.read_text(), on_disk(p)) == ("new\nearlier\n", AFTER | {"a": b"old\nmeanwhile\n"})
    assert (result.status, str(rescued) in result.message) == ("conflict", True)


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux tells which files are open")
def test_a_file_that_is_open_for_writing_is_not_replaced(p, fresh):
    with open(p.root / "z", "a") as descriptor:
        assert "open for writing" in reverted(p).message
        descriptor.write("later\n")
    assert on_disk(p) == AFTER | {"z": b"new\nlater\n"}


def test_a_link_that_appears_after_a_crash_is_not_followed(p, fresh, monkeypatch):
    assert killed_at(monkeypatch, [(journal.Journal, "_move")], 3, lambda: reverted(p))
    (p.root / "back").symlink_to(p.home)
    p.cli("show", 1)
    assert (os.listdir(p.home), on_disk(p)) == ([], AFTER)


def test_a_disk_that_fills_midway(p, fresh, monkeypatch):
    def fail():
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    once_swapped(monkeypatch, fail)
    with pytest.raises(UserError, match="nothing was changed; free some disk space"):
        reverted(p)
    assert on_disk(p) == AFTER
    at_call(monkeypatch, [(Store, "adopt")], 1, fail)
    assert ("The disk is full" in reverted(p).message, on_disk(p)) == (True, BEFORE)
    assert p.cli("log")["edits"][-1]["tool"] == "revert"
    assert_tidy(p)


def test_owners_and_modes_are_kept_through_renames(p):
    owner = (os.getuid(), os.getgid()) if os.geteuid() else (1234, 5678)
    begin(p, {"edited": "old\n", "private/moved": "some text\n"})
    for path, mode in {"edited": 0o604, "private/moved": 0o400, "private": 0o700}.items():
        os.chown(p.root / path, *owner)
        os.chmod(p.root / path, mode)
    p.shell(lambda: (p.write("edited", "new\n"), (p.root / "private").rename(p.root / "other")))
    reverted(p)
    found = [(p.root / path).stat() for path in ("edited", "private/moved", "private")]
    assert [stat.S_IMODE(status.st_mode) for status in found] == [0o604, 0o400, 0o700]
    assert {(status.st_uid, status.st_gid) for status in found} == {owner}


def test_the_number_of_processes_does_not_grow_with_the_files(p, monkeypatch):
    begin(p, {f"{group}/{number}": f"{group} {number}\n\n\nold\n" for group in "ab" for number in range(120)})
    started, start = [], git.Git.start
    monkeypatch.setattr(git.Git, "start", lambda *args, **options: started.append(1) or start(*args, **options))

    def processes(group, size):
        paths = [f"{group}/{number}" for number in range(size)]
        p.shell(lambda: [p.replace(("old", "new"), path) for path in paths])
        p.shell(lambda: [p.replace((group, "later"), path) for path in paths])
        started.clear()
        assert reverted(p, p.store().timeline.latest().number - 1).files == sorted(paths)
        assert p.read(paths[-1]) == f"later {size - 1}\n\n\nold\n"
        return len(started)

    assert processes("b", 120) <= processes("a", 2) + 2


@pytest.mark.parametrize(
    ("old", "new"), [("ui/button.js", "ui/Button.js"), ("UI/a.js", "ui/a.js"), ("caf\xe9.js", "cafe\u0301.js")]
)
def test_a_rename_that_only_respells(p, old, new):
    """Where the disk tells the names apart, a hard link stands in for the old one, which would still open the file."""
    begin(p, {old: "text\n"})
    p.git("add", ".")

    def rename():
        if old.startswith("UI"):
            (p.root / "UI").rename(p.root / "between")
            (p.root / "between").rename(p.root / "ui")
        else:
            (p.root / old).rename(p.root / "between")
            (p.root / "between").rename(p.root / new)
        if not (p.root / old).exists():
            p.git("add", "-A")
            (p.root / old).parent.mkdir(exist_ok=True)
            os.link(p.root / new, p.root / old)
            p.write(".git/info/exclude", f"/{old}\n")
            p.git("config", "core.ignorecase", "false")

    p.shell(rename)
    assert (sorted(edits(p)[0].files), edits(p)[0].hidden) == (sorted([old, new]), [])
    assert (reverted(p).status, on_disk(p)) == ("reverted", {old: b"text\n"})


def test_a_respelling_that_format_1_took_for_a_new_file(p):
    begin(p, {"button.js": "text\n"})
    p.shell(lambda: (p.root / "button.js").rename(p.root / "Button.js"))
    timeline = p.store().timeline
    with timeline.database:
        timeline.amend(timeline.latest()._replace(files=["Button.js"], hidden=["button.js"]))
    assert (reverted(p).status, on_disk(p)) == ("reverted", {"button.js": b"text\n"})
