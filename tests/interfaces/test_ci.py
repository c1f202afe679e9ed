"""`ci`, in the clones that CI jobs get, and the GitHub Action around it."""

import os
import re
import shutil
import sys
from pathlib import Path

import pytest
import yaml

from tests.support.project import BUG, CHECK, HALF_DONE, PYTHON, harmless

ROOT = Path(__file__).parents[2]
ACTION = yaml.safe_load((ROOT / "action.yml").read_text())


def pull_request(p):
    """A branch whose second commit is the bug, merged for the trial as a forge does it. Returns that commit."""
    p.create()
    p.git("config", "uploadpack.allowFilter", "true")
    p.git("checkout", "-qb", "feature")
    p.commits([harmless(1)])
    p.replace(BUG)
    culprit = p.commit("Count @everyone's <b>items</b> (#42)")
    p.commits([harmless(10)])
    p.git("checkout", "-q", "main")
    p.commits([harmless(30)])
    p.git("checkout", "-q", "--detach")
    p.git("merge", "-q", "--no-edit", "feature")
    p.git("update-ref", "refs/pull/42/merge", "HEAD")
    return culprit


def checkout(p, *options):
    """As actions/checkout leaves it: one commit, a detached HEAD and no branch."""
    clone = p.base / "clone"
    p.git("init", "-q", clone)
    p.git("remote", "add", "origin", f"file://{p.root}", cwd=clone)
    p.git("fetch", "-q", "--depth=1", *options, "origin", "refs/pull/42/merge", cwd=clone)
    p.git("checkout", "-q", "FETCH_HEAD", cwd=clone)
    p.env["GITHUB_STEP_SUMMARY"] = str(p.base / "summary.md")
    return clone


def outside_code(markdown):
    return re.sub(r"(?s)(`+).*?\1", "", markdown)


def test_a_shallow_partial_checkout_of_a_pull_request(p):
    culprit = pull_request(p)
    clone = checkout(p, "--filter=blob:none")
    (p.base / "summary.md").write_text("Earlier step")
    result = p.cli("ci", CHECK, "--base", "origin/main", exits=1, cwd=clone)
    assert (result["verdict"], result["culprit"]["commit"]) == ("regression", culprit)
    summary = (p.base / "summary.md").read_text()
    assert summary == f"Earlier step\n{result['report']}"
    assert [text in outside_code(summary) for text in (culprit, "#42", "@everyone", "<b>")] == [
        True,
        True,
        False,
        False,
    ]
    assert p.git("for-each-ref", cwd=clone) == p.git("status", "--porcelain", cwd=clone) == ""


def test_a_clone_that_cannot_be_deepened_says_how(p):
    pull_request(p)
    clone = checkout(p)
    p.git("remote", "set-url", "origin", p.base / "gone", cwd=clone)
    assert "fetch-depth: 0" in p.cli("ci", CHECK, "--base", "HEAD~1", exits=2, cwd=clone)["message"]
    assert "## Cannot tell" in (p.base / "summary.md").read_text()


def test_each_verdict_on_a_red_main(p):
    p.create()
    made = p.commits([harmless(1), BUG, harmless(2), harmless(3), harmless(4)])
    assert p.cli("ci", CHECK, "--base", "HEAD~5", "--head", made[0])["verdict"] == "no_regression"
    assert p.cli("ci", CHECK, "--base", "HEAD~2", exits=2)["verdict"] == "cannot_tell"
    stopped = p.cli("ci", CHECK, "--base", "HEAD~5", "--max-runs", 3, "--no-reuse", exits=1)
    assert (stopped["status"], made[1][:8] in outside_code(stopped["report"])) == ("inconclusive", True)
    assert "such as HEAD~20" in p.refused("ci", CHECK, "--base", "main")
    assert "names no commit" in p.refused("ci", CHECK, "--base", "0" * 40)
    size = ("ci", "wc -c < app/calc.py", "--measure", "output", "--base", made[1])
    assert p.cli(*size, exits=1)["shift"]["interval"] == [4, 4]
    assert p.cli(*size, "--higher-is-better")["verdict"] == "no_regression"


