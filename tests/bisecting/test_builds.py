"""Build output, generated code and build folders in the copy."""

import os
import shutil

import pytest

from tests.support.project import BUG, CHECK, PYTHON

QUICK = "--deterministic"
needs_node = pytest.mark.skipif(not shutil.which("node"), reason="needs Node")
C_FILES = {
    ".gitignore": "build/\n*.so\n__pycache__/\n",
    "calc.c": "int total(int a, int b) {\n    return a + b;\n}\n" + "".join(f"\n\n\n\n// note {n}\n" for n in range(5)),
    "main.c": "int total(int a, int b);\nint main(void) { return total(2, 3) != 5; }\n",
    "CMakeLists.txt": (
        "cmake_minimum_required(VERSION 3.16)\nproject(calc C)\nenable_testing()\n"
        'if(NOT CHOSEN)\n  message(FATAL_ERROR "the option was lost")\nendif()\n'
        "add_executable(main main.c calc.c)\nadd_test(NAME adds COMMAND main)\n"
    ),
    "meson.build": (
        "project('calc', 'c')\nassert(get_option('buildtype') == 'release', 'the option was lost')\n"
        "test('adds', executable('main', 'main.c', 'calc.c'))\n"
    ),
}


def needs(*programs):
    return pytest.mark.skipif(not all(map(shutil.which, programs)), reason=f"needs {programs}")


def break_c_at_two(p):
    p.source = "calc.c"
    p.play({1: ("note 1", "note one"), 2: ("a + b", "a - b"), 3: ("note 3", "note three")}, until=3)


def retry(p, result):
    """The search again, with the options that the answer gave."""
    options = dict(result["retry"])
    command = options.pop("command")
    flags = [[f"--{name}"] if value is True else [f"--{name}", value] for name, value in options.items()]
    return p.cli("bisect", command, *(word for flag in flags for word in flag))


def monorepo(p):
    p.start(
        {
            ".gitignore": "node_modules/\ndist/\n",
            "packages/util/package.json": '{"main": "dist/index.js", "scripts": {"build": "cp -R src/. dist"}}',
            "packages/util/src/index.js": "exports.one = 1\n",
            "packages/app/package.json": "{}",
            "packages/app/calc.js": "exports.next = (x) => x + require('util-kit').one\n",
            "packages/app/test.js": "require('assert').strictEqual(require('./calc').next(1), 2)\n",
        }
    )
    (p.root / "node_modules").mkdir()
    (p.root / "node_modules/util-kit").symlink_to("../packages/util")
    p.agent_runs("cd packages/util && npm run build")


@needs_node
def test_a_package_whose_sources_nobody_touched_keeps_its_build(p):
    monorepo(p)
    p.play({2: lambda: p.edit(("x + ", "x - "), path="packages/app/calc.js")}, until=3)
    p.agent_runs("cd packages/util && npm run build")
    p.blames(2, "node packages/app/test.js", QUICK)


@needs_node
@pytest.mark.parametrize("seen", [True, False])
def test_a_package_that_was_edited_and_rebuilt_needs_its_build_as_the_setup(p, seen):
    monorepo(p)
    p.play({2: lambda: p.edit(("1", "2"), path="packages/util/src/index.js")}, until=3)
    if seen:
        p.agent_runs("npm --prefix packages/util run build 2>&1 | tail -1")
        p.agent_runs("node packages/app/test.js 2>&1 | tail -30")
    else:
        p.run("npm", "--prefix", "packages/util", "run", "build")

    result = p.cli("bisect", "node packages/app/test.js", exits=2)

    assert (result["runs"] <= 3, "packages/util/dist" in result["cause"], "--link" in result["card"]) == (1, 1, 0)
    builds = {True: "npm --prefix packages/util run build", False: "(cd packages/util && npm run build)"}
    assert result["retry"]["setup"] == builds[seen]
    assert retry(p, result)["culprit"]["edit"] == 2


def test_generated_code_is_never_silently_todays(p):
    generate = "sh generate.sh"
    files = {
        "schema.txt": "LIMIT = 3\n",
        "generate.sh": "mkdir -p app/made && cp schema.txt app/made/client.py\n",
        ".gitignore": "__pycache__/\napp/made/\n",
        "check.py": "from app.made.client import LIMIT\nassert LIMIT == 3\n",
    }
    p.start(files)
    p.play({2: lambda: p.edit(("3", "4"), path="schema.txt")}, until=4)
    p.agent_runs(generate)
    p.agent_runs(CHECK)

    result = p.cli("bisect", CHECK, exits=2)

    assert (result["runs"], result["retry"]["setup"]) == (2, generate)
    assert "today's app/made/client.py" in result["message"]
    assert retry(p, result)["culprit"]["edit"] == 2


