"""What counts as a task, and how a suite that cannot pass is stopped."""

import json

import pytest

from culprit_mcp.checks.suite.layouts import tasks_in_a_folder
from tests.support.evals import small_suite
from tests.support.project import PYTHON

FAILS_WHEN_BAD = "grep -q good mode.txt"


@pytest.mark.parametrize(
    ("names", "command", "tasks"),
    [
        ("a.json b.json fixtures/a.json fixtures/c.csv", "{task}", "a.json b.json"),
        ("a.json b.json a/input.txt b/input.txt", "{task}", "a.json b.json"),
        ("a.json b.json images/c.png more/d.json", "{task}", "a.json b.json more/d.json"),
        ("math/a.json code/b.py", "{task}", "code/b.py math/a.json"),
        ("data/a.json data/b.json", "{task}", "data/a.json data/b.json"),
        ("run.py a/task.md a/tests/x.py b/task.md heldout/c/task.md", "{task}", "a b heldout/c"),
        ("easy/a/task.md hard/b/task.md", "{id}", "easy/a hard/b"),
        ("a/one.txt b/two.txt shared/x", "cat {task}/*", "a b"),
    ],
)
def test_which_files_or_folders_are_tasks(names, command, tasks):
    found = tasks_in_a_folder(names.split(), command, top_level_only=False)
    assert [str(task.path) for task in found] == tasks.split()
    assert [task.is_heldout for task in found] == ["heldout" in task for task in tasks.split()]


def test_a_folder_for_each_task(p):
    files = {f"suite/{task}/{name}": task for task in ("a", "b", "heldout/c") for name in ("ask.txt", "want.txt")}
    search, culprit = small_suite(p, f'cmp "$1/ask.txt" "$1/want.txt" && {FAILS_WHEN_BAD}', 0, files, task="{task}")
    result = p.cli(*search)
    assert (result["culprit"]["commit"], result["failing_tests"]) == (culprit, ["a", "b"])


def test_one_file_of_json_lines(p):
    lines = [{"id": "../a b", "needs": "good"}, {"needs": " "}, {"task_id": 7, "needs": "good", "heldout": True}]
    runner = "import json, sys; sys.exit(json.load(open(sys.argv[1]))['needs'] not in open('mode.txt').read())"
    files = {"tasks.jsonl": "\r\n".join(map(json.dumps, lines))}
    search, culprit = small_suite(p, f'{PYTHON} -S -c "{runner}" "$1"', 0, files, task="{task}")
    result = p.cli(*search, "--suite", "tasks.jsonl")
    assert (result["culprit"]["commit"], result["failing_tests"]) == (culprit, ["../a b"])
    p.write("mode.txt", "good again")
    assert "1 held-out task" in json.dumps(p.cli("verify-fix"))


@pytest.mark.parametrize(("script", "runs"), [("echo \"KeyError: 'TOKEN'\"; exit 1", 6), ("echo KeyErr; exit 1", 19)])
def test_a_suite_in_which_nothing_passes_stops_early(p, script, runs):
    search, _ = small_suite(p, script, tasks=40)
    result = p.cli(*search, exits=1)
    assert (result["status"], result["runs"], "KeyErr" in result["output"]) == ("never_passed", runs, True)
    assert "good" not in [state["verdict"] for state in result["timeline"]]
    assert "--no-staged runs them all" in " ".join(result["notes"])


def test_failing_first_tasks_do_not_stop_a_suite(p):
    search, culprit = small_suite(p, f"case $1 in t3?) {FAILS_WHEN_BAD};; *) exit 1;; esac", tasks=40)
    assert p.cli(*search, "--deterministic")["culprit"]["commit"] == culprit
