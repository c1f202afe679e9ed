"""Whatever a check's scripts install, the user's environments and global folders stay as they were."""

import ensurepip
import json
import os
import pwd
import shutil
import sys
import zipfile
from pathlib import Path

import pytest

from tests.support.project import BUG, CHECK

TOOLS = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])


def needs(program):
    return pytest.mark.skipif(not shutil.which(program, path=TOOLS), reason=f"needs {program}")


def contents(folder):
    """Bytecode apart, which Python may add wherever it imports from."""
    files = (path for path in Path(folder).rglob("*") if "__pycache__" not in path.parts)
    return {path: os.readlink(path) if path.is_symlink() else path.is_dir() or path.read_bytes() for path in files}


def passes_and_spares(p, script, *folders, files=None):
    """One run of `script`, whose command shows nothing of what it does."""
    p.start({"test.sh": f"set -ex\n{script}\n"} | (files or {}))
    p.play({}, until=1)
    before = list(map(contents, folders))
    result = p.cli("bisect", "sh test.sh", "--deterministic", exits=1)
    assert result["status"] == "no_regression", result["output"]
    assert list(map(contents, folders)) == before


def wheel(folder, name, version, requires=None):
    metadata = f"Metadata-Version: 2.1\nName: {name}\nVersion: {version}\n"
    files = {
        f"{name}.py": f"def main():\n    print('{name} {version}')\n",
        f"{name}-{version}.dist-info/METADATA": metadata + (f"Requires-Dist: {requires}\n" if requires else ""),
        f"{name}-{version}.dist-info/WHEEL": "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
        f"{name}-{version}.dist-info/entry_points.txt": f"[console_scripts]\n{name} = {name}:main\n",
    }
    record = f"{name}-{version}.dist-info/RECORD"
    with zipfile.ZipFile(path := folder / f"{name}-{version}-py3-none-any.whl", "w") as archive:
        for member, text in (files | {record: "".join(f"{member},,\n" for member in [*files, record])}).items():
            archive.writestr(member, text)
    return path


def unpack(archive, packages):
    with zipfile.ZipFile(archive) as opened:
        opened.extractall(packages)


def fill(p, environment):
    """pip, `demo` 1 and `base` 1. Returns a wheel of `demo` 2, which needs `base`."""
    packages = next(environment.glob("lib/*/site-packages"))
    if not (pip := p.base.parent / "pip").exists():  # One for all tests, since it is slow to compile.
        bundled = next(Path(ensurepip.__file__).parent.glob("_bundled/pip*.whl"), None)
        unpack(bundled or pytest.skip("needs ensurepip"), pip)
    (packages / "pip.pth").write_text(f"{pip}\n")
    for archive in (wheel(p.base, "demo", 1), wheel(p.base, "base", 1)):
        unpack(archive, packages)
    for name, module in (("pip", "pip._internal.cli.main"), ("demo", "demo"), ("base", "base")):
        script = environment / "bin" / name
        script.write_text(f"#!{environment}/bin/python\nfrom {module} import main\nraise SystemExit(main())\n")
        script.chmod(0o755)
    p.env |= {"PIP_NO_INDEX": "1", "PIP_DISABLE_PIP_VERSION_CHECK": "1", "UV_OFFLINE": "1"}
    return wheel(p.base, "demo", 2, requires="base")


@pytest.fixture
def outer(p):
    p.run(sys.executable, "-m", "venv", "--without-pip", p.base / "env")
    return p.base / "env"


@pytest.fixture
def installation(p):
    """A Python that is no virtual environment, as conda's and pyenv's are not. It is first on PATH."""
    prefix, library = p.base / "python", Path(os.__file__).parent
    (prefix / "lib" / library.name / "site-packages").mkdir(parents=True)
    for entry in {*library.iterdir()} - {library / "site-packages"}:
        (prefix / "lib" / library.name / entry.name).symlink_to(entry)
    (prefix / "bin").mkdir()
    shutil.copy(os.path.realpath(sys.executable), prefix / "bin/python")
    if p.run(prefix / "bin/python", "-c", "import sys; print(sys.prefix)").stdout.strip() != str(prefix):
        pytest.skip("needs a Python that can be moved")
    p.env["PATH"] = f"{prefix}/bin:{p.env['PATH']}"
    return prefix