@needs("cc")
@pytest.mark.parametrize("late_test", [False, True])
def test_an_extension_built_in_place(p, late_test):
    test = "import ctypes\nassert ctypes.CDLL('./calc.so').total(2, 3) == 5\n"
    build, check = "cc -shared -fPIC -o calc.so calc.c", f"{PYTHON} -S tests/test_calc.py"
    p.start(C_FILES | {"tests/test_calc.py": "import ctypes\n" if late_test else test})
    p.agent_runs(build)
    p.agent_runs(check)
    break_c_at_two(p)
    if late_test:
        p.add("tests/test_calc.py", test)
    p.agent_runs(build)

    result = p.cli("bisect", check, QUICK, exits=2)

    assert (result["culprit"], result["retry"]["setup"]) == (None, build)
    assert retry(p, result)["culprit"]["edit"] == 2


@needs("cmake", "cc", "make")
@pytest.mark.parametrize(
    ("folder", "command"),
    [
        ("build", "cmake --build build 2>&1 | tail -3 && ctest --test-dir build | tail"),
        ("build", "cd build && ctest"),
        ("not-ignored", "sh run.sh"),
        ("../beside", "make -C ../beside && ../beside/main"),
    ],
)
def test_a_cmake_folder_builds_each_states_sources(p, folder, command):
    p.create(C_FILES | {"run.sh": f"cd {folder} && make && ./main\n"})
    p.agent_runs(f"cmake -B {folder} -DCHOSEN=ON && cmake --build {folder}")
    break_c_at_two(p)
    p.agent_runs(f"cmake --build {folder}")
    before = p.files(), p.run("ls", "-lR", "--full-time", folder).stdout
    p.blames(2, command, QUICK)
    assert (p.files(), p.run("ls", "-lR", "--full-time", folder).stdout) == before


@needs("meson", "ninja", "cc")
def test_a_meson_folder_builds_each_states_sources(p):
    p.create(C_FILES)
    p.agent_runs("meson setup builddir --buildtype release && meson test -C builddir")
    break_c_at_two(p)
    before = p.files()
    p.blames(2, "meson test -C builddir | tail", QUICK)
    assert p.files() == before


@needs("make")
def test_a_build_folder_with_a_makefile_of_its_own(p):
    p.start({".gitignore": "__pycache__/\nbuild/\n"})
    p.write("build/Makefile", f"check:\n\tcd '{p.root}' && {CHECK}\n")
    p.play({2: BUG}, until=3)
    p.blames(2, "make -C build check", QUICK)


def test_a_state_that_was_seen_to_pass_and_does_not_stops_the_search(p):
    service = p.base / "service"
    service.touch()
    command = f"{PYTHON} -S -c \"import os; assert os.path.exists('{service}'), 'refused'\""
    p.start()
    p.play({}, until=2)
    p.agent_runs(command)
    p.play({}, until=12)
    service.unlink()
    p.agent_runs(command)

    result = p.cli("bisect", exits=2)

    assert (result["runs"], result["message"].startswith("The check passed for you at edit 2,")) == (3, True)
    assert "outside the project's files" in result["cause"]
    assert p.cli("resume", exits=1)["status"] == "never_passed"


def test_a_needed_file_that_looks_like_a_log_is_named(p):
    p.start({".gitignore": "*.log\n__pycache__/\n"})
    p.write("sample.log", "x")
    p.play({2: BUG}, until=3)
    result = p.cli("bisect", f"cat sample.log && {CHECK}", exits=2)
    assert (result["runs"], result["retry"]["pin"]) == (1, ["sample.log"])
    p.blames(2, result["retry"]["command"], "--pin", "sample.log", QUICK)


def test_a_missing_file_elsewhere_is_not_taken_for_the_projects_cache(p):
    p.start({".gitignore": ".cache/\n__pycache__/\n"})
    p.write(".cache/entry", "x")
    p.play({2: ("return sum(xs)", f"return open('{p.home}/.cache/entry')")}, until=3)
    p.blames(2, CHECK, QUICK)


@pytest.mark.parametrize(
    "reach",
    [
        "open('../my lib/units.py'); sys.path.append('../my lib')",
        "sys.path.append('../lib')",
        "sys.path.append(os.path.join('..', 'lib'))",
        "sys.path.append('../../far/lib')",
    ],
)
def test_a_dependency_beside_the_project_is_copied(p, reach):
    (p.base / "work").mkdir()
    p.root = p.root.rename(p.base / "work/my project")
    places = ["../lib", "../my lib", "../../far/lib"]
    for place in places:
        p.write(f"{place}/units.py", "")
    uses = f"import os, sys\n{reach}\nimport units\nopen(units.__file__ + '.used', 'w')\n"
    p.start({"prelude.py": uses, "check.py": "import prelude, app.calc\nassert app.calc.total([2, 3]) == 5\n"})
    p.play({2: BUG}, until=3)
    p.blames(2, CHECK, QUICK)
    assert [os.listdir(p.root / place) for place in places] == [["units.py"]] * 3
