"""A snapshot is what was on disk, and the user's git is untouched, however the repository is set up."""

import os

import pytest

from shadow.gaps import read_gaps
from tests.support.project import BUG, CALC
from tests.support.snapshots import contents, edits, on_disk


def conflicted(p, operation):
    p.git("checkout", "-qb", "other")
    p.write("both.txt", "theirs\n")
    p.commit("Theirs")
    p.git("checkout", "-q", "main")
    p.write("both.txt", "ours\n")
    p.commit("Ours")
    assert p.run("git", "-c", "user.name=a", "-c", "user.email=a@b", operation, "other").returncode


def with_filters(p):
    p.write(".gitattributes", "*.txt text eol=crlf ident filter=drop export-ignore\n")
    p.write("mixed.txt", b"$Id: x $\r\none\ntwo\r\n")
    for name, value in {"filter.drop.clean": "false", "filter.drop.required": "true", "core.autocrlf": "true"}.items():
        p.git("config", name, value)


def with_hooks(p):
    for name in ("reference-transaction", "post-index-change", "post-checkout", "fsmonitor"):
        p.write(f".git/hooks/{name}", f"#!/bin/sh\ntouch '{p.root}/.git/fired'\nexit 1\n")
        (p.root / ".git/hooks" / name).chmod(0o755)
    p.git("config", "core.fsmonitor", ".git/hooks/fsmonitor")


def with_odd_names(p):
    for name in ("line\nbreak", "[id].tsx", "i.tsx", "git~1/f", "-rf", "a b\\c", ":(top)x", "é"):
        p.write(name, name)


def tracked_but_ignored(p):
    p.write("kept.log", "tracked")
    p.git("add", "kept.log")
    p.write(".gitignore", "*.log\n")


def with_submodule(p):
    library = p.base / "library"
    library.mkdir()
    p.git("init", "-q", cwd=library)
    (library / "lib.py").write_text("x = 1\n")
    p.git("add", ".", cwd=library)
    p.git("commit", "-qm", "Library", cwd=library)
    p.git("-c", "protocol.file.allow=always", "submodule", "add", "-q", library, "lib")
    p.write("lib/lib.py", "x = 2\n")


SET_UPS = {
    "detached": lambda p: p.git("checkout", "-q", "--detach"),
    "mid-merge": lambda p: conflicted(p, "merge"),
    "mid-rebase": lambda p: conflicted(p, "rebase"),
    "split index": lambda p: p.git("update-index", "--split-index"),
    "assume unchanged": lambda p: p.git("update-index", "--assume-unchanged", CALC),
    "skip worktree": lambda p: p.git("update-index", "--skip-worktree", CALC),
    "nested": lambda p: (
        p.git("init", "-q", "vendor"),
        p.write("vendor/a", "a"),
        p.git("init", "-q", "vendor/b"),
        p.write("vendor/b/c", "c"),
    ),
    "submodule": with_submodule,
    "filters": with_filters,
    "hooks": with_hooks,
    "odd names": with_odd_names,
    "tracked but ignored": tracked_but_ignored,
}


@pytest.mark.parametrize("name", SET_UPS)
def test_snapshots_match_the_disk_and_leave_git_alone(p, name):
    p.create()
    SET_UPS[name](p)
    before = p.files(".git")
    p.event("SessionStart")
    assert contents(p) == on_disk(p)
    p.edit(BUG)
    assert contents(p) == on_disk(p)
    assert [edit.files for edit in edits(p)] == [[CALC]]
    assert edits(p)[0].during == (name[4:] if name.startswith("mid-") else None)
    assert p.files(".git") == before


def test_no_commits_yet(p):
    p.git("init", "-q")
    p.event("SessionStart")
    p.add("first.py", "x = 1\n")
    assert (contents(p, 0), contents(p, 1)) == ({}, {"first.py": b"x = 1\n"})


def test_sha256(p):
    good = p.create(init=["--object-format=sha256"])
    p.event("SessionStart")
    p.play({2: BUG}, until=3)
    assert len(p.blames(2)["culprit"]["commit"]) == 64
    bad = p.commit("Break")
    assert p.blames(None, "git log -1 >/dev/null && python check.py", "--good", good)["culprit"]["commit"] == bad