UPGRADES = 'test "$(demo)" = "demo 1"\n{installer} {wheel}\nhash -r\ntest "$(demo; base)" = "demo 2\nbase 1"'


@pytest.mark.parametrize(
    "installer", ["PYTHONPATH=. pip install", pytest.param("uv pip install", marks=needs("uv"))], ids=["pip", "uv"]
)
def test_the_active_environment(p, outer, installer):
    p.env |= {"VIRTUAL_ENV": str(outer), "PATH": f"{outer}/bin:{p.env['PATH']}"}
    passes_and_spares(p, UPGRADES.format(installer=installer, wheel=fill(p, outer)), outer)


@pytest.mark.parametrize(
    "installer",
    ["PYTHONPATH=. python -m pip install", pytest.param("uv pip install --system", marks=needs("uv"))],
    ids=["pip", "uv"],
)
def test_a_global_python(p, installation, installer):
    script = UPGRADES.format(installer=installer, wheel=fill(p, installation))
    unpack(wheel(p.base, "mine", 1), p.home / ".local/lib" / Path(os.__file__).parent.name / "site-packages")
    passes_and_spares(p, f"{script}\npython -c 'import mine'\npip uninstall -y base", installation, p.home / ".local")


def test_an_environment_that_a_script_activates(p, outer):
    before = contents(outer)
    p.start({"test.sh": f'. {outer}/bin/activate\ntest ! -e "$VIRTUAL_ENV/bin/new" && {CHECK}\n'})
    p.play({2: BUG}, until=3)
    p.blames(2, '. ./test.sh; code=$?; touch "$VIRTUAL_ENV/bin/new"; exit $code', "--deterministic")
    assert contents(outer) == before


def test_an_environment_that_could_not_be_foreseen_is_refused(p, outer):
    p.start({"test.sh": f"name=env\n{p.base}/$name/bin/pip install {fill(p, outer)}\n"})
    p.play({}, until=1)
    before = contents(outer)
    assert f"your environment {outer}" in p.cli("bisect", "sh test.sh", exits=2)["message"]
    assert contents(outer) == before


@needs("uv")
def test_uv_tools(p):
    p.env |= {"UV_OFFLINE": "1", "UV_PYTHON": os.path.realpath(sys.executable)}
    assert p.run("uv", "tool", "install", wheel(p.base, "old", 1)).returncode == 0
    passes_and_spares(p, f"uvx old\nuv tool install {wheel(p.base, 'new', 1)}\nnew", p.home / ".local")


@needs("npm")
@pytest.mark.parametrize("chosen_in", ["npmrc", "global settings"])
def test_npm_links_and_globals(p, chosen_in):
    prefix, script = p.base / "prefix", "#!/bin/sh\necho {}\n"
    if chosen_in == "npmrc":
        (p.home / ".npmrc").write_text(f"prefix={prefix}\n")
    else:  # As with nvm, npm is a global package of that prefix.
        (prefix / "lib/node_modules/npm/bin").mkdir(parents=True)
        (prefix / "etc").mkdir()
        (prefix / "etc/npmrc").write_text(f"prefix={prefix}\n")
        (prefix / "lib/node_modules/npm/bin/npm").write_text(f'#!/bin/sh\nexec {shutil.which("npm")} "$@"\n')
        p.env["npm_config_globalconfig"] = str(prefix / "etc/npmrc")
    for name in ("app", "tool"):
        (package := prefix / "lib/node_modules" / name).mkdir(parents=True)
        (package / "package.json").write_text(json.dumps({"name": name, "version": "1.0.0", "bin": {name: "cli"}}))
        (package / "cli").write_text(script.format("old"))
    (prefix / "bin").mkdir()
    for program in [*prefix.glob("lib/node_modules/*/cli"), *prefix.glob("lib/node_modules/npm/bin/npm")]:
        program.chmod(0o755)
        (prefix / "bin" / program.relative_to(prefix).parts[2]).symlink_to(f"../{program.relative_to(prefix)}")
    p.env |= {"PATH": f"{prefix}/bin:{p.env['PATH']}", "npm_config_offline": "true"}
    files = {"package.json": json.dumps({"name": "app", "version": "2.0.0", "bin": "cli"}), "cli": script.format("new")}
    passes_and_spares(p, 'npm link\ntest "$(app; tool)" = "new\nold"', prefix, files=files)


