"""Edits that are recorded without a scan, or without git's index, give the trees that git itself would."""

import os
import random
import shutil

import pytest

from shadow.recorder import Recorder

PATHS = ["a", "a.b", "a-", "d/a", "d.txt", "d/e/é f", "d/e.x", "out/x.log", "node_modules/m.js", ".env", "a/b", "d"]


@pytest.fixture(autouse=True)
def as_in_a_large_project(monkeypatch):
    monkeypatch.setattr("shadow.store.QUICKLY_SCANNED", 0)


def tree_by_git(p):
    p.env["GIT_INDEX_FILE"] = str(p.base / "index")
    (p.base / "index").unlink(missing_ok=True)
    files = p.git("ls-files", "-z", "--others", "--exclude-standard", "-x", "node_modules", "-x", ".env")
    assert p.run("git", "update-index", "--add", "-z", "--stdin", stdin=files).returncode == 0
    tree = p.git("write-tree")
    del p.env["GIT_INDEX_FILE"]
    return tree


def change(p, path, dice):
    file = p.root / path
    for parent in reversed(file.relative_to(p.root).parents[:-1]):
        if (p.root / parent).is_file():
            (p.root / parent).unlink()
    if file.is_dir():
        shutil.rmtree(file)
    if file.exists() and dice.random() < 0.3:
        file.unlink() if dice.random() < 0.5 else file.chmod(file.stat().st_mode ^ 0o100)
    else:
        p.write(path, dice.choice(["one\n", "two\n", ""]))


@pytest.mark.parametrize(("seed", "object_format"), [(1, "sha1"), (2, "sha1"), (3, "sha256")])
def test_any_mix_of_edits_ends_in_gits_own_tree(p, seed, object_format):
    dice = random.Random(seed)
    p.create(init=[f"--object-format={object_format}"])
    p.event("SessionStart")
    for _ in range(60):
        path, turn = dice.choice(PATHS), dice.random()
        if turn < 0.6:
            p.call("Write", {"file_path": str(p.root / path)}, lambda path=path: change(p, path, dice))
        elif turn < 0.7:
            p.add(".gitignore", dice.choice(["", "*.log\n", "d/\n"]))
        elif turn < 0.85:
            p.shell(lambda path=path: change(p, path, dice))
        else:
            change(p, path, dice)
            Recorder(p.store()).snapshot()
        assert p.store().timeline.latest().tree == tree_by_git(p)
    assert p.store().is_intact()


def test_after_a_named_edit_nothing_else_is_looked_at(p):
    p.start()
    index = f"{p.store().git.git_dir}/index"
    p.call("Write", {"file_path": str(p.root / "new/file")}, lambda: [p.write("new/file", "1"), p.write("mine", "")])
    assert [(edit.by, edit.files) for edit in p.store().timeline.edits()] == [("agent", ["new/file"])]
    p.write(".git/info/exclude", "new/\n")
    p.shell(lambda: None)
    (last,) = p.store().timeline.edits(after=1)
    assert (last.by, last.files, last.hidden) == ("outside", ["mine"], ["new/file"])
    before = os.stat(index).st_ctime_ns
    p.add("mine", "2")
    assert os.stat(index).st_ctime_ns == before


def test_a_call_during_which_git_moved_is_scanned(p):
    p.start()
    p.git("checkout", "-qb", "side")
    p.write("theirs", "")
    p.commit("Theirs")
    p.git("checkout", "-q", "main")
    p.call("Write", {"file_path": str(p.root / "own")}, lambda: [p.write("own", ""), p.git("checkout", "-q", "side")])
    edits = p.store().timeline.edits()
    assert [(edit.files, edit.by_git) for edit in edits] == [(["theirs"], True), (["own"], False)]
