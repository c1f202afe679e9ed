"""What one state compiles or installs serves the next, and never gives it the last one's result."""

import json
import os
import shutil
import sys
import time

import pytest

from culprit_mcp.running.warm import jest
from culprit_mcp.running.warm.install_commands import split_off_install
from culprit_mcp.running.warm.step import Step
from culprit_mcp.trees.objects import FILE, Entry, FileChange
from tests.support.project import BUG, CHECK

QUICK = "--deterministic"
RUSTUP_HOME = os.environ.get("RUSTUP_HOME", os.path.expanduser("~/.rustup"))
# A stand-in for npm, which installs the number that package.json gives.
NPM = (
    '#!/bin/sh\nprintf . >> "{counter}"; rm -rf node_modules; mkdir -p node_modules/a; cp package.json node_modules/a\n'
)
NOTES = "".join(f"\n\n\n\n// note {number}\n" for number in range(6))


def needs(*programs):
    return pytest.mark.skipif(not all(map(shutil.which, programs)), reason=f"needs {programs}")


def note(number):
    return f"note {number}", f"remark {number}"


def test_python_compiles_an_unchanged_module_once_and_a_changed_one_again(p):
    """The bug leaves the size as it is, and states follow each other within a second."""
    hook = f"lambda event, args: event == 'compile' and b'STEADY' in args[0] and {p.count[:-1]}"
    noting = f"import sys\nsys.addaudithook({hook})\n"
    p.start(
        {
            "app/steady.py": "STEADY = 1\n",
            "check.py": f"{noting}import app.steady, app.calc\nassert app.calc.total([2]) == 2\n",
        }
    )
    p.play({5: BUG}, until=8)
    p.blames(5, CHECK, QUICK)
    assert p.runs() == 1
    time.sleep(0.05)
    p.run(sys.executable, "-S", "check.py")
    p.blames(5, CHECK, QUICK, "--no-reuse")
    assert p.runs() == 2  # The copy has borrowed the user's bytecode.


def test_the_users_stale_bytecode_is_not_borrowed(p):
    p.start()
    p.play({}, until=2)
    p.run(sys.executable, "-S", "check.py")
    before = (p.root / p.source).stat()
    p.edit(BUG)
    os.utime(p.root / p.source, ns=(before.st_atime_ns, before.st_mtime_ns))
    p.blames(3, CHECK, QUICK)


def test_bytecode_does_not_keep_a_deleted_package_importable(p):
    p.start({"old/inner/gone.py": "", "check.py": "import old\nimport old.inner.gone\n"})
    p.play({2: lambda: p.shell(lambda: shutil.rmtree(p.root / "old"))}, until=4)
    assert "No module named 'old'" in p.blames(2, CHECK, "--runs", 2)["output"]
    p.blames(2, f"{CHECK} 2> /dev/null || test -e old", "--runs", 2)


def with_npm(p, manifest):
    npm = p.base / "bin/npm"
    npm.parent.mkdir()
    npm.write_text(NPM.format(counter=p.base / "installs"))
    npm.chmod(0o755)
    p.env["PATH"] = f"{npm.parent}:{p.env['PATH']}"
    p.start({"package.json": json.dumps(manifest)})
    p.write("node_modules/today/index.js", "")
    return lambda: len((p.base / "installs").read_text())


@pytest.mark.parametrize("as_setup", [False, True])
def test_an_install_is_made_once_while_only_code_changes(p, as_setup):
    installs = with_npm(p, {"version": "1"})
    p.play({3: BUG}, until=6)
    check = f'test "$(echo node_modules/*/*)" = node_modules/a/package.json && touch node_modules/a/litter && {CHECK}'
    p.blames(3, *([check, "--setup", "npm ci"] if as_setup else [f"npm ci && {check}"]), QUICK)
    assert installs() == 1
    p.blames(3, f'test "$(echo node_modules/*/*)" = node_modules/today/index.js && {CHECK}', QUICK)


def test_an_install_is_made_again_for_another_manifest(p):
    with_npm(p, {"version": "1"})
    p.play({3: lambda: p.edit(("1", "2"), path="package.json")}, until=6)
    p.blames(3, "npm ci && grep -q 1 node_modules/a/package.json", QUICK)


@pytest.mark.parametrize(
    ("manifest", "harm"),
    [
        ({"scripts": {"prepare": "tsc"}}, "true"),
        ({}, "echo >> node_modules/a/package.json"),
        ({}, "rm node_modules/a/*"),
    ],
)
def test_an_install_that_runs_the_projects_code_or_was_harmed_is_made_again(p, manifest, harm):
    installs = with_npm(p, manifest)
    p.play({2: BUG}, until=3)
    result = p.blames(2, f"npm ci && cmp package.json node_modules/a/package.json && {harm} && {CHECK}", QUICK)
    assert installs() >= result["runs"] - 1


def test_a_folder_that_the_install_removes_is_missing_in_every_state(p):
    with_npm(p, {})
    p.write("app/node_modules/outdated", "")
    with (p.base / "bin/npm").open("a") as npm:
        npm.write("rm -r app/node_modules\n")
    p.play({2: BUG}, until=3)
    p.blames(2, f"npm ci && test ! -e app/node_modules && {CHECK}", QUICK)


@pytest.mark.parametrize(
    ("command", "install", "rest"),
    [
        ("npm ci && npm test", "npm ci", "true && npm test"),
        (
            "cd a && CI=1 yarn --frozen-lockfile >/dev/null; x",
            "cd a && CI=1 yarn --frozen-lockfile >/dev/null",
            "cd a && true; x",
        ),
        (
            ". .venv/bin/activate && pip install -e . && uv sync",
            ". .venv/bin/activate && pip install -e . && uv sync",
            ". .venv/bin/activate && true && true",
        ),
        ("npm ci || npm install", "npm ci", "true || npm install"),
        ("./generate && npm ci && npm test", None, None),
        ("yarn test", None, None),
        ("pip install $(./needs) && pytest", None, None),
        ("npm ci && x & y", None, None),
    ],
)
def test_which_installs_are_split_off(command, install, rest):
    assert split_off_install(command) == (install and (install, rest))


