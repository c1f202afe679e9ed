"""How the hook judges a shell call."""

import json
from pathlib import Path

import pytest

from shadow.adapters import parse
from shadow.shell.verdict import is_check

PAYLOADS = Path(__file__).parents[2] / "fixtures/payloads"
CHECKS = [
    "npm test",
    "cd web && CI=1 timeout 5m npx jest 2>&1",
    "(cd web; make check)",
    "./test",
    "uv run pytest -k 'a; ls'",
    "set -o pipefail; pytest | tail",
    "./report | grep -q total",
    "cat input | node tool.js",
    "git stash list\npytest \\\n  -x",
    "git stash pop && pytest",
    "pytest && echo passed",
    "pytest 2>&1 | tail -20",
    "pytest; echo $?",
]
OTHERS = [
    "grep -rn total src",
    "cd src && /bin/ls -la",
    "git diff --exit-code",
    "npm start &",
    "npm install left-pad",
    "python -m pip install -e .",
    "python - <<'EOF'\nedit()\nEOF",
    "echo 'unclosed",
    "git stash && pytest; git stash pop",
]


@pytest.mark.parametrize("command", CHECKS + OTHERS)
def test_which_commands_judge_the_code(command):
    assert is_check(command) == (command in CHECKS)


def judged(command, output, code=0):
    payload = {"session_id": "s", "cwd": "/p", "tool_name": "Bash", "tool_input": {"command": command}}
    if code:
        return parse(payload | {"hook_event_name": "PostToolUseFailure", "error": f"Exit code {code}\n{output}"}).passed
    return parse(payload | {"hook_event_name": "PostToolUse", "tool_response": {"stdout": output}}).passed


@pytest.mark.parametrize(
    ("command", "output", "code", "passed"),
    [
        ("pytest | tail -1", "==== 12 passed, 1 xfailed in 0.3s ====", 0, True),
        ("pytest | tail -1", "\x1b[31m1 failed\x1b[0m, 11 passed in 0.3s", 0, False),
        ("pytest | tail", "ValueError: logged by a test\n3 passed in 0.1s", 0, True),
        ("pytest | tail && mypy . | tail", "3 passed in 0.1s\na.py:3: error: Wrong type", 0, False),
        ("pytest | grep FAILED", "", 1, True),
        ("pytest | grep collected", "", 1, None),
        ("pytest | grep FAILED", "FAILED a.py::test_a - assert 0", 0, False),
        ("cargo test | tail", "test result: ok. 4 passed; 0 failed; 0 ignored", 0, True),
        ("cargo test | head -2", "test result: ok. 4 passed; 0 failed\nrunning 9 tests", 0, None),
        ("ctest | tail", "100% tests passed, 0 tests failed out of 4", 0, True),
        ("ctest | tail", "75% tests passed, 1 tests failed out of 4", 0, False),
        ("go test ./... | grep -v ^ok", "?   \texample.com/a\t[no test files]", 0, True),
        ("npx mocha | tail", "  3 passing (4ms)\n  1 failing\n", 0, False),
        ("python check.py 2>&1 | tail", "", 0, True),
        ("python check.py 2>&1 | tail -1", "AssertionError: wrong total", 0, False),
        ("python report.py | tail", "total: 6", 0, None),
        ('./check > /dev/null; echo "exit: $?"', "exit: 3", 0, False),
        ('./check; echo "exit: $?"', "Error: only a log line\nexit: 0", 0, True),
        ("pytest | tail -1; echo $?", "1 failed in 0.1s\n0", 0, False),
        ("./check && echo fine || echo broken", "broken", 0, False),
        ("./check > log || true", "", 0, None),
        ("pytest", "1 failed in 0.1s", 0, True),
    ],
)
def test_a_hidden_result_is_read_from_the_output(command, output, code, passed):
    assert judged(command, output, code) is passed


@pytest.mark.parametrize(
    "name",
    [
        "claude-code/PostToolUse.Bash",
        "codex/PostToolUse.Bash.failed",
        "gemini-cli/AfterTool.run_shell_command.failed",
        "opencode/tool.execute.after.bash.failed",
    ],
)
def test_each_host_gives_the_output(name):
    text = (PAYLOADS / f"{name}.json").read_text().replace('"stdout": ""', '"stdout": "boom"')
    for command in ("echo one > shell.txt", "echo two > failed.txt; echo boom >&2; exit 3"):
        text = text.replace(command, "pytest | tail")
    payload = json.loads(text.replace("boom", "1 failed in 0.1s"))
    if name.startswith("opencode"):
        payload |= {"host": "opencode", "event": "tool.execute.after", "directory": "/home/dev/project"}
    event = parse(payload)
    assert (event.check, event.passed, event.output.strip()) == ("pytest", False, "1 failed in 0.1s")
