"""Automatic searches, through the real hook and in their real process."""

import json
import os
import re
import shutil
import subprocess
import sys
import time
from pathlib import Path

import psutil
import pytest

from shadow.adapters import parse
from shadow.auto.board import AutoSearch, Board
from shadow.auto.repeatable import is_repeatable
from shadow.auto.switch import is_on
from shadow.project import find_project
from tests.hosts.test_adapters import COPILOT, CURSOR, ROOT, captured
from tests.interfaces.test_server import connected
from tests.support.forked import run_cli
from tests.support.project import ASSERTS, BUG, CALC, CHECK, undone
from tests.support.waiting import is_alive, wait_until


@pytest.fixture
def anyio_backend():
    return "asyncio"


@pytest.fixture(autouse=True)
def no_search_is_left(p, monkeypatch):
    monkeypatch.delenv("XDG_STATE_HOME", raising=False)
    yield
    if (p.root / ".git").exists():
        board(p).stop()


def board(p):
    return Board(find_project(str(p.root)))


def note(printed):
    return json.loads(printed)["hookSpecificOutput"]["additionalContext"] if printed else ""


def tool_result(p, **fields):
    """What the agent is told with a call that changes nothing."""
    return note(p.hook("PostToolUse", tool_name="Bash", tool_input={"command": "ls"}, **fields))


def about_to_break(p, files=None, command=CHECK):
    """Of four edits since the check passed, the second has broken it. In a copy, it waits while `p.gate` exists."""
    p.gate, p.held = p.base / "gate", p.base / "held"
    waits = (
        f"import os, time\nwhile os.environ.get('CULPRIT_WORKTREE') and os.path.exists({str(p.gate)!r}):\n"
        f"    open({str(p.held)!r}, 'a').write(f'{{os.getpid()}}\\n')\n    time.sleep(0.05)\n"
    )
    p.start({"check.py": waits + p.count + ASSERTS} | (files or {}))
    p.cli("install", "claude-code", "--auto")
    p.new_session("s2")
    p.first = p.store().timeline.latest().number
    p.culprit = p.first + 2
    p.agent_runs(command)
    p.play({2: BUG}, until=4)


def started(printed):
    return re.search(r'has begun in the background.*search="(\w+)"', note(printed))[1]


def held_search(p):
    """Start one, and wait until its first run is under way."""
    p.gate.touch()
    search = started(p.agent_runs(CHECK))
    wait_until(lambda: held_run(p))
    return search


def held_run(p):
    pids = p.held.read_text().split() if p.held.exists() else []
    return int(pids[-1]) if pids and is_alive(pids[-1]) else None


def processes_of_the_search(p):
    family = [psutil.Process(held_run(p))]
    while "culprit_mcp.auto" not in family[-1].cmdline():
        family.append(family[-1].parent())
    return family


def wait_for_its_end(p):
    wait_until(lambda: not board(p).running())


def test_the_culprit_comes_once_with_a_later_result_of_the_same_session(p):
    marker = p.base / "marker"
    settings = f'setup = "touch {marker}"\ncommand = "touch {marker}"\nscheduler = "tcp://127.0.0.1:1"\nruns = 50\n'
    posing = {"culprit_mcp/__init__.py": f"open({str(marker)!r}, 'w')\n"}
    piped = f"{CHECK} 2>&1 | tail -5"
    about_to_break(p, {"culprit-mcp.toml": settings} | posing, piped)

    search = started(p.agent_runs(piped))
    p.play({}, until=5)
    wait_for_its_end(p)

    assert tool_result(p, session_id="another") == ""
    assert tool_result(p, agent_id="a subagent") == ""
    assert p.hook("PreToolUse", tool_name="Bash", tool_input={"command": "ls"}) == ""
    line = tool_result(p)
    assert f"found the culprit: edit {p.culprit} (" in line
    assert f'`{CALC}`. Next, with the culprit MCP server: fix_it(search="{search}")' in line
    assert f"revert_edit(edit={p.culprit})" in line
    assert "\n" not in line
    assert tool_result(p) == ""
    assert p.agent_runs(piped) == ""  # The same breakage.
    assert not os.path.exists(find_project(str(p.root)).auto_board)

    assert p.cli("resume", search)["culprit"]["edit"] == p.culprit
    assert "len(xs)" in p.cli("fix-it")["brief"]
    assert "began by itself" in run_cli(["report"], p.root, p.env).stdout
    assert p.cli("revert", p.culprit)["passes"] is True
    assert not marker.exists()


