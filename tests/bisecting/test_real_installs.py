"""Projects installed by the real package managers, from their registries."""

import json
import os
import sys

import pytest

from tests.support.project import ASSERTS, BUG

pytestmark = pytest.mark.external
BACKENDS = {
    "setuptools": "setuptools.build_meta",
    "hatchling": "hatchling.build",
    "poetry-core": "poetry.core.masonry.api",
}


def python_project(p, backend, folder, extra=""):
    # Registry settings and certificates come from the real environment.
    p.env = {name: value for name, value in os.environ.items() if name != "VIRTUAL_ENV"} | p.env
    p.source = f"{folder}/calc.py"
    settings = (
        '[project]\nname = "app"\nversion = "1"\nrequires-python = ">=3.11"\ndependencies = ["six==1.16.0"]\n'
        f'[build-system]\nrequires = ["{backend}"]\nbuild-backend = "{BACKENDS[backend]}"\n{extra}'
    )
    files = {"pyproject.toml": settings, f"{folder}/__init__.py": "import six\n", "tests/check.py": ASSERTS}
    p.create(files | {".gitignore": ".venv/\n__pycache__/\n*.egg-info/\n"})


def must(p, command):
    done = p.run("sh", "-c", command, timeout=600)
    assert done.returncode == 0, done.stderr
    return done.stdout.strip()


def finds_the_bug_and_changes_nothing(p, *commands):
    p.event("SessionStart")
    p.play({2: BUG}, until=4)
    before = p.files()
    for command in commands:
        p.blames(2, command, "--deterministic")
    assert p.files() == before


@pytest.mark.parametrize(
    ("folder", "extra"),
    [("src/app", ""), ("lib", '[tool.setuptools]\npackages = ["app"]\npackage-dir = {app = "lib"}\n')],
    ids=["pth", "finder"],
)
def test_pip(p, folder, extra):
    python_project(p, "setuptools", folder, extra)
    must(p, f"'{sys.executable}' -m venv .venv && .venv/bin/pip install -qe .")
    assert bool(list(p.root.glob(".venv/lib/*/site-packages/*finder.py"))) == bool(extra)
    finds_the_bug_and_changes_nothing(
        p, "python tests/check.py", "source .venv/bin/activate && pip uninstall -qy pip && python tests/check.py"
    )


def test_uv(p):
    python_project(p, "hatchling", "src/app")
    must(p, f"uv sync -q --python '{sys.executable}'")
    finds_the_bug_and_changes_nothing(p, "uv run tests/check.py", "uv sync --reinstall && uv run tests/check.py")


def test_poetry_with_its_environment_elsewhere(p):
    python_project(p, "poetry-core", "src/app")
    must(
        p,
        f"uv venv -q {p.base}/tools && uv pip install -q -p {p.base}/tools 'poetry>=2,<3' && ln -s "
        f"{p.base}/tools/bin/poetry {p.home}",
    )
    p.env["PATH"] += f":{p.home}"
    environment = must(p, "poetry install -q && poetry env info --path")
    pointers = f"cat '{environment}'/lib/*/site-packages/app.pth; ls '{environment}/..'"
    before = must(p, pointers)
    finds_the_bug_and_changes_nothing(
        p, "poetry run python tests/check.py", "poetry install && poetry run python tests/check.py"
    )
    assert must(p, pointers) == before


def test_npm_workspaces(p):
    p.env = dict(os.environ) | p.env
    p.source = "packages/calc/index.js"
    source = (
        "const sum = (xs) => xs.filter(require('is-number')).reduce((a, b) => a + b), len = (xs) => xs.length;\n"
        "module.exports = (xs) => { return sum(xs); };\n"
    )
    files = {
        "package.json": json.dumps({"workspaces": ["packages/*"], "scripts": {"test": "node --test test.js"}}),
        "packages/calc/package.json": json.dumps(
            {"name": "calc", "version": "1.0.0", "dependencies": {"is-number": "7.0.0"}}
        ),
        p.source: source + "".join(f"\n\n// size = {number}\n" for number in range(5)),
        "test.js": "require('node:test')('total', () => require('assert').equal(require('calc')([1, 2, 3]), 6));\n",
    }
    p.create(files)
    must(p, "npm install --no-audit --no-fund")
    finds_the_bug_and_changes_nothing(p, "npm test", "npm ci --prefer-offline --no-audit && npm test")
