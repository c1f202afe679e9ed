"""A way from the copy to the user's files is turned to the copy, or else it stops the search."""

import json
import os
import shutil
import sys
import threading

import pytest

from culprit_mcp.running.environment.fingerprint import fingerprint
from culprit_mcp.running.isolation.compose import ComposeProject
from culprit_mcp.running.isolation.path_map import PathMap
from culprit_mcp.running.isolation.rewritten_files import RewrittenFiles
from tests.support.project import BUG, CALC, CHECK, PYTHON

QUICK = "--deterministic"


def broken_at_two(p, files=None):
    p.start(files)
    p.play({2: BUG}, until=2)


def test_paths_in_recorded_files_lead_to_the_copy_and_git_does_not_see_that(p):
    p.env["HOME"] = str(p.base)
    (p.base / "alias").symlink_to(p.root)
    files = {
        "test.sh": f"cd '{p.root}' && touch ~/my\\ project/a {p.base}/alias/b && {PYTHON} -S run.py\n",
        "settings.json": json.dumps({"root": str(p.root)}),
        "run.py": "import json, os\nos.chdir(json.load(open('settings.json'))['root'])\nos.execv(*"
        + repr((sys.executable, [sys.executable, "-S", "check.py"]))
        + ")\n",
    }
    broken_at_two(p, files)
    before = p.files()
    result = p.blames(2, "git diff --quiet || exit 125; sh test.sh", QUICK)
    assert result["culprit"]["files"] == [CALC]
    assert p.files() == before


def test_a_repair_keeps_the_paths_that_the_user_wrote(p):
    p.start()
    p.play({1: lambda: p.edit(("# tail", f"# {p.root}/notes")), 2: BUG}, until=3)
    p.blames(2, CHECK, QUICK)
    agent = f"sed 's/return len(xs)/return sum(list(xs))/' {CALC} > $TMPDIR/new && cp $TMPDIR/new {CALC}"
    patch = p.cli("fix", "--agent", agent)["patch"]
    assert "sum(list(xs))" in patch
    assert "notes" not in patch


def test_a_root_such_as_app_is_told_from_a_route(tmp_path):
    texts = {"a.py": "get('/usr/login', '/usr/bin', '/usr', '@/usr/bin')", "a.sh": "cd /usr; ls $(pwd)/usr"}
    for name, text in texts.items():
        (tmp_path / name).write_text(text)
    RewrittenFiles(tmp_path, "/usr", PathMap({"/usr": str(tmp_path)}), "", ComposeProject()).apply(texts)
    assert (tmp_path / "a.py").read_text() == f"get('/usr/login', '{tmp_path}/bin', '/usr', '@/usr/bin')"
    assert (tmp_path / "a.sh").read_text() == f"cd {tmp_path}; ls $(pwd)/usr"


def test_where_a_path_begins():
    text = "cc -I/my/app/include ${ROOT:-/my/app} ${BASE}/my/app ../my/app /my/app2"
    assert PathMap({"/my/app": "/copy"}).translate(text) == text.replace("/my/app", "/copy", 2)


@pytest.mark.parametrize(
    ("script", "named"),
    [
        (
            f"{PYTHON} -c \"import sys; sys.path[0] = '$live'; import app.calc\"",
            f"read your own {{root}}/{CALC}",
        ),
        (f"{PYTHON} -c \"open('$live/new', 'w')\"", "change your own {root}/new"),
        (f'cd "$live"; {PYTHON} check.py', "worked in your own {root},"),
        (f'sleep 300 < "$live/{CALC}" & cd "$live/app"; wait', "your own {root}/app"),
    ],
    ids=["python reads", "python writes", "python starts there", "another program"],
)
def test_a_path_that_is_computed_stops_the_search(p, script, named):
    broken_at_two(p, {"test.sh": f'live="$(cat {p.base}/where)"\n{script}\n'})
    (p.base / "where").write_text(str(p.root))
    p.run(sys.executable, "-c", "import app.calc")  # So that its bytecode is there.
    before = p.files()
    result = p.cli("bisect", "sh test.sh", exits=2)
    assert named.format(root=p.root) in result["message"]
    assert "test.sh" in result["message"]
    assert p.files() == before


def test_others_may_work_in_the_project_and_a_run_may_read_what_no_edit_changed(p):
    broken_at_two(p, {"data.txt": ""})
    (p.base / "where").write_text(f"{p.root}/data.txt")
    done = threading.Event()

    def edit_meanwhile():
        while not done.wait(0.02):
            p.write("notes.txt", p.read(CALC))

    threading.Thread(target=edit_meanwhile).start()
    try:
        reads = f"{PYTHON} -c \"open(open('{p.base}/where').read())\""
        result = json.loads(p.run("culprit-mcp", "bisect", f"{reads}; sleep 0.1; {CHECK}", QUICK, "--json").stdout)
    finally:
        done.set()
    assert result["culprit"]["edit"] == 2