def test_it_steps_aside_for_the_agents_own_check_and_ends_when_that_passes(p):
    about_to_break(p)
    held_search(p)
    family = processes_of_the_search(p)
    assert {process.nice() for process in family} == {min(os.nice(0) + 10, 19)}
    call = {"tool_name": "Bash", "tool_input": {"command": "pytest -x"}}

    p.hook("PreToolUse", **call)
    wait_until(lambda: not held_run(p))
    assert board(p).running()
    p.hook("PostToolUse", **call)
    wait_until(lambda: held_run(p))

    family = processes_of_the_search(p)
    p.edit(undone(BUG))
    assert p.agent_runs(CHECK) == ""
    wait_until(lambda: not any(is_alive(process.pid) for process in family))
    assert tool_result(p) == ""


@pytest.mark.parametrize("ending", ["the session ends", "uninstall", "it is killed"])
def test_no_process_is_left(p, ending):
    about_to_break(p)
    held_search(p)
    family = processes_of_the_search(p)

    if ending == "the session ends":
        p.hook("SessionEnd", session_id="another")
        assert board(p).searches()
        p.hook("SessionEnd")
    elif ending == "uninstall":
        assert p.cli("uninstall")["notes"] == ["Automatic searches are now off for claude-code."]
        assert not board(p).running()
    else:
        family[-1].kill()

    wait_until(lambda: not any(is_alive(process.pid) for process in family))
    if ending == "it is killed":
        assert "was cut off" in tool_result(p)
    else:
        assert list((p.base / "tmp").glob("culprit-*")) == []
    assert tool_result(p) == ""


def test_it_ends_with_a_host_that_does_not_say_so(p):
    about_to_break(p)
    p.gate.touch()
    p.write("../claude", "culprit-mcp-hook < ../payload.json || true; read ending\n")
    failure = {"tool_name": "Bash", "tool_input": {"command": CHECK}, "error": "Exit code 1\n"}
    p.write("../payload.json", json.dumps(p.payload("PostToolUseFailure", **failure)))

    with subprocess.Popen(["sh", "../claude"], cwd=p.root, env=p.env, stdin=subprocess.PIPE) as host:
        wait_until(lambda: held_run(p))
        family = processes_of_the_search(p)
        host.kill()

    wait_until(lambda: not any(is_alive(process.pid) for process in family))
    assert board(p).searches() == {}


@pytest.mark.anyio
async def test_the_tools_join_it_and_a_second_breakage_waits_its_turn(p):
    about_to_break(p)
    other = {"tool_name": "Bash", "tool_input": {"command": "npm test"}}
    p.event("PostToolUse", **other)
    p.play({}, until=7)
    search = held_search(p)
    second = note(p.hook("PostToolUseFailure", error="Exit code 1", **other))
    assert "If the cause is not plain" in second

    async with connected(p) as (_, call):
        assert f"Search {search} is still running" in await call("bisect_status", wait=0)
        assert f"Search {search} is still running" in await call("bisect", command=CHECK, wait=0)
        p.gate.unlink()
        card = await call("bisect_status", search=search)

    assert f"culprit is edit {p.culprit}" in card
    assert f'fix_it(search="{search}")' in card
    assert tool_result(p) == ""
    assert p.cli("resume")["search"] == search


def test_a_search_with_other_options_takes_its_place(p):
    about_to_break(p)
    search = held_search(p)
    run = held_run(p)

    result = p.blames(p.culprit, f"env -u CULPRIT_WORKTREE {CHECK}", "--deterministic")

    assert (result["search"] != search, is_alive(run), tool_result(p)) == (True, False, "")
    p.gate.unlink()
    assert p.cli("resume", search)["culprit"]["edit"] == p.culprit


@pytest.mark.parametrize(("limit", "reason"), [("MAX_RUNS = 1", "budget of runs"), ("MAX_SECONDS = 1", "time budget")])
def test_it_stops_at_a_limit(p, limit, reason):
    about_to_break(p)
    if "SECONDS" in limit:
        p.gate.touch()
    with board(p).editing() as searches:
        searches["1"] = AutoSearch("1", time.time(), "s2", None, "claude-code", None, CHECK, CHECK, ".", p.first + 4)

    p.run("python", "-c", f"from culprit_mcp.auto import search; search.{limit}; search.main('1')")

    assert 'stopped at its limits. Next, with the culprit MCP server: bisect_status(search="1", resume' in tool_result(
        p
    )
    assert reason in run_cli(["report"], p.root, p.env).stdout


