"""Every host exits with 0 when it skips our hooks, so these look at what was recorded and what the model saw."""

import json
import shlex
import shutil
import sys
from pathlib import Path

import pytest

from shadow.sightings import sightings
from tests.hosts.real import RealClaudeCode, RealCodex, RealCopilot, RealGeminiCli, RealHost, RealOpencode, RealPi, step
from tests.support.project import PYTHON

pytestmark = pytest.mark.external
CHECK = f"{PYTHON} -BS check.py"
FILES = {"check.py": "import rate\nassert rate.RATE == 1, 'wrong rate'\n"}


def breakage(host, check=CHECK):
    """Five edits, of which the third breaks the check that passed after the first."""
    return [
        host.write("rate.py", "RATE = 1\n"),
        host.shell(check),
        host.write("two.txt", "2\n"),
        host.edit("rate.py", "RATE = 1", "RATE = 2"),
        host.shell("echo 4 > four.txt; ls missing"),
        host.write("five.txt", "5\n"),
        host.shell(check),
    ]


def wired(p, kind, *options):
    p.create(FILES)
    host = kind(p)
    p.cli("install", host.name, *options)
    return host


def agent_edits(p):
    return [edit for edit in p.store().timeline.edits() if edit.by == "agent"]


@pytest.mark.parametrize("kind", [RealClaudeCode, RealCodex, RealGeminiCli, RealPi, RealOpencode, RealCopilot])
def test_a_host_records_bisects_and_reverts(p, kind):
    assert_it_records_bisects_and_reverts(p, wired(p, kind, "--allow-bisect"), ending=" 2>&1 | tail -5")


@pytest.mark.parametrize("kind", [RealClaudeCode, RealCodex, RealGeminiCli, RealPi])
@pytest.mark.parametrize("places", [["plugin"], ["project", "plugin"]], ids=" and ".join)
def test_so_does_its_plugin_with_or_without_install(p, kind, places):
    p.create(FILES)
    host = kind(p)
    host.install_plugin()
    if "project" in places:
        p.cli("install", host.name, "--allow-bisect")
    diagnosis = assert_it_records_bisects_and_reverts(p, host)
    assert diagnosis["hosts"][0]["wired"] == places
    assert [seen.passed for seen in sightings(p.store().timeline)] == [False, True]


@pytest.mark.parametrize("kind", [RealOpencode, RealCopilot])
def test_committed_wiring_works_for_a_teammate(p, kind):
    host = wired(p, kind, "--allow-bisect")
    p.commit("Wire it")
    shutil.rmtree(p.store().folder)
    host.env["PATH"] += f":{Path(sys.executable).parent}"
    assert_it_records_bisects_and_reverts(p, host)


def assert_it_records_bisects_and_reverts(p, host, ending=""):
    script = [*breakage(host, CHECK + ending), host.tool("bisect"), host.tool("revert_edit", edit="{edit}")]

    *_, failure, card, reverted = host.run("Tune the rate", script)

    write, edit, shell = host.tools
    edits = agent_edits(p)[:5]
    assert [(e.tool, e.files) for e in edits] == [
        (write, ["rate.py"]),
        (write, ["two.txt"]),
        (edit, ["rate.py"]),
        (shell, ["four.txt"]),
        (write, ["five.txt"]),
    ]
    assert {(e.turn, e.prompt, e.model) for e in edits} == {(1, "Tune the rate", host.model)}
    assert "wrong rate" in failure
    assert host.shown().count(f"last passed at edit {edits[0].number}, 4 edits ago") == 1
    assert f"edit {edits[2].number}" in card.lower()
    assert "+RATE = 2" in card
    assert "passes" in reverted
    assert (p.read("rate.py"), p.read("five.txt")) == ("RATE = 1\n", "5\n")
    diagnosis = host.doctor()
    assert (diagnosis["problems"], diagnosis["last_failure"], diagnosis["hosts"][0]["trusted"]) == ([], None, True)
    return diagnosis


@pytest.mark.parametrize(
    ("kind", "typed"),
    [(RealClaudeCode, "/bisect"), (RealCodex, "$bisect"), (RealGeminiCli, "/bisect"), (RealOpencode, "/bisect")],
)
def test_a_user_wide_install_gives_the_command_the_hooks_and_the_server(p, kind, typed):
    host = wired(p, kind, "--user")
    p.cli("install", "codex", "--user")  # Its skill is in a folder that other hosts read too.

    _, listing = host.run(f"{typed} make-check", [host.write("one.txt", "1\n"), host.tool("list_edits")])

    assert "Call `bisect` with the command" in host.shown()
    assert "make-check" in host.shown()
    assert "one.txt" in listing
    assert [edit.files for edit in agent_edits(p)] == [["one.txt"]]


@pytest.mark.parametrize("kind", [RealClaudeCode, RealOpencode])
def test_bisect_is_not_approved_unless_asked(p, kind):
    host = wired(p, kind)
    if kind is RealOpencode:
        host.configure(permission={"bash": "ask"})
    search = host.tool("bisect", command=f"{PYTHON} -c {shlex.quote(p.count)}")

    listing = host.run("Look", [host.write("one.txt", "1\n"), host.tool("list_edits"), search])[1]
    assert ("one.txt" in listing, p.runs()) == (True, 0)

    p.cli("install", host.name, "--allow-bisect")
    host.run("Look again", [search])
    assert p.runs() > 0


