"""Captured payloads for the five hosts that can be run offline, and documented ones for Cursor and Copilot."""

import json
import subprocess
import sys
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from shadow.adapters import HOSTS, always_uses_bash, host_of, parse, reply
from shadow.recorder import Recorder

PAYLOADS = Path(__file__).parents[2] / "fixtures/payloads"
ROOT = "/home/dev/project"
CALC = "/home/dev/project/calc.py"
PROMPT = "Add an add() function"
CURSOR = {"conversation_id": "c", "cursor_version": "3", "cwd": "", "workspace_roots": ["/other", ROOT]}
COPILOT = {"session_id": "s", "timestamp": "2026-01-01T00:00:00Z", "cwd": ROOT}


def captured(name):
    """As it reaches the hook, with a test in place of the captured shell command."""
    payload = json.loads((PAYLOADS / f"{name}.json").read_text())
    host, _, event = name.partition("/")
    if host == "pi":
        payload = {"host": host, "event": payload["event"], "cwd": ROOT, "session": "s", "entry": "1a2b"}
    elif host == "opencode":
        payload |= {"host": host, "event": ".".join(event.split(".")[:3]), "directory": ROOT}
    for arguments in (payload.get("tool_input"), payload.get("input", {}).get("args")):
        if arguments and "echo" in arguments.get("command", ""):
            arguments["command"] = "npm test"
    if host == "pi" and "command" in payload["event"].get("input", {}):
        payload["event"]["input"]["command"] = "npm test"
    return payload


CAPTURED = {
    "claude-code/SessionStart": {"kind": "start"},
    "claude-code/UserPromptSubmit": {"kind": "prompt", "prompt": PROMPT},
    "claude-code/UserPromptSubmit.task-notification": {"kind": "prompt", "prompt": None},
    "claude-code/PostToolUse.Edit": {"paths": (CALC,), "call_id": "toolu_01", "model": "claude-opus-5-6"},
    "claude-code/PostToolUse.Bash": {"command": "npm test", "passed": True},
    "claude-code/PostToolUse.Bash.background": {"kind": "after", "passed": None},
    "claude-code/PostToolUseFailure.Bash.failed": {"kind": "after", "passed": False},
    "codex/SessionStart": {"kind": "start", "model": "gpt-6.3-astra"},
    "codex/UserPromptSubmit": {"prompt": PROMPT},
    "codex/PostToolUse.apply_patch.code-mode": {"paths": ("calc.py",), "command": None},
    "codex/PostToolUse.Bash.failed": {"command": "npm test", "passed": None},
    "gemini-cli/SessionStart": {"kind": "start"},
    "gemini-cli/BeforeAgent": {"kind": "prompt", "prompt": PROMPT},
    "gemini-cli/BeforeModel": {"kind": "info", "model": "gemini-2.5-flash"},
    "gemini-cli/AfterTool.replace": {"paths": (CALC,), "call_id": None},
    "gemini-cli/AfterTool.run_shell_command": {"passed": True},
    "gemini-cli/AfterTool.run_shell_command.failed": {"passed": False},
    "pi/before_agent_start": {"kind": "prompt", "prompt": PROMPT},
    "pi/tool_result.edit": {"paths": ("calc.py",), "position": "1a2b/call_01"},
    "pi/tool_result.bash": {"passed": True},
    "pi/tool_result.bash.failed": {"passed": False},
    "opencode/chat.message": {"prompt": PROMPT, "model": "mock-1"},
    "opencode/tool.execute.before.edit": {"kind": "before", "paths": (CALC,)},
    "opencode/tool.execute.after.bash": {"passed": True},
    "opencode/tool.execute.after.bash.failed": {"passed": False},
}


@pytest.mark.parametrize("name", CAPTURED)
def test_captured_payloads(name):
    expected = CAPTURED[name] | {"host": name.partition("/")[0], "folder": ROOT}
    event = parse(captured(name))
    assert {field: getattr(event, field) for field in expected} == expected


def test_only_some_hosts_ignore_the_users_shell():
    assert [host for host in HOSTS if always_uses_bash(host)] == ["gemini-cli", "pi", "copilot"]
    assert not always_uses_bash("watch")


@pytest.mark.parametrize(
    ("payload", "host"),
    [
        ({}, "claude-code"),
        ({"turn_id": "t", "timestamp": "now"}, "copilot"),
        ({"hook_event_name": "AfterTool", "timestamp": "now"}, "gemini-cli"),
        ({"conversation_id": "c", "timestamp": "now"}, "cursor"),
        ({"host": "pi", "timestamp": "now"}, "pi"),
    ],
)
def test_a_payload_with_signs_of_several_hosts(payload, host):
    assert host_of(payload) == host


def test_a_payload_loads_only_its_own_adapter():
    script = "import sys, shadow.hook; shadow.adapters.parse({}); print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", script], cwd=Path(__file__).parents[2], text=True).split()
    adapters = {name for name in loaded if name.startswith("shadow.adapters.")}
    assert adapters == {"shadow.adapters.fields", "shadow.adapters.claude_code"}


JUNK = st.recursive(
    st.none() | st.integers() | st.sampled_from(["", "\0", "\ud800", "'"]) | st.text(max_size=5),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(st.sampled_from(["command", "type", "args"]), inner),
    max_leaves=4,
)