@pytest.mark.skipif(os.uname().sysname == "Darwin", reason="APFS refuses such names")
def test_a_name_that_is_not_utf8(p):
    p.start()
    name = os.fsdecode(b"caf\xe9.txt")
    p.shell(lambda: p.write(name, "x"))
    assert p.cli("log")["edits"][0]["files"] == ["caf?.txt"]
    p.cli("revert", 1)
    assert not (p.root / name).exists()


def test_edits_inside_a_nested_repository_join_the_outer_timeline(p):
    p.create()
    with_submodule(p)
    p.event("SessionStart")
    p.write("lib/lib.py", "x = 3\n")
    p.event("PostToolUse", tool_name="Bash", tool_input={"command": "./x"}, cwd=str(p.root / "lib"))
    assert [edit.files for edit in edits(p)] == [["lib/lib.py"]]


def test_a_submodule_that_is_not_checked_out_is_noted(p):
    p.create()
    with_submodule(p)
    p.commit("Add the library")
    p.git("submodule", "deinit", "-f", "lib")
    p.event("SessionStart")
    assert p.store().left_out() == {"lib": "submodule not checked out"}


def test_each_linked_worktree_has_its_own_timeline(p):
    p.start()
    p.git("worktree", "add", "-q", "inner")
    inner = p.root / "inner"
    p.hook("SessionStart", cwd=str(inner))
    (inner / "only-here").write_text("x")
    p.hook("Stop", cwd=str(inner))
    p.event("Stop")
    p.git("gc", "-q", "--prune=now")
    assert p.cli("show", 1, cwd=inner)["files"] == ["only-here"]
    assert edits(p) == []


def test_a_sparse_cone_change_is_no_deletion(p):
    p.start({"docs/a.md": "a"})
    p.shell(lambda: p.git("sparse-checkout", "set", "app"))
    p.shell(lambda: p.git("sparse-checkout", "disable"))
    assert [(edit.files, edit.hidden, edit.revealed) for edit in edits(p)] == [
        ([], ["docs/a.md"], []),
        ([], [], ["docs/a.md"]),
    ]


def test_inherited_git_variables_are_ignored(p):
    good = p.create()
    other = p.base / "other"
    p.git("init", "-q", other)
    p.replace(BUG)
    bad = p.commit("Break")
    before = p.files(".git")
    p.env |= {"GIT_DIR": f"{other}/.git", "GIT_INDEX_FILE": f"{p.root}/.git/index", "GIT_OBJECT_DIRECTORY": "/nowhere"}
    p.hook("SessionStart")
    assert contents(p) == on_disk(p)
    assert p.blames(None, "git add -A; python check.py", "--good", good)["culprit"]["commit"] == bad
    assert p.files(".git") == before
    assert not (other / ".git/culprit-mcp").exists()


def test_no_log_clone_or_push_shows_a_snapshot(p):
    p.start()
    p.add("draft.txt", "a private draft")
    blob = p.git("hash-object", "draft.txt")
    p.git("clone", "-q", "--mirror", ".", p.base / "mirror")
    assert len(p.git("log", "--all", "--oneline").splitlines()) == 1
    assert p.run("git", "cat-file", "-e", blob).returncode
    assert p.run("git", "cat-file", "-e", blob, cwd=p.base / "mirror").returncode


def test_a_change_that_keeps_size_and_time(p):
    p.start()
    for number, change in enumerate([BUG, BUG[::-1], BUG], 1):
        status = (p.root / CALC).stat()
        p.replace(change)
        os.utime(p.root / CALC, ns=(status.st_atime_ns, status.st_mtime_ns))
        p.event("Stop")
        assert contents(p, number) == on_disk(p)


def test_files_and_folders_may_swap(p):
    p.start({"thing": "a file", "real/f": "f"})
    p.shell(lambda: ((p.root / "thing").unlink(), p.write("thing/inner", "x")))
    assert contents(p) == on_disk(p)
    p.shell(lambda: ((p.root / "app").rename(p.root / "moved"), (p.root / "app").symlink_to("moved")))
    assert contents(p)["app"] == b"moved"
    assert edits(p)[1].files == ["app", CALC, "moved/calc.py"]


def test_a_project_that_was_moved_goes_on(p):
    p.start()
    p.root = p.root.rename(p.base / "elsewhere")
    p.edit(BUG)
    assert [edit.files for edit in edits(p)] == [[CALC]]
    assert not read_gaps(p.store().folder)
