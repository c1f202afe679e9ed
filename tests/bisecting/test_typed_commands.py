"""Commands as agents type them."""

import shutil

import pytest

from tests.support.project import ASSERTS, BUG, CHECK, PYTHON

QUICK = "--deterministic"
UNIT_TEST = (
    "import unittest\nfrom app.calc import total\n\n\n"
    "class Sums(unittest.TestCase):\n    def test_total(self):\n        self.assertEqual(total([1, 2, 3]), 6)\n"
)
UNITTEST = f"{PYTHON} -S -m unittest test_calc"


def broken_at_two(p, files=None):
    p.start({"test_calc.py": UNIT_TEST} | (files or {}))
    p.play({2: BUG}, until=4)


@pytest.mark.parametrize("ending", ["2>&1 | tail -5", "> {log} 2>&1; tail {log}", "2>&1 | grep FAILED || true"])
def test_a_hidden_result_is_seen_through(p, ending):
    broken_at_two(p)
    typed = f"{UNITTEST} {ending.format(log=p.base / 'log')}"
    result = p.blames(2, typed, QUICK)
    assert (result["check"], result["ran"], (p.base / "log").exists()) == (typed, UNITTEST, False)
    assert f"Run as      {UNITTEST}\n" in result["card"]


@pytest.mark.parametrize("grep", ["grep -q 6", "grep 6"])
def test_a_pipe_that_is_the_test(p, grep):
    broken_at_two(p, {"report.py": "from app.calc import total\nprint(total([1, 2, 3]))\n"})
    assert p.blames(2, f"{PYTHON} -S report.py | {grep}", QUICK)["ran"] is None


def test_the_first_of_two_checks_is_the_one_that_fails(p):
    broken_at_two(p, {"fine.py": ""})
    p.blames(2, f"{CHECK} 2>&1 | tail -3; {PYTHON} -S fine.py | tail -3", QUICK)


def test_a_pipe_inside_a_loop(p):
    broken_at_two(p)
    p.blames(2, f"for i in 1 2; do {UNITTEST} 2>&1 | tail -1; done", QUICK)


def test_a_piped_check_earns_the_nudge_and_is_the_default(p):
    p.start({"test_calc.py": UNIT_TEST})
    assert p.agent_runs(f"{UNITTEST} 2>&1 | tail -3") == ""
    p.play({2: BUG}, until=4)
    assert "last passed before edit 1, 4 edits ago" in p.agent_runs(f"{UNITTEST} 2>&1 | tail -20")
    assert p.cli("bisect", QUICK)["culprit"]["edit"] == 2


def test_a_script_that_swallows_the_failure_is_named_as_the_cause(p):
    broken_at_two(p, {"run.sh": f"{UNITTEST} || true\n"})
    result = p.cli("bisect", "sh run.sh", QUICK, exits=1)
    assert "reports a failure, yet it exits with 0" in result["cause"]
    assert result["card"].index("FAILED (failures=1)") < result["card"].index("  Check ")


@pytest.mark.parametrize("arguments", ["--no-such-option", "-k nothing_is_called_so", "missing_test.py"])
def test_a_command_that_tests_nothing_is_an_error_after_one_run(p, arguments):
    broken_at_two(p)
    command = f"PYTEST_DISABLE_PLUGIN_AUTOLOAD=1 {PYTHON} -m pytest {arguments} | tail"
    result = p.cli("bisect", command, exits=2)
    assert (result["status"], result["runs"], result["resumable"]) == ("error", 1, False)


@pytest.mark.skipif(not shutil.which("zsh"), reason="needs zsh")
def test_the_agents_own_shell_runs_what_it_typed_and_bash_runs_the_settings(p):
    p.env["SHELL"] = shutil.which("zsh")
    settings = f"command = '''[ -n \"$BASH_VERSION\" ] && {CHECK}'''\n"
    broken_at_two(p, {"deep/down/check_it.py": ASSERTS, "culprit-mcp.toml": settings})
    p.hook("Stop")
    p.blames(2, f"PYTHONPATH=. {PYTHON} -S **/check_*.py(.) |& tail", QUICK)
    assert p.cli("bisect", QUICK)["culprit"]["edit"] == 2


def test_a_shell_edit_shows_its_command_without_secrets(p):
    p.start()
    p.shell(lambda: p.replace(BUG), "API_TOKEN=abcd1234efgh ./tidy.sh --all")
    shown = "API_TOKEN=[redacted] ./tidy.sh --all"
    texts = [p.blames(1, CHECK, QUICK)["card"], p.cli("fix-it")["brief"], p.run("culprit-mcp", "log").stdout]
    assert [shown in text for text in texts] == [True] * 3
    assert b"abcd1234efgh" not in (p.root / ".git/culprit-mcp/timeline.db").read_bytes()
