"""A program that was written against a release goes on working."""

import inspect
import json
import sys
from importlib.metadata import entry_points
from pkgutil import resolve_name

import pytest

from tests.support.evals import FIXTURES
from tests.support.project import BUG, CHECK

RELEASED = [line.split() for line in (FIXTURES / "released-names.txt").read_text().splitlines()]


def released(verb):
    return [pytest.param(name, words, id=name) for name, own_verb, *words in RELEASED if own_verb == verb]


def test_every_name_is_still_there():
    assert all(resolve_name(name) is not None for name, *_ in RELEASED)


@pytest.mark.parametrize(("name", "members"), released("has"))
def test_a_model_keeps_its_fields_and_demands_no_new_one(name, members):
    model = resolve_name(name)
    assert set(members) <= {*model.model_fields, *dir(model)}
    assert {field for field, info in model.model_fields.items() if info.is_required()} <= set(members)


@pytest.mark.parametrize(("name", "arguments"), released("takes"))
def test_a_function_takes_the_calls_that_it_took(name, arguments):
    signature = inspect.signature(resolve_name(name))
    positional = [word.strip("=") for word in arguments if not word.startswith("*")]
    everything = {word.strip("*="): None for word in arguments}
    required = {word.strip("*"): None for word in arguments if not word.endswith("=")}
    assert list(signature.bind_partial(*positional).arguments) == positional
    assert signature.bind(**everything).arguments == everything
    assert signature.bind(**required).arguments == required


def test_the_scripts_keep_their_entry_points():
    scripts = {script.name: script.value for script in entry_points(group="console_scripts")}
    assert (scripts["culprit-mcp"], scripts["culprit-mcp-hook"]) == ("culprit_mcp.cli:main", "shadow.hook:main")


PROGRAM = """
import sys

from culprit_mcp.operations import timeline
from culprit_mcp.operations.bisect import bisect, resume
from culprit_mcp.operations.fix import fix
from culprit_mcp.operations.revert import revert
from culprit_mcp.operations.searches import fix_it, report
from culprit_mcp.operations.verify import verify_fix
from culprit_mcp.operations.workspace import Control, open_workspace
from culprit_mcp.request import load_request
from shadow.errors import UserError

updates = []
control = Control(on_progress=updates.append)
with open_workspace(".") as workspace:
    print(load_request(workspace.root, {"command": sys.argv[1], "timeout": "2m"}).timeout)
    print(timeline.record(workspace, None, None, None, None).status, len(timeline.log(workspace, None).edits))
    stopped = bisect(workspace, {"command": sys.argv[1], "max_runs": 2}, control)
    result = resume(workspace, stopped.search, {}, control)
    print(stopped.status, result.culprit.name, bool(updates), timeline.show(workspace, 3).files)
    print(fix_it(workspace, None)[1].splitlines()[0], report(workspace, None, "markdown").splitlines()[0])
    print(fix(workspace, None, "true", {"attempts": 1}, control).status)
    print(revert(workspace, 3, control).status, verify_fix(workspace, None, {}, control).status)
    print(timeline.gc(workspace, None).dropped_sessions)
    try:
        timeline.show(workspace, 99)
    except UserError:
        print("refused")
"""
# What the program printed with release 0.1.
PRINTED = """\
120.0
unchanged 5
inconclusive edit 3 True ['app/calc.py']
# Repair the regression from edit 3 ## Bisect: edit 3 broke the check
verified_revert
reverted verified_fix
[]
refused
"""


def test_a_program_prints_what_it_did(p):
    p.start()
    p.play({3: BUG}, until=5)
    done = p.run(sys.executable, "-c", PROGRAM, CHECK)
    assert (done.stdout, done.stderr) == (PRINTED, "")


def test_the_command_that_pi_runs(p):
    p.start()
    p.play({3: BUG}, until=5)
    done = p.run(sys.executable, "-m", "culprit_mcp.hosts.pi_command", f"{CHECK} --deterministic")
    assert json.loads(done.stdout)["culprit"]["edit"] == 3
