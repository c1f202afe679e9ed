"""A run tests the state's code with the project's dependencies, and harms nothing."""

import os
import shlex
import shutil
import signal
import subprocess
import sys

import pytest

from tests.support.project import ASSERTS, BUG, CHECK, PYTHON, SOURCE
from tests.support.waiting import is_alive, wait_until

QUICK = "--deterministic"
FINDER = """\
import importlib.util, sys
MAPPING = {{'app': {source!r}}}
class Finder:
    @staticmethod
    def find_spec(name, path=None, target=None):
        return importlib.util.spec_from_file_location(name, MAPPING[name] + '/__init__.py') if name in MAPPING else None
sys.meta_path.append(Finder)
"""


def broken_at_two(p, files=None):
    p.start(files)
    p.play({2: BUG}, until=4)


def leftovers(p):
    return os.listdir(p.base / "tmp")


def test_a_destructive_check_leaks_nothing_and_harms_nothing(p):
    p.create({".gitignore": "node_modules/\nlocal.db\n", "data.txt": "data"})
    for path in ("node_modules/a/index.js", "node_modules/b/index.js", "local.db", ".env"):
        p.write(path, "original")
    (p.root / "live").symlink_to(p.root / "data.txt")
    p.event("SessionStart")
    p.play({2: BUG}, until=4)
    before = p.files()
    pristine = 'test "$(cat node_modules/*/* local.db .env data.txt)" = originaloriginaloriginaloriginaldata'
    fresh = (
        "test ! -e litter -a ! -e $TMPDIR/litter -a ! -e app/new && git tag once && git commit -q --allow-empty -m x"
    )
    wreck = (
        "echo x | tee -a node_modules/a/index.js node_modules/a/more local.db .env live litter $TMPDIR/litter; "
        "rm -r node_modules/b; mkdir -p app/new/deep; chmod 500 app/new"
    )
    identity = "git config user.name a && git config user.email a@b"
    p.blames(2, f"{identity} && {pristine} && {fresh} || exit 99; {wreck}; {CHECK}")
    assert p.files() == before
    assert not leftovers(p)


@pytest.mark.parametrize(
    "spelling",
    [
        "'{base}/my project'",
        '"{base}/my project"/',
        "{base}/my\\ project",
        '~/"my project"',
        '"$HOME/my project"',
        "{base}/alias",
    ],
)
def test_a_command_that_names_the_live_folder(p, spelling):
    broken_at_two(p)
    p.env["HOME"] = str(p.base)
    (p.base / "alias").symlink_to(p.root)
    p.blames(2, f"cd {spelling.format(base=p.base)} && {CHECK}", QUICK)


def test_a_project_with_a_quote_in_its_name(p):
    p.root = p.root.rename(p.base / "it's $mine")
    broken_at_two(p)
    p.blames(2, f"cd {shlex.quote(str(p.root))} && {CHECK}", QUICK)


def test_a_subdirectory(p):
    broken_at_two(p, {"app/own.py": "import calc\nassert calc.total([1, 2]) == 3\n"})
    assert p.cli("bisect", f"{PYTHON} own.py", QUICK, cwd=p.root / "app")["culprit"]["edit"] == 2


@pytest.mark.parametrize("place", ["inside", "outside", "unnamed"])
@pytest.mark.parametrize("kind", ["pth", "finder"])
def test_editable_installs(p, kind, place):
    p.source = "src/app/calc.py"
    p.start({"src/app/__init__.py": "", "run.sh": f"exec {p.base}/env/bin/python check.py\n"})
    environment = p.root / ".venv" if place == "inside" else p.base / "env"
    p.run(sys.executable, "-m", "venv", "--without-pip", environment)
    packages = next(environment.glob("lib/*/site-packages"))
    (packages / "__editable___app_finder.py").write_text(FINDER.format(source=f"{p.root}/src/app"))
    (packages / "app.pth").write_text(f"{p.root}/src\n" if kind == "pth" else "import __editable___app_finder\n")
    p.play({2: BUG}, until=4)
    commands = {
        "inside": "python check.py",
        "outside": f"{environment}/bin/python -I check.py",
        "unnamed": "PYTHONPATH=. sh run.sh",
    }
    p.blames(2, commands[place], QUICK)


@pytest.mark.skipif(not shutil.which("node"), reason="needs Node")
@pytest.mark.parametrize("absolute", [False, True])
def test_workspace_links_lead_to_the_state(p, absolute):
    p.source = "packages/calc/index.js"
    p.start(
        {
            p.source: "exports.two = require('one') + 1;\n",
            "test.js": "require('assert').equal(require('calc').two, 2);\n",
        }
    )
    p.write("node_modules/one/index.js", "module.exports = 1;\n")
    (p.root / "node_modules/calc").symlink_to(p.root / "packages/calc" if absolute else "../packages/calc")
    p.add("a", "a")
    p.edit(("+ 1", "+ 2"))
    p.add("b", "b")
    p.blames(2, "node test.js", QUICK)