@given(st.sampled_from(list(CAPTURED)), st.integers(0, 50), JUNK)
def test_any_field_may_hold_anything(name, index, junk):
    payload = captured(name)
    payload[list(payload)[index % len(payload)]] = junk
    event = parse(payload)
    assert event is None or b"\0" not in "".join([event.session, event.folder, event.tool or "", *event.paths]).encode()


@pytest.mark.parametrize("tool", ["Read", "read_file", "Task", "mcp__culprit__bisect", "mcp_culprit_list_edits"])
def test_tools_that_write_nothing_start_no_git(p, project, tool):
    (p.base / "bin/git").unlink()
    (p.base / "bin/git").write_text(f"#!/bin/sh\necho >> '{p.counter}'\nexit 1\n")
    (p.base / "bin/git").chmod(0o755)
    p.hook("PostToolUse", tool_name=tool)
    assert p.runs() == 0
    p.hook("PostToolUse", tool_name="mcp__other__rewrite")
    assert p.runs() == 1


def test_claude_code_names_the_folder_that_a_command_started_in():
    payload = captured("claude-code/PostToolUse.Bash") | {"cwd": f"{ROOT}/my web"}
    assert parse(payload | {"tool_input": {"command": "cd 'my web' && npm test"}}).folder == ROOT
    assert parse(payload).folder == f"{ROOT}/my web"


def test_gemini_is_not_misled_by_a_commands_own_output_or_a_background_launch():
    def passed(result):
        return parse(
            captured("gemini-cli/AfterTool.run_shell_command") | {"tool_response": {"llmContent": result}}
        ).passed

    assert passed("Output: child:\nExit Code: 3\nas expected\nProcess Group PGID: 9") is True
    assert passed("Command moved to background (PID: 9).") is None


def test_codex_exit_codes_come_from_its_transcript(tmp_path):
    def record(call, code):
        item = {"type": "CommandExecution", "id": call, "cwd": f"file://{ROOT}/my%20web", "exit_code": code}
        return json.dumps({"payload": {"type": "item_completed", "item": item}}) + "\n"

    transcript = tmp_path / "rollout-1.jsonl"
    transcript.write_text(record("call_03", 3) + record("call_031", 0))
    event = parse(captured("codex/PostToolUse.Bash.failed") | {"transcript_path": str(transcript)})
    assert (event.passed, event.folder) == (False, f"{ROOT}/my web")


def test_a_command_run_outside_the_project_is_no_check_of_it():
    payload = captured("opencode/tool.execute.after.bash.failed")
    for workdir, expected in (("web", (f"{ROOT}/web", False)), ("/elsewhere", (ROOT, None))):
        payload["input"]["args"]["workdir"] = workdir
        assert (parse(payload).folder, parse(payload).passed) == expected


def test_an_opencode_subagent_works_in_its_parents_turn():
    assert parse(captured("opencode/chat.message") | {"parent": "main"}) is None
    assert parse(captured("opencode/tool.execute.after.bash") | {"parent": "main"}).session == "main"


def test_cursor():
    write = {"hook_event_name": "postToolUse", "tool_name": "Write", "tool_input": {"file_path": CALC}}
    event = parse(CURSOR | write | {"tool_use_id": "a\nb"})
    assert (event.host, event.folder, event.paths, event.call_id) == ("cursor", ROOT, (CALC,), "a b")
    shell = CURSOR | write | {"tool_name": "Shell", "tool_input": {"command": "npm test"}}
    assert parse(shell | {"tool_output": '{"exitCode": 1}'}).passed is False
    assert parse(shell | {"tool_output": '{"shellId": 4}'}).passed is None
    assert parse(shell | {"hook_event_name": "postToolUseFailure", "failure_type": "permission_denied"}).passed is None
    assert json.loads(reply(shell, "cursor", "note")) == {"additional_context": "note"}


def test_copilot_and_vs_code():
    shell = COPILOT | {"hook_event_name": "PostToolUse", "tool_name": "Bash", "tool_input": {"command": "npm test"}}
    assert parse(shell | {"tool_result": {"text_result_for_llm": "no\n<exited with exit code 1>"}}).passed is False
    assert parse(shell | {"tool_result": {"text_result_for_llm": "<command started in background>"}}).passed is None
    assert json.loads(reply(shell, "copilot", "note"))["additionalContext"] == "note"
    create = {"hookEventName": "PostToolUse", "tool_name": "create_file", "tool_input": {"filePath": CALC}}
    event = parse({"sessionId": "s", "cwd": ROOT} | create)
    assert (event.host, event.session, event.paths) == ("copilot", "s", (CALC,))


def test_events_that_arrive_through_two_settings_files_count_once(p):
    p.start()

    def twice(name, **fields):
        for _ in range(2):
            Recorder(p.store()).handle(parse(COPILOT | {"cwd": str(p.root), "hook_event_name": name} | fields))

    call = {"tool_name": "Write", "tool_input": {"path": "new.txt"}}
    twice("UserPromptSubmit", prompt="Go")
    twice("PreToolUse", **call)
    p.write("new.txt", "x")
    twice("PostToolUse", **call)
    assert [(edit.by, edit.turn, edit.files) for edit in p.store().timeline.edits()] == [("agent", 1, ["new.txt"])]


def test_a_call_that_deletes_its_own_folder_is_recorded(p):
    p.start()
    (p.root / "app/calc.py").unlink()
    (p.root / "app").rmdir()
    p.hook("PostToolUse", cwd=str(p.root / "app"), tool_name="Bash", tool_input={"command": "rm -r ../app"})
    assert [edit.files for edit in p.store().timeline.edits()] == [["app/calc.py"]]
