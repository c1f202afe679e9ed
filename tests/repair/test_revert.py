import os
import shutil
import stat
import tempfile

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from culprit_mcp.operations.revert import revert
from culprit_mcp.operations.workspace import Control, open_workspace
from tests.support.project import BUG, CALC, SOURCE, Project, harmless, undone
from tests.support.snapshots import edits


def reverted(p, edit, **options):
    with open_workspace(str(p.root)) as workspace:
        return revert(workspace, edit, Control(), **options)


def state(p):
    """Every file's kind and content."""
    paths = [path for path in p.root.rglob("*") if ".git" not in path.parts and (path.is_symlink() or path.is_file())]
    return {
        str(path.relative_to(p.root)): os.readlink(path)
        if path.is_symlink()
        else (os.access(path, os.X_OK), path.read_bytes())
        for path in paths
    }


def put(p, path, kind):
    file = p.root / path
    for place in (file, *file.parents):
        if p.root in place.parents and (place.is_symlink() or place.is_file()):
            place.unlink()
    shutil.rmtree(file, ignore_errors=True)
    if kind == "link":
        file.parent.mkdir(parents=True, exist_ok=True)
        file.symlink_to(p.home)
    elif kind:
        p.write(path, {"text": b"a\r\nb\nc", "binary": bytes(range(256)), "empty": b"", "script": b"exit\n"}[kind])
        file.chmod(0o755 if kind == "script" else 0o644)


CHANGES = st.lists(
    st.tuples(
        st.sampled_from(["a", "b", "a/x", "a/y/z", "[b]"]),
        st.sampled_from(["text", "binary", "empty", "script", "link", None]),
    ),
    min_size=1,
    max_size=3,
)


@settings(max_examples=40)
@given(st.lists(CHANGES, min_size=2, max_size=4), st.data())
def test_a_revert_is_all_or_nothing_and_can_be_reverted(history, data):
    with tempfile.TemporaryDirectory() as base:
        p = Project(base)
        p.git("init", "-q")
        p.write("kept", "x")
        p.event("SessionStart")
        states = [state(p)]
        for changes in [[("first", "text")], *history]:
            p.shell(lambda changes=changes: [put(p, *change) for change in changes])
            states += [state(p)] * (state(p) != states[-1])
        number = data.draw(st.integers(1, len(states) - 1))
        before, after, today = states[number - 1], states[number], states[-1]
        changed = {path for path in {*before, *after} if before.get(path) != after.get(path)}
        result = reverted(p, number)
        if number == len(states) - 1:
            assert state(p) == before
        if result.status == "reverted":
            assert {path for path in {*today, *state(p)} if today.get(path) != state(p).get(path)} == set(result.files)
            assert all(state(p).get(path) == before.get(path) for path in changed if today.get(path) == after.get(path))
            assert reverted(p, result.edit).status == "reverted"
        assert state(p) == today
        assert not os.listdir(p.home)


@settings(max_examples=10)
@given(st.lists(st.integers(0, 44), min_size=2, max_size=6, unique=True), st.data())
def test_other_edits_to_the_same_file_are_kept(lines, data):
    with tempfile.TemporaryDirectory() as base:
        p = Project(base)
        p.start()
        for line in lines:
            p.edit(harmless(line))
        index, today = data.draw(st.integers(0, len(lines) - 1)), p.read(CALC)
        reverted(p, index + 1)
        assert p.read(CALC) == today.replace(*undone(harmless(lines[index])))


def test_renames_are_followed_both_ways(p):
    p.start()
    p.edit(BUG)
    p.shell(lambda: (p.root / CALC).rename(p.root / "moved.py"))
    p.edit(harmless(9), path="moved.py")
    assert reverted(p, 1).files == ["moved.py"]
    assert reverted(p, 2).files == [CALC, "moved.py"]
    assert (p.read(CALC), (p.root / "moved.py").exists()) == (SOURCE.replace(*harmless(9)), False)


def test_a_conflict_is_shown_and_a_dry_run_writes_nothing(p):
    p.start()
    p.shell(lambda: (p.replace(BUG), p.write("another.py", "x = 1\n")))
    before = p.files()
    assert "+    return sum(xs)" in p.cli("revert", 1, "--dry-run")["diff"]
    assert (p.files(), len(edits(p))) == (before, 1)
    p.edit(("return len(xs)", "return any(xs)"))
    before = p.files()
    done = p.run("culprit-mcp", "revert", "1")
    assert (done.returncode, p.files()) == (1, before)
    assert "<<<<<<< today" in done.stdout


def test_permissions_that_git_does_not_know_are_kept(p):
    p.start()
    (p.root / CALC).chmod(0o640)
    p.edit(BUG)
    reverted(p, 1)
    assert stat.S_IMODE((p.root / CALC).stat().st_mode) == 0o640


@pytest.mark.parametrize("obstacle", ["ignored file", "ignored link"])
def test_what_snapshots_cannot_see_is_never_overwritten(p, obstacle):
    p.start({"conf/a": "old"})
    p.shell(lambda: p.git("rm", "-rq", "conf"))
    p.write(".git/info/exclude", "conf\n")
    p.write("conf/a", "mine") if obstacle == "ignored file" else (p.root / "conf").symlink_to(p.home)
    before = p.files()
    assert reverted(p, 1).status == "conflict"
    assert (p.files(), os.listdir(p.home)) == (before, [])


def test_a_file_that_was_only_hidden_is_spared(p):
    p.start({".gitignore": "diary.txt\n", "diary.txt": "mine\n"})
    p.add(".gitignore", "")
    assert reverted(p, 1).kept == ["diary.txt"]
    assert (p.read(".gitignore"), p.read("diary.txt")) == ("diary.txt\n", "mine\n")


def test_a_write_that_fails_midway_is_rolled_back(p):
    p.start({"z-big": "x" * 300_000})
    p.shell(lambda: (p.replace(BUG), (p.root / "z-big").unlink(), p.write("new", "x")))
    before = p.files()
    done = p.run("sh", "-c", "ulimit -f 400; exec culprit-mcp revert 1")
    assert (done.returncode, p.files()) == (2, before)
    assert "nothing was changed" in done.stderr


def test_a_finer_merge_is_named_and_can_be_taken_back(p):
    p.start()
    p.edit(BUG)
    p.edit(("total(xs):\n    return len(xs)", "total(items):\n    return len(items)"))
    today = p.read(CALC)
    result = p.cli("revert", 1)
    assert (result["merged_finely"], "finer merge" in result["message"]) == ([CALC], True)
    assert p.read(CALC) == today.replace("len(items)", "sum(items)")
    assert (p.cli("revert", result["edit"])["merged_finely"], p.read(CALC)) == ([], today)


def test_the_responsible_hunks_are_offered_when_the_whole_edit_conflicts(p):
    p.start()
    p.play(
        {
            2: lambda: p.edit(BUG, ("size = 20\n", "size = 21\n")),
            3: ("size = 21\n    return size\n\n\ndef step21", "size = 22\n    return size\n\n\ndef step21"),
        },
        until=4,
    )
    assert p.cli("revert", 2, exits=1)["hunks_would_revert"] is False
    assert p.blames(2)["only_hunks_undo"]
    result = p.cli("revert", 2, exits=1)
    assert (result["hunks_would_revert"], "--hunks" in result["message"]) == (True, True)
    assert p.cli("revert", 2, "--hunks")["passes"]
