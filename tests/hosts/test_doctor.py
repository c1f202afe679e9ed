import json
import shutil
from pathlib import Path

import pytest

from culprit_mcp.hosts.doctor import diagnose
from shadow.gaps import log_gap
from tests.hosts.test_install import CLAUDE, install


def problem(project, *names):
    (only,) = diagnose(project, names).problems
    return only


def test_a_healthy_project(p, project):
    assert "culprit-mcp install" in p.cli("doctor", exits=1)["problems"][0]
    install(project, "claude-code")
    p.event("SessionStart")
    p.add(".env", "KEY=1\n")
    p.play({}, until=2)

    done = p.run("culprit-mcp", "doctor")

    assert done.returncode == 0
    for fact in ("wired (project), trusted, last recorded", "Last snapshot  1,", ".env (secret)", "listed 8 tools"):
        assert fact in done.stdout


@pytest.mark.parametrize(
    ("change", "remedy"),
    [
        (('"PostToolUseFailure"', '"Other"'), "Run `culprit-mcp install claude-code`"),
        (("/culprit-mcp-hook", "/moved/culprit-mcp-hook"), "Run `culprit-mcp install claude-code`"),
        (('"permissions"', '"disableAllHooks": true, "permissions"'), "Remove disableAllHooks"),
        (('"permissions"', "permissions"), "correct it"),
    ],
)
def test_wiring_that_was_undone(p, project, change, remedy):
    install(project, "claude-code")
    p.prompt()
    p.replace(change, CLAUDE)
    assert remedy in problem(project)
    if "install" in remedy:
        install(project, "claude-code")
        assert diagnose(project, []).problems == []


@pytest.mark.parametrize(
    ("host", "path", "answer"),
    [("pi", ".pi/agent/trust.json", True), ("gemini-cli", ".gemini/trustedFolders.json", "TRUST_FOLDER")],
)
def test_trust(p, project, host, path, answer):
    install(project, host)
    assert "not trusted" in problem(project)
    (p.home / path).parent.mkdir(parents=True)
    (p.home / path).write_text(json.dumps({str(p.base): answer}))
    assert diagnose(project, []).problems == []


def test_only_a_host_that_is_asked_about_must_be_wired(p, project):
    install(None, "opencode")
    (p.home / ".cursor").mkdir()
    diagnosis = diagnose(project, [])
    assert [(health.host, health.wired) for health in diagnosis.hosts] == [("opencode", ["user"]), ("cursor", [])]
    assert diagnosis.problems == []
    assert "culprit-mcp install cursor" in problem(project, "cursor")


def test_a_failure_is_a_problem_until_recording_resumes(p, project):
    install(project, "opencode")
    log_gap(project.state_dir, "the disk is full")
    assert "the disk is full" in problem(project)
    p.event("SessionStart")
    diagnosis = diagnose(project, [])
    assert (diagnosis.problems, diagnosis.last_failure.reason) == ([], "the disk is full")


@pytest.mark.parametrize("part", ["git/objects", "timeline.db"])
def test_a_damaged_store(p, project, part):
    install(project, "opencode")
    p.event("SessionStart")
    path = Path(project.state_dir, part)
    shutil.rmtree(path) if path.is_dir() else path.write_text("not a database" * 100)
    assert "culprit-mcp gc" in problem(project)


def test_a_server_that_cannot_start(p, project):
    install(project, "opencode")
    (p.base / "mcp.py").write_text("raise ImportError('a broken dependency')")
    p.env["PYTHONPATH"] = str(p.base)
    (said,) = p.cli("doctor", exits=1)["problems"]
    assert "does not list its tools (ImportError: a broken dependency)" in said
