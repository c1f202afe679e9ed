from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.support.project import BUG, CALC, harmless
from tests.support.snapshots import contents, edits, on_disk


def summary(p):
    return [(edit.by, edit.session, edit.tool, edit.files) for edit in edits(p)]


def write_call(p, name, session="s1"):
    return {
        "tool_name": "Write",
        "tool_input": {"file_path": str(p.root / name)},
        "tool_use_id": name,
        "session_id": session,
    }


def test_an_edit_keeps_who_when_and_why(p):
    p.start()
    p.play({}, until=5)
    edit = p.cli("log")["edits"][-1]
    wanted = {"edit": 5, "by": "agent", "session": "s1", "turn": 2, "tool": "Edit", "calls": ["t5"], "model": "model-1"}
    assert edit == edit | wanted | {"prompt": "Request number 2", "transcript": str(p.base / "t.jsonl"), "edits_ago": 0}


def test_unchanged_trees_are_skipped(p):
    p.start()
    p.shell(lambda: (p.root / CALC).touch())
    assert edits(p) == []


def test_a_change_while_the_user_was_being_asked_is_an_outside_edit(p):
    p.start()
    p.call("Edit", {"file_path": str(p.root / CALC)}, lambda: (p.write("by-hand", "x"), p.replace(BUG)))
    assert summary(p) == [("outside", "s1", None, ["by-hand"]), ("agent", "s1", "Edit", [CALC])]


def test_a_refused_call_claims_nothing(p):
    p.start()
    p.event("PreToolUse", tool_name="Bash", tool_input={"command": "./x"}, tool_use_id="refused")
    p.write("by-hand", "x")
    p.edit(BUG)
    assert [edit.by for edit in edits(p)] == ["outside", "agent"]


def test_two_agents_in_one_tree(p):
    p.start()
    first, second = write_call(p, "a", "one"), write_call(p, "b", "two")
    p.event("PreToolUse", **first)
    p.write("a", "a")
    p.event("PreToolUse", **second)
    p.write("b", "b")
    p.event("PostToolUse", **second)
    p.event("PostToolUse", **first)
    assert summary(p) == [("agent", "one", "Write", ["a"]), ("agent", "two", "Write", ["b"])]


def test_parallel_hooks_lose_nothing(p):
    p.start()

    def write(number):
        p.hook("PreToolUse", **write_call(p, f"file{number}"))
        p.write(f"file{number}", "x")
        p.hook("PostToolUse", **write_call(p, f"file{number}"))

    with ThreadPoolExecutor(8) as pool:
        list(pool.map(write, range(8)))
    assert contents(p) == on_disk(p)
    assert {(edit.calls, edit.by) for edit in edits(p)} == {((f"file{number}",), "agent") for number in range(8)}
    assert [edit.number for edit in edits(p)] == list(range(1, len(edits(p)) + 1))


def test_any_session_id_will_do(p):
    p.session = "../a b\n*.lock"
    p.start()
    p.edit(BUG)
    assert edits(p)[0].session == p.session


def test_record_by_hand(p):
    p.create()
    assert p.cli("record")["status"] == "baseline"
    p.replace(harmless(1))
    assert p.cli("record")["edit"] == 1
    assert p.cli("record")["status"] == "unchanged"
    p.replace(BUG)
    p.cli("record", "--session", "mine", "--prompt", "Count them", "--tool", "sed", "--model", "m")
    assert summary(p) == [("outside", "manual", None, [CALC]), ("agent", "mine", "sed", [CALC])]
    assert p.blames(2)["culprit"]["prompt"] == "Count them"


@pytest.mark.parametrize("wired", [True, False])
@pytest.mark.parametrize("tool", ["Write", "Bash"])
def test_an_edit_to_a_second_repository_is_recorded_there_if_it_is_wired(p, tool, wired):
    p.start()
    second = p.base / "second one"
    p.git("clone", "-q", ".", second)
    if wired:
        p.cli("install", "claude-code", cwd=second)
    p.prompt("Change the library")
    file = second / "new.txt"
    call = {"tool_name": tool, "tool_input": {"file_path": str(file), "command": f"touch '{file}'"}}
    p.hook("PreToolUse", **call)
    file.touch()
    p.hook("PostToolUse", **call)

    assert ((second / ".git/culprit-mcp").exists(), p.cli("log")["edits"]) == (wired, [])
    recorded = [(edit["files"], edit["tool"], edit["prompt"]) for edit in p.cli("log", cwd=second)["edits"]]
    assert recorded == ([(["new.txt"], tool, "Change the library")] if wired else [])