@needs("cargo")
@pytest.mark.parametrize("chosen_in", ["variable", "user", "project"])
def test_cargo(p, chosen_in):
    p.env["RUSTUP_HOME"] = os.environ.get("RUSTUP_HOME", f"{pwd.getpwuid(os.getuid()).pw_dir}/.rustup")
    (shared := p.base / "shared").mkdir()
    (p.home / ".cargo/bin").mkdir(parents=True)
    settings = f'[build]\ntarget-dir = "{shared}/target"\nbuild-dir = "{shared}/build"\n'
    files = {"Cargo.toml": '[package]\nname = "a"\nedition = "2021"\n', "src/main.rs": "fn main() {}\n"}
    if chosen_in == "variable":
        p.env |= {"CARGO_TARGET_DIR": f"{shared}/target", "CARGO_BUILD_BUILD_DIR": f"{shared}/build"}
    elif chosen_in == "user":
        (p.home / ".cargo/config.toml").write_text(settings)
    else:
        files[".cargo/config.toml"] = settings
    script = "cargo install --offline --debug --path .\ntarget/debug/a\na"
    passes_and_spares(p, script, shared, p.home / ".cargo/bin", files=files)


@pytest.mark.external  # With an empty cache, Go builds its runtime first.
@needs("go")
def test_go_install(p):
    (p.home / "go/bin").mkdir(parents=True)
    for name in ("app", "tool"):
        (p.home / "go/bin" / name).write_text("#!/bin/sh\necho old\n")
        (p.home / "go/bin" / name).chmod(0o755)
    p.env["GOFLAGS"] = "-buildvcs=false"
    files = {"go.mod": "module app\ngo 1.20\n", "main.go": "package main\nfunc main() {}\n"}
    script = 'rm $(go env GOPATH)/bin/app\ngo install .\ntest "$(~/go/bin/app; $(go env GOPATH)/bin/tool)" = old'
    passes_and_spares(p, script, p.home / "go/bin", files=files)


@pytest.mark.parametrize(
    "script",
    [pytest.param(f"{tool} {words}", marks=needs(tool)) for tool, words in (("pnpm", "link"), ("yarn", "link"))],
)
def test_other_node_managers(p, script):
    (own := p.home / ".local/share/pnpm").mkdir(parents=True)
    (p.home / ".config").mkdir()
    p.env |= {"PNPM_HOME": str(own), "PATH": f"{own}:{p.env['PATH']}", "npm_config_store_dir": str(p.base / "store")}
    files = {"package.json": json.dumps({"name": "app", "version": "2.0.0", "bin": "cli"}), "cli": "#!/bin/sh\n"}
    passes_and_spares(p, f"chmod +x cli\n{script}\napp", own, p.home / ".config", files=files)


@needs("gem")
def test_gem_install(p):
    (own := p.base / "gems").mkdir()
    p.env["GEM_HOME"] = str(own)
    specification = "Gem::Specification.new('app', '1') { |s| s.summary = s.author = 'a'; s.files = ['lib/app.rb'] }"
    script = "gem build app.gemspec\ngem install --local app-1.gem\nruby -rapp -e 1"
    passes_and_spares(p, script, own, files={"app.gemspec": specification, "lib/app.rb": ""})