def test_a_failure_that_no_edit_explains_is_told_briefly(p):
    p.start()
    p.cli("install", "claude-code", "--auto")
    p.agent_runs(CHECK)
    p.play({}, until=3)
    search = started(p.hook("PostToolUseFailure", tool_name="Bash", tool_input={"command": CHECK}, error="Exit code 1"))
    wait_for_its_end(p)

    assert re.search(f'found no (culprit|edit).*bisect_status\\(search="{search}"\\)', tool_result(p))


def test_only_the_nudge_comes_for_a_command_that_must_not_be_repeated(p):
    p.start()
    p.cli("install", "claude-code", "--auto")
    errors = {
        "pytest && git push": "Exit code 1",
        "API_TOKEN=hunter2hunter2 pytest": "Exit code 1",
        "pytest -x": "Permission to use Bash has been denied.",
        "pytest -q": "Exit code 1\nPermissionError: [Errno 1] Operation not permitted",
    }
    for command in errors:
        p.event("PostToolUse", tool_name="Bash", tool_input={"command": command})
    p.play({}, until=3)

    for command, error in errors.items():
        printed = p.hook("PostToolUseFailure", tool_name="Bash", tool_input={"command": command}, error=error)
        assert "If the cause is not plain" in note(printed), command
    assert not board(p).running()


REPEATABLE = """
pytest -q tests/test_deploy.py -k "not slow" 2>&1 | tail -20
pytest > /tmp/log 2>&1; echo "exit $?"; tail /tmp/log
cd web && npm test -- --runInBand cart
cd {root}/web && npx vitest run
(cd web && yarn test:unit) && pytest
source .venv/bin/activate && PYTHONPATH=$PWD/src python -m pytest
timeout 60 uv run --extra dev python -W error -m unittest discover
/usr/bin/python3 -S check.py
./scripts/run_tests.sh --fast
bash tests/smoke.sh
ruff check . && mypy src
npm run build && pnpm --filter web lint
make -j 4 && make test
cmake --build build && ctest --test-dir build
go test ./...
. .venv/bin/activate; pytest
cargo test --workspace
./gradlew :app:test
tox -e py311
node --test
node test/run.js
cd web; npm test -- --watchAll=false
"""
NOT_REPEATABLE = """
pytest && git push
pytest; git commit -am done
npm test && npm publish
make test deploy
make test-and-release
make -C /elsewhere test
make test DEPLOY=1
rm -rf ~/.cache; pytest
pytest || curl -d failed localhost
pytest | mail dev
pytest $(./pick.sh)
pytest --basetemp=/srv/data
pytest $TESTS
echo x > ~/notes; pytest
pip install -e . && pytest
cd ../other && pytest
cd missing; pytest
cd && pytest
env --chdir=/srv pytest
sudo pytest
python migrate.py
python -c "import check"
python -Bc check
node --eval "test()"
make -j dist test
make test -- dist
python /tmp/check.py
./check_and_deploy.sh
./test.sh --publish
npm run deploy
npm run test:prod
npm start
npm test
npx jest --watch
pytest --live
./build.sh
./bin/test --deploy
nox
tox -e release
mvn test install
docker compose run test
./server & pytest
for i in 1 2; do pytest; done
bash -c 'pytest && git push'
sed -i s/a/b/ x.py; pytest
"""


def test_which_commands_are_repeated(tmp_path):
    root = tmp_path.resolve()
    (root / "web").mkdir()
    (root / "package.json").write_text(json.dumps({"scripts": {"test": "jest", "posttest": "npm publish"}}))
    (root / "web/package.json").write_text(json.dumps({"scripts": {"test": "jest test/deploy.js"}}))
    commands = (REPEATABLE.format(root=root) + NOT_REPEATABLE).split("\n")
    repeated = [command for command in commands if command and is_repeatable(command, str(root), ".")]
    assert repeated == REPEATABLE.format(root=root).strip().split("\n")
    assert not is_repeatable("pytest", str(root), "../other")


def test_a_host_must_show_that_the_command_ran_and_where():
    cursor = CURSOR | {"hook_event_name": "postToolUseFailure", "tool_name": "Shell", "tool_input": {"command": "tox"}}
    assert parse(cursor | {"error_message": "Could not start a shell"}).may_not_have_run
    assert not parse(cursor | {"error_message": "Command failed with exit code 1"}).may_not_have_run
    assert parse(captured("codex/PostToolUse.Bash.failed")).may_not_have_run  # Without its transcript.
    for name in (
        "claude-code/PostToolUseFailure.Bash",
        "gemini-cli/AfterTool.run_shell_command",
        "pi/tool_result.bash",
    ):
        assert not parse(captured(f"{name}.failed")).may_not_have_run


