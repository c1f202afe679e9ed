import base64
import os
import shutil
from itertools import count

from culprit_mcp.operations.forget import forget
from culprit_mcp.operations.workspace import open_workspace
from shadow import git
from tests.support.interrupting import killed_at
from tests.support.project import ASSERTS, BUG, CALC, CHECK, harmless
from tests.support.snapshots import contents, edits

PADDING = "".join(f"setting {number} of the service\n" for number in range(9))
SECRET = f"{PADDING}token = canary1234\n"


def is_stored(p, text="canary"):
    store = p.store()
    files = (path for path in (p.root / ".git/culprit-mcp").rglob("*") if path.is_file())
    data = b"".join(file.read_bytes() for file in files) + store.git("cat-file", "--batch-all-objects", "--batch")
    return text.encode() in data or base64.b64encode(SECRET.encode()) in data


def test_a_file_goes_from_every_place_and_all_else_still_works(p):
    p.start({"check.py": "open('conf/live.cfg')\n" + ASSERTS, "conf/other": "x"})
    p.shell(lambda: p.write("notes", SECRET), "echo 'token = canary1234' >> notes")
    p.shell(lambda: ((p.root / "notes").rename(p.root / "conf/live.cfg"), p.replace(harmless(2))))
    p.cli("gc")  # These versions are packed, and the later ones loose.
    p.new_session("s2")
    p.edit(BUG)
    p.prompt("Use canary5678 as the token")
    p.edit(("canary1234", "canary5678"), path="conf/live.cfg")
    p.add("notes", "another file of that name\n")
    p.agent_runs("cat conf/live.cfg && test -f missing")
    quick = ("--deterministic", "--no-reuse")
    kept = p.blames(3, CHECK, *quick)["search"]
    printing = p.blames(3, f"cat conf/live.cfg; {CHECK}", *quick)["search"]
    blaming = p.blames(4, "grep -q y1 conf/live.cfg", *quick)["search"]
    p.write(".git/culprit-mcp/damaged/1/timeline.db", SECRET)
    files = p.files()

    result = p.cli("forget", "conf/live.cfg")
    assert (result["files"], set(result["dropped_searches"])) == (["conf/live.cfg", "notes"], {printing, blaming})
    assert (is_stored(p), p.files(), p.store().is_intact()) == (False, files, True)
    assert [edit["files"] for edit in p.cli("log")["edits"]] == [[], [CALC], [CALC], [], ["notes"]]
    assert p.cli("revert", 1, exits=1)["status"] == "nothing_to_revert"
    assert p.cli("show", 5)["diff"].endswith("+another file of that name\n")
    p.write("conf/live.cfg", SECRET)
    p.blames(3, CHECK, "--pin", "conf/live.cfg", *quick)
    assert p.cli("revert", 3, "--hunks")["passes"]
    assert p.cli("verify-fix", kept)["status"] == "verified_fix"
    assert (is_stored(p), len(edits(p)), p.store().left_out()) == (False, 6, {"conf/live.cfg": "forgotten"})
    os.unlink(p.store().timeline_path)  # The rewritten snapshots are enough to rebuild it.
    assert len(p.cli("log")["edits"]) == 6
    assert "+    return len(xs)" in p.cli("show", 3)["diff"]


def test_a_folder_goes_and_a_copy_is_pointed_out(p):
    p.start({"private/deep/a": SECRET, "private/b": "canary", "private2": "stays", "copy": SECRET})
    assert p.cli("forget", ".", cwd=p.root / "private")["copies"] == ["copy"]
    p.cli("forget", "copy")
    p.add("private/c", "canary")
    assert (is_stored(p), "private2" in contents(p), edits(p)) == (False, True, [])


def test_a_file_that_was_recorded_only_before_it_got_a_secrets_name(p):
    p.start()
    p.add("draft", SECRET)
    p.shell(lambda: (p.root / "draft").rename(p.root / ".env"))
    assert (p.cli("forget", ".env")["files"], is_stored(p)) == (["draft"], False)


def test_what_cannot_be_forgotten_is_refused(p):
    p.start()
    assert "check its spelling" in p.refused("forget", "no-such-file")
    assert "within the project" in p.refused("forget", "..")
    with p.store().objects_in_use():
        assert "A search is using" in p.refused("forget", CALC)
    assert CALC in contents(p)


def test_kill_9_along_the_way(p, monkeypatch):
    p.start({"token": SECRET})
    p.shell(lambda: (p.replace(BUG), p.replace(("1234", "5678"), "token")))
    shutil.copytree(p.root, p.base / "original")

    def forgetting():
        with open_workspace(str(p.root)) as workspace:
            forget(workspace, "token")

    has_begun = []
    for moment in count(10, 2):
        shutil.rmtree(p.root)
        shutil.copytree(p.base / "original", p.root)
        if not killed_at(monkeypatch, [(git.Git, "start"), (os, "unlink")], moment, forgetting):
            break
        has_begun.append(os.path.exists(p.store().forgetting_path))
        p.replace(harmless(1))
        p.event("Stop")
        with open_workspace(str(p.root)):
            assert (is_stored(p), p.store().is_intact()) == (not has_begun[-1], True)
        assert [(edit.number, CALC in edit.files) for edit in edits(p)] == [(1, True), (2, True)]
    assert sum(has_begun) > 3