def test_claude_code_is_told_the_culprit_unasked_then_repairs_and_verifies(p):
    host = wired(p, RealClaudeCode, "--allow-bisect", "--auto")
    other_work = host.shell("flock .git/culprit-mcp/auto-process.lock true")  # It lasts as long as the search.
    repair = host.edit("rate.py", "RATE = 2", "RATE = 2 - 1")
    script = [*breakage(host), other_work, host.tool("fix_it"), repair, host.tool("verify_fix")]

    *_, brief, _, verdict = host.run("Tune the rate", script)

    assert f"found the culprit: edit {agent_edits(p)[2].number} " in host.shown()
    assert [host.shown().count(words) for words in ("has begun in the background", "found the culprit")] == [1, 1]
    assert "+RATE = 2" in brief
    assert "wrong rate" in brief
    assert "verified_fix" in verdict


def test_claude_code_asks_blame_and_undoes_a_turn(p):
    host = wired(p, RealClaudeCode, "--allow-bisect")
    p.write("rate.py", "RATE = 1\nFLOOR = 0\n")  # Edit 1, from outside.
    script = [
        host.write("two.txt", "2\n"),
        host.shell("sed -i 's/RATE = 1/RATE = 2/' rate.py"),
        host.tool("blame", path="rate.py:1"),
        host.tool("revert_edit", edit="turn:1"),
    ]

    *_, blamed, reverted = host.run("Tune the rate", script)

    assert "edit 3  1 │ RATE = 2" in json.loads(blamed)["content"][0]["text"]
    assert all(part in blamed for part in ("turn 1", "Tune the rate", "sed -i"))
    assert "Reverted edits 2-3" in reverted
    assert (p.read("rate.py"), (p.root / "two.txt").exists()) == ("RATE = 1\nFLOOR = 0\n", False)


def test_claude_code_pipes_its_check_stashes_and_enters_a_worktree(p):
    host = wired(p, RealClaudeCode, "--allow-bisect")
    p.write("rate.py", "RATE = 1\n")
    p.git("add", "rate.py")
    p.git("commit", "-qm", "Add the rate")
    p.git("config", "user.name", "Dev")
    p.git("config", "user.email", "dev@example.com")
    there = ".claude/worktrees/tuning"
    piped = f"{CHECK} 2>&1 | tail -5"
    script = [
        host.write("main.txt", "made in the main checkout\n"),
        step("EnterWorktree", {"name": "tuning"}),
        host.tool("list_edits"),
        host.shell(piped),
        host.write(f"{there}/one.txt", "1\n"),
        host.shell("echo 'RATE = 2' > rate.py"),
        host.write(f"{there}/three.txt", "3\n"),
        host.shell("git stash"),
        host.shell("git stash pop"),
        host.shell(piped),
        host.tool("bisect"),
        host.tool("revert_edit", edit="{edit}"),
    ]

    _, _, listing, *_, card, reverted = host.run("Tune the rate", script)

    assert "No edit is recorded" in listing
    assert "last passed before edit 1, 5 edits ago" in host.shown()
    for part in ("culprit is edit 2", "echo 'RATE = 2' > rate.py", "Tune the rate", "Run as", there):
        assert part in card
    assert "now passes" in reverted
    assert [p.read(f"{there}/{name}") for name in ("rate.py", "three.txt")] == ["RATE = 1\n", "3\n"]
    assert (p.read("rate.py"), p.read("main.txt")) == ("RATE = 1\n", "made in the main checkout\n")


def test_a_search_outlasts_the_hosts_call_timeout(p):
    host = wired(p, RealClaudeCode, "--allow-bisect")
    state = json.loads((p.home / ".claude.json").read_text())
    state["projects"][str(p.root)]["mcpServers"]["culprit"]["timeout"] = 4000
    host.save(".claude.json", state)
    # With its default wait, the first call is still going when the host gives up on it.
    search = host.tool("bisect", command=f"sleep 1.5; {CHECK}", deterministic=True)
    script = [*breakage(host), search, host.tool("bisect_status", until="+RATE = 2")]

    results = host.run("Tune the rate", script)

    assert "timed out" in results[7]
    assert "+RATE = 2" in results[-1]


def test_claude_code_finds_its_local_wiring_from_a_subfolder(p):
    host = wired(p, RealClaudeCode)
    assert p.git("status", "--porcelain") == ""
    p.run(*host.isolated(*host.command("/bisect make-check"), script=[host.tool("list_edits")]), cwd=p.root / "app")
    assert [words in host.shown() for words in ("Call `bisect` with the", "No edit is recorded")] == [True, True]


def test_doctor_asks_codex_whether_the_hooks_are_trusted(p):
    (problem,) = wired(p, RealCodex).doctor()["problems"]
    assert problem.startswith("codex: It is not trusted or not enabled. Run /hooks")


class Inspector(RealHost):
    """The MCP Inspector's command line, as a client of our server."""

    def configure(self):
        return {}

    def ask(self, method, *options):
        server = Path(sys.executable).with_name("culprit-mcp")
        done = self.p.run(*self.isolated("mcp-inspector", "--cli", server, "serve", "--method", method, *options))
        assert done.returncode == 0, done.stderr
        return json.loads(done.stdout)


def test_the_inspector_lists_and_calls_the_tools(p):
    p.start(FILES | {"rate.py": "RATE = 1\n"})
    p.play({2: lambda: p.add("rate.py", "RATE = 2\n")}, until=3)
    inspector = Inspector(p)

    names = {tool["name"] for tool in inspector.ask("tools/list")["tools"]}
    result = inspector.ask("tools/call", "--tool-name", "bisect", "--tool-arg", f"command={CHECK}")

    assert names == {
        "bisect",
        "bisect_status",
        "revert_edit",
        "fix_it",
        "verify_fix",
        "list_edits",
        "show_edit",
        "blame",
    }
    assert "edit 2" in result["content"][0]["text"].lower()