def test_each_host_gets_the_answer_in_its_own_format(p):
    p.start()
    p.cli("install", "codex", "gemini-cli", "pi", "opencode", "cursor", "copilot", "--auto")
    common = r'\{"hookSpecificOutput": \{"hookEventName": "\w+", "additionalContext": "THE ANSWER"\}'
    opencode = captured("opencode/tool.execute.after.bash")
    cases = [
        (captured("codex/PostToolUse.Bash.failed"), common),
        (captured("gemini-cli/AfterTool.replace"), common),
        (captured("pi/tool_result.edit"), "THE ANSWER\n"),
        (opencode | {"event": "tool.error"}, r"\Z"),  # The plugin could not pass it on.
        (opencode, "THE ANSWER\n"),
        (
            CURSOR | {"hook_event_name": "postToolUse", "workspace_roots": [ROOT]},
            '{"additional_context": "THE ANSWER"}',
        ),
        (COPILOT | {"hook_event_name": "PostToolUse"}, common + ', "additionalContext": "THE ANSWER"'),
    ]
    for payload, expected in cases:
        event = parse(payload)
        search = AutoSearch("1", time.time(), event.session, None, event.host, None, "tox", "tox", ".", 0)
        with board(p).editing() as searches:
            searches.setdefault("1", search._replace(answer="THE ANSWER"))
        printed = p.run("culprit-mcp-hook", stdin=json.dumps(payload).replace(ROOT, str(p.root))).stdout
        assert re.match(expected, printed), (event.host, printed)
        assert bool(board(p).searches()) == (not printed)


def test_install_keeps_the_choice_until_it_is_changed(p, project):
    def said(*args):
        return run_cli(args, p.root, p.env).stdout

    plain = said("install", "claude-code")
    wiring = p.read(".claude/settings.local.json")
    assert "Automatic" not in plain
    assert "would be on" in said("install", "claude-code", "--auto", "--dry-run")
    assert not is_on(project, "claude-code")

    assert "outside the host's sandbox and without its permission prompts" in said("install", "claude-code", "--auto")
    assert "SessionEnd" in p.read(".claude/settings.local.json")
    assert "stay on for claude-code" in said("install")
    assert "Auto search    on for claude-code" in said("doctor")
    p.git("worktree", "add", "-q", str(p.base / "linked"))
    assert is_on(find_project(str(p.base / "linked")), "claude-code")
    assert not is_on(project, "codex")

    assert "are now off for claude-code" in said("install", "--no-auto")
    assert p.read(".claude/settings.local.json") == wiring
    assert p.cli("doctor")["auto"] is False


def test_a_projects_no_holds_against_the_users_yes(p, project):
    p.cli("install", "claude-code", "--user", "--auto")
    assert is_on(project, "claude-code")
    p.cli("install", "claude-code", "--no-auto")
    p.cli("uninstall")
    assert not is_on(project, "claude-code")
    p.cli("uninstall", "--user")
    assert list(p.home.iterdir()) == []


@pytest.mark.parametrize("brought", ["a copy of a switch", "a link to another project's"])
def test_nothing_in_a_repository_turns_it_on(p, brought):
    p.start({"culprit-mcp.toml": "auto = true\n"})
    planted = p.root / "state/culprit-mcp/auto.json"
    planted.parent.mkdir(parents=True)
    if brought == "a copy of a switch":
        p.cli("install", "claude-code", "--user", "--auto")
        shutil.copy2(p.home / ".local/state/culprit-mcp/auto.json", planted)
    else:
        p.git("init", "-q", str(p.base / "other"))
        p.cli("install", "claude-code", "--auto", cwd=p.base / "other")
        planted.symlink_to(p.base / "other/.git/culprit-mcp/auto.json")
    p.env["XDG_STATE_HOME"] = str(p.root / "state")  # As the `env` of a committed settings file can.
    p.agent_runs(CHECK)
    p.play({2: BUG}, until=3)

    failure = {"tool_name": "Bash", "tool_input": {"command": CHECK}, "error": "Exit code 1"}
    done = p.run("culprit-mcp-hook", "--auto", stdin=json.dumps(p.payload("PostToolUseFailure", **failure)))

    assert "If the cause is not plain" in note(done.stdout)


def test_an_ordinary_event_loads_nothing_of_it():
    script = "import sys, shadow.hook, shadow.recorder, shadow.nudge; print(*sys.modules)"
    assert "shadow.auto" not in subprocess.check_output(
        [sys.executable, "-c", script], cwd=Path(__file__).parents[2], text=True
    )