def test_a_slow_check_that_passes_is_run_once(p, monkeypatch):
    from culprit_mcp.operations.ci import ci
    from culprit_mcp.operations.workspace import Control, open_workspace

    base = p.create()
    p.commits([HALF_DONE])
    monkeypatch.setattr("culprit_mcp.checks.command.check._PATIENCE_OF_A_GATE", 0.1)
    with open_workspace(str(p.root)) as workspace:
        assert ci(workspace, base, "HEAD", {"command": "sleep 0.1"}, Control()).runs == 1


def run_steps(p, steps, folder, inputs):
    """As the runner does, for the one kind of expression that the steps use."""
    inputs = {name: own["default"] for name, own in ACTION["inputs"].items()} | inputs
    p.env |= {"RUNNER_TEMP": str(p.base), "GITHUB_ACTION_PATH": str(ROOT), "GITHUB_OUTPUT": str(p.base / "output")}
    for step in steps:
        assert "${{" not in step["run"]
        p.env |= {name: inputs[re.fullmatch(r"\${{ inputs.(\S+) }}", own)[1]] for name, own in step["env"].items()}
        done = p.run("bash", "--noprofile", "--norc", "-eo", "pipefail", "-c", step["run"], cwd=folder, timeout=600)
        if done.returncode:
            break
    return done


def test_the_actions_inputs_stay_text(p):
    culprit = pull_request(p)
    clone = checkout(p)
    (p.base / "culprit-mcp").symlink_to(sys.prefix)
    trap = f"$(touch {p.base}/ran)"
    inputs = {"command": f"{CHECK} # '\"\n", "base": "main", "arguments": f"--timeout=1m\r\n\n --setup true '{trap}'\n"}
    done = run_steps(p, ACTION["runs"]["steps"][1:], clone, inputs)
    assert (done.returncode, culprit in done.stdout) == (1, True), done.stdout
    assert (p.base / "output").read_text().startswith("verdict=regression\nreport=")
    assert run_steps(p, ACTION["runs"]["steps"][1:], clone, inputs | {"base": trap}).returncode == 2
    assert not (p.base / "ran").exists()


@pytest.mark.external
def test_the_recipe_passes_actionlint_and_the_action_installs_itself(p):
    (recipe,) = re.findall(r"(?s)```yaml\n(.*?)```", (ROOT / "docs/ci.md").read_text())
    culprit = pull_request(p)
    p.write(".github/workflows/culprit.yml", re.sub(r"uses: \S+/culprit-mcp@\S+", "uses: ./", recipe))
    # actionlint reads the scripts of workflows only, so the action's own steps are given to it as one.
    steps = [{key: own for key, own in step.items() if key in ("run", "shell")} for step in ACTION["runs"]["steps"]]
    job = {"runs-on": "ubuntu-latest", "steps": steps}
    p.write(".github/workflows/steps.yml", yaml.safe_dump({"on": "push", "jobs": {"steps": job}}))
    shutil.copy(ROOT / "action.yml", p.root)
    tools = ROOT / ".cache/linters/bin"
    linted = p.run(tools / "actionlint", "-shellcheck", tools / "shellcheck")
    assert (linted.returncode, linted.stdout) == (0, "")

    clone = checkout(p)
    p.env = dict(os.environ)  # With this machine's way to the package registry.
    p.env["GITHUB_STEP_SUMMARY"] = str(p.base / "summary.md")
    done = run_steps(p, ACTION["runs"]["steps"], clone, {"command": f"{PYTHON} check.py", "base": "main"})
    assert done.returncode == 1, done.stdout + done.stderr
    assert culprit in (p.base / "summary.md").read_text()
