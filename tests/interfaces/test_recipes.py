"""Follows the recipes of docs/extending.md in a copy of the source."""

import json
import re
import shutil
import sys
from pathlib import Path

import pytest

from tests.support.project import BUG, CALC

ROOT = Path(__file__).parents[2]
MODULE = re.compile(r"^```python\n# (\S+\.py)\n(.*?)^```$", re.MULTILINE | re.DOTALL)
# Each registry, the module to import into it, and the texts that are changed in it.
REGISTRATIONS = [
    ("shadow/adapters/__init__.py", "", {"\n}\n": '\n    "acme": lambda payload: "acme_version" in payload,\n}\n'}),
    (
        "culprit_mcp/checks/runners/registry.py",
        "from culprit_mcp.checks.runners import minitest",
        {"cargo.RUNNER,": "cargo.RUNNER, minitest.RUNNER,"},
    ),
    (
        "culprit_mcp/histories/priors/__init__.py",
        "from culprit_mcp.histories.priors import deletions",
        {"CLUES: list[Clue] = [": "CLUES: list[Clue] = [deletions,"},
    ),
    (
        "culprit_mcp/request.py",
        "from culprit_mcp.checks.absent.options import ABSENT, AbsentOptions",
        {"KINDS = (": "KINDS = (ABSENT, ", "class Request(": "class Request(AbsentOptions, "},
    ),
    ("culprit_mcp/results/searches.py", "", {"Kind = Literal[": 'Kind = Literal["absent", '}),
]


@pytest.fixture(scope="module")
def source(tmp_path_factory):
    folder = tmp_path_factory.mktemp("extended")
    for package in ("culprit_mcp", "shadow"):
        shutil.copytree(ROOT / package, folder / package)
    for path, code in MODULE.findall((ROOT / "docs/extending.md").read_text()):
        (folder / path).parent.mkdir(exist_ok=True)
        (folder / path).write_text(code)
    for path, new_import, changes in REGISTRATIONS:
        text = (folder / path).read_text()
        for old, new in changes.items():
            assert old in text
            text = text.replace(old, new, 1)
        (folder / path).write_text(f"{new_import}\n{text}")
    return folder


@pytest.fixture
def extended(p, source):
    """Runs the command line of the copy, and returns its JSON."""
    p.env["PYTHONPATH"] = str(source)

    def run(*arguments):
        done = p.run(sys.executable, "-m", "culprit_mcp", *arguments, "--json")
        assert done.returncode == 0, done.stderr
        return json.loads(done.stdout)

    return run


def test_a_host(p, extended):
    p.create()
    assert extended("install", "acme")["hosts"] == ["acme"]
    assert "culprit-mcp-hook" in p.read(".acme/settings.json")
    p.replace(BUG)
    payload = {"acme_version": "1", "event": "tool_done", "session": "s1", "cwd": str(p.root), "tool": "edit"}
    p.run("culprit-mcp-hook", stdin=json.dumps(payload | {"args": {"path": CALC}}))
    assert [(edit["by"], edit["files"]) for edit in extended("log")["edits"]] == [("agent", [CALC])]


def test_a_runner(p, extended):
    output = "  1) Failure:\nCartTest#test_total:\nExpected 6\n\n2 runs, 2 assertions, 1 failures, 0 errors, 0 skips\n"
    p.start({"output.txt": output})
    p.play({2: BUG}, until=3)
    result = extended("bisect", f"grep -q 'sum(xs)' {CALC} || {{ cat output.txt; exit 1; }}", "--deterministic")
    assert (result["culprit"]["edit"], result["failing_tests"]) == (2, ["CartTest#test_total"])


def test_a_clue(p, extended):
    p.start({"data.txt": "1\n"})
    p.play({2: lambda: p.shell((p.root / "data.txt").unlink)}, until=8)
    command = ("bisect", f"cat {CALC} data.txt", "--max-runs", "2", "--no-reuse")

    def chance_of_edit_2():
        result = json.loads(p.run(sys.executable, "-m", "culprit_mcp", *command, "--json").stdout)
        return result["timeline"][2]["probability"]

    with_the_clue = chance_of_edit_2()
    del p.env["PYTHONPATH"]
    assert with_the_clue > 2 * chance_of_edit_2()


def test_a_kind_of_check(p, extended):
    p.start()
    p.play({3: BUG}, until=6)
    result = extended("bisect", "--absent", BUG[1])
    assert (result["kind"], result["culprit"]["edit"]) == ("absent", 3)
    assert extended("revert", "3")["passes"]
    assert extended("verify-fix")["status"] == "verified_fix"