@pytest.mark.parametrize(
    ("settings", "changed", "stays"),
    [
        ('{"presets": ["@babel/preset-env"]}', "src/a.js", True),
        ('{"presets": ["@babel/preset-env"]}', "babel.config.js", False),
        ('{"plugins": ["./tools/plugin.js"]}', "src/a.js", False),
        ('{"preset": "ts-jest"}', "src/a.ts", False),
    ],
)
def test_when_jests_cache_stays(tmp_path, settings, changed, stays):
    for name in ("jest-transform-cache-1", "perf-cache-1"):
        (tmp_path / "jest_0" / name).mkdir(parents=True)
    (tmp_path / "settings").write_text(settings)
    step = Step([FileChange(changed, changed, Entry(FILE, "1"), Entry(FILE, "2"))], is_clean=True)
    assert jest.lasting_caches(tmp_path, [tmp_path / "settings"], step) == ["jest_0/jest-transform-cache-1"] * stays


@needs("cmake", "meson", "ninja", "make", "cc")
@pytest.mark.parametrize(
    ("configure", "command"),
    [
        ("cmake -S . -B build", "cmake --build build && build/main"),
        ("cmake -S . -B build -G Ninja", "build/main"),
        pytest.param("meson setup build", "meson test -C build", marks=pytest.mark.external),  # It is slow.
    ],
)
def test_a_configured_folder_compiles_only_what_changed_and_keeps_no_litter(p, configure, command):
    compiler = p.base / "cc"
    compiler.write_text(f'#!/bin/sh\ncase "$*" in *-c*steady.c) printf . >> {p.counter};; esac\nexec cc "$@"\n')
    compiler.chmod(0o755)
    p.env["CC"] = str(compiler)
    p.source = "limit.h"
    files = {
        ".gitignore": "build/\n",
        "limit.h": f"#define LIMIT 3\n{NOTES}",
        "steady.c": "int three(void) { return 3; }\n",
        "main.c": '#include "limit.h"\nint three(void);\nint main(void) { return three() != LIMIT; }\n',
        "CMakeLists.txt": "cmake_minimum_required(VERSION 3.16)\nproject(a C)\nadd_executable(main main.c steady.c)\n",
        "meson.build": "project('a', 'c')\ntest('a', executable('main', 'main.c', 'steady.c'))\n",
    }
    p.start(files)
    p.run("sh", "-c", configure).check_returncode()
    p.play({1: note(1), 2: ("LIMIT 3", "LIMIT 4"), 3: note(3)}, until=3)
    p.blames(2, f"test ! -e build/litter && touch build/litter && {command}", QUICK)
    assert p.runs() == 1


@needs("cmake", "make", "cc")
def test_a_supplied_header_that_a_run_changed_is_not_left_in_an_object(p):
    files = {
        ".gitignore": "build/\nmade.h\n",
        "main.c": f'#include "made.h"\nint main(void) {{ return CODE; }}\n{NOTES}',
        "CMakeLists.txt": "cmake_minimum_required(VERSION 3.16)\nproject(a C)\nadd_executable(main main.c)\n",
        "other.c": NOTES,
    }
    p.start(files)
    p.write("made.h", "#define CODE 0\n")
    p.run("cmake", "-S", ".", "-B", "build").check_returncode()
    p.source = "other.c"
    p.play({1: note(1), 2: note(2), 3: note(3)}, until=3)
    generate = "if grep -q 'remark 2' other.c; then echo '#define CODE 1' > made.h; fi"
    p.blames(2, f"{generate}; cmake --build build && build/main", QUICK)


@needs("cargo", "git")
def test_cargo_builds_no_foreign_crate_and_no_state_gets_anothers_program(p):
    p.env["RUSTUP_HOME"] = RUSTUP_HOME
    foreign = p.base / "foreign"
    (foreign / "src").mkdir(parents=True)
    (foreign / "Cargo.toml").write_text('[package]\nname = "foreign"\nversion = "1.0.0"\n')
    (foreign / "src/lib.rs").write_text("pub const THREE: i32 = 3;\n")
    for arguments in (["init", "-q"], ["add", "-A"], ["commit", "-qm", "Start"]):
        p.git(*arguments, cwd=foreign)
    wrapper = p.base / "rustc"
    wrapper.write_text(f'#!/bin/sh\ncase "$*" in *"--crate-name foreign"*) printf . >> {p.counter};; esac\nexec "$@"\n')
    wrapper.chmod(0o755)
    p.env["RUSTC_WRAPPER"] = str(wrapper)
    p.source = "src/main.rs"
    manifest = f'[package]\nname = "own"\nversion = "1.0.0"\n[dependencies]\nforeign = {{ git = "file://{foreign}" }}\n'
    main = f"extern crate foreign;\nfn main() {{ assert_eq!(foreign::THREE, 1 + 2); }}\n{NOTES}"
    p.start({".gitignore": "target/\nCargo.lock\n", "Cargo.toml": manifest, p.source: main})
    p.play({1: lambda: p.add("data.txt", ""), 2: ("1 + 2", "1 - 2"), 3: note(3)}, until=3)
    p.run("cargo", "build").check_returncode()
    p.blames(2, "test ! -e target/debug/own && cargo run", QUICK)
    assert p.runs() == 1  # The user's own build.