def test_a_variable_or_a_program_that_leads_to_the_project_by_a_link(p):
    p.write("check.sh", f'#!/bin/sh\ncd "$(dirname "$(realpath "$0")")" && cmp {CALC} "$CODE/calc.py" && {CHECK}\n')
    (p.root / "check.sh").chmod(0o755)
    broken_at_two(p, {"test.sh": "mine\n"})
    (p.home / "mine").symlink_to(p.root / "check.sh")
    (p.base / "code").symlink_to(p.root / "app")
    p.env |= {"CODE": str(p.base / "code"), "PATH": f"{p.home}:{p.env['PATH']}"}
    p.blames(2, "sh test.sh", QUICK)


def test_nothing_is_written_through_a_link(p):
    (far := p.base / "far").mkdir()
    (far / "package").mkdir()
    for name in ("settings", "package/index.js", "neighbour"):
        (far / name).write_text("mine")
    p.write("node_modules/addon/addon.node", b"\0mine" * 80_000)
    for link, name in (("settings", "settings"), ("node_modules/package", "package"), ("dangling", "new")):
        (p.root / link).symlink_to(far / name)
    broken_at_two(p)
    before = p.files()
    reads = "cat settings node_modules/package/index.js node_modules/package/../neighbour"
    writes = "tee settings dangling node_modules/package/index.js node_modules/addon/addon.node < check.py"
    p.blames(2, f'test "$({reads})" = mineminemine -a ! -e dangling || exit 125; {writes}; {CHECK}', QUICK)
    assert p.files() == before
    assert {path.read_text() for path in far.rglob("*") if path.is_file()} == {"mine"}


def test_very_deep_folders(p):
    p.start()
    p.edit(BUG)
    dig = "import os\nfor _ in range({}):\n    os.mkdir('d'); os.chdir('d')\nopen('a.xml', 'w'); os.chmod('.', 0o500)"
    (p.root / "node_modules").mkdir()
    (p.base / "dig.py").write_text(dig.format(1100))
    try:
        p.run(sys.executable, "-c", dig.format(1100), cwd=p.root / "node_modules")
        p.blames(1, f"test -d node_modules/d/d/d && {CHECK} && {PYTHON} -S {p.base}/dig.py", QUICK)
        assert not os.listdir(p.base / "tmp")
        assert not list(p.root.glob(".git/culprit-mcp/copies/*/files"))
    finally:
        p.run("sh", "-c", "chmod -R u+w node_modules; rm -rf node_modules")  # pytest could not.


def test_no_way_of_naming_a_compose_project_gives_the_live_name(p):
    names = p.base / "names"
    script = f"""\
docker() {{ echo "$5" >> {names}; }}
echo $COMPOSE_PROJECT_NAME >> {names}
. ./.env; echo $COMPOSE_PROJECT_NAME >> {names}
docker compose -f compose.yaml -p shop up
"""
    p.write(".env", 'COMPOSE_PROJECT_NAME="shop"\n')
    p.env["COMPOSE_PROJECT_NAME"] = "shop"
    broken_at_two(p, {"test.sh": script})
    p.cli("bisect", "sh test.sh", QUICK, exits=1)
    assert [name[:8] for name in names.read_text().split()[:3]] == ["culprit-"] * 3


@pytest.mark.skipif(not shutil.which("docker-compose"), reason="needs Docker Compose")
def test_compose_itself_takes_the_runs_name(p):
    broken_at_two(p, {"compose.yaml": "name: shop\nservices: {a: {image: a}}\n"})
    assert p.cli("bisect", "docker-compose config", QUICK, exits=1)["output"].startswith("name: culprit-")


@pytest.mark.parametrize("name", ["GEMINI_MODEL", "CLAUDE_CODE_USE_BEDROCK", "PI_DIGITS", "TERMS_URL", "SSH_HOST"])
def test_a_setting_keeps_runs_from_being_reused(name):
    assert fingerprint({name: "a"}, "", []) != fingerprint({name: "b"}, "", [])


def test_another_terminal_does_not():
    noise = ["TERM_SESSION_ID", "TMUX_PANE", "SSH_AUTH_SOCK", "SHLVL", "CLAUDE_CODE_SESSION_ID", "CODEX_THREAD_ID"]
    assert fingerprint(dict.fromkeys(noise, "a"), "", []) == fingerprint({}, "", [])