def test_build_output_is_withheld_and_setup_makes_it(p):
    p.create({".gitignore": "dist/\n", "check.py": ASSERTS.replace("app.", "dist.")})
    p.write("dist/calc.py", SOURCE)
    p.event("SessionStart")
    p.play({2: BUG}, until=4)
    assert any("dist" in note and "--setup" in note for note in p.cli("bisect", CHECK, QUICK, exits=1)["notes"])
    p.blames(2, CHECK, "--setup", f"cp -r app dist; echo >> {p.counter}")
    assert p.read("dist/calc.py") == SOURCE


def test_a_repeat_keeps_its_setup_but_not_its_litter(p):
    broken_at_two(p, {"check.py": "open('litter', 'x')\n" + ASSERTS})
    result = p.blames(2, CHECK, "--setup", f"printf . >> {p.counter}", "--runs", 3)
    assert p.runs() <= result["runs"] / 2


def test_link_shares_a_path(p):
    p.create({".gitignore": "build/\n"})
    p.write("build/model", "x")
    p.event("SessionStart")
    p.play({2: BUG}, until=4)
    p.blames(2, f"test -L build && test -f build/model && {CHECK}", "--link", "build", QUICK)
    assert p.read("build/model") == "x"


def test_a_file_that_was_hidden_for_a_while_is_there_in_every_state(p):
    p.create({".gitignore": "early\n"})
    p.write("early", "x")
    p.write("late", "x")
    p.event("SessionStart")
    p.play({2: BUG, 3: lambda: p.add(".gitignore", "late\n")}, until=5)
    assert p.blames(2, f"cat early late && {CHECK}")["proven"]


def test_endless_output_is_capped(p):
    broken_at_two(p)
    result = p.blames(2, f"yes | head -c 30000000; {CHECK}", QUICK)
    assert len(result["output"]) < 7000
    assert "wrong total" in result["output"]


def test_a_timeout_or_a_finished_run_kills_the_whole_group(p):
    broken_at_two(p)
    p.blames(2, f"sleep 300 & echo $! >> {p.base}/pids; {CHECK} || wait", "--timeout", "2s", QUICK)
    wait_until(lambda: not any(map(is_alive, (p.base / "pids").read_text().split())))


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
def test_a_signal_leaves_nothing_behind_and_resume_repeats_nothing(p, number):
    p.start()
    p.play({5: BUG}, until=8)
    pid, gate = p.base / "pid", p.base / "gate"
    command = f"if [ $(wc -c < {p.counter}) = 3 -a ! -e {gate} ]; then sleep 300 & echo $! > {pid}; wait; fi; {CHECK}"
    with subprocess.Popen(
        ["culprit-mcp", "bisect", command, QUICK], cwd=p.root, env=p.env, stdout=subprocess.PIPE
    ) as search:
        wait_until(lambda: pid.exists() and pid.read_text())
        search.send_signal(number)
        assert (b"resume" in search.communicate()[0]) == (number != signal.SIGKILL)
    wait_until(lambda: not is_alive(pid.read_text()))
    assert bool(leftovers(p)) == (number == signal.SIGKILL)
    gate.touch()
    assert p.cli("resume")["culprit"]["edit"] == 5
    assert p.runs() == 6
    assert not leftovers(p)


def test_an_installers_records_are_turned_to_the_copy_and_library_source_is_not(p):
    p.start()
    packages = ".venv/lib/python3/site-packages"
    p.write(".venv/pyvenv.cfg", "")
    for name in ("app-1.dist-info/RECORD", "library/routes.py"):
        p.write(f"{packages}/{name}", f"{p.root}/{packages}/app.pth")
    p.write(f"{packages}/app.pth", "")
    p.play({2: BUG}, until=3)
    before = p.files()
    uninstall = f'rm "$(cat {packages}/*/RECORD)" && grep -q "my project" {packages}/library/routes.py'
    p.blames(2, f"{uninstall} && {CHECK}", QUICK)
    assert p.files() == before


def test_an_environment_behind_a_link_is_copied_too(p):
    p.start()
    p.run(sys.executable, "-m", "venv", "--without-pip", p.base / "env")
    (p.root / ".venv").symlink_to(p.base / "env")
    p.play({2: BUG}, until=3)
    assert "len(xs)" in p.cli("bisect", f"touch .venv/install && {CHECK}", QUICK)["culprit"]["diff"]
    assert not (p.base / "env/install").exists()
