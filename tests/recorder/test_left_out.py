import os

import pytest

from shadow.gaps import read_gaps
from shadow.redact import excerpt, redact
from tests.support.project import BUG, CALC
from tests.support.snapshots import contents, edits


def test_secrets_dependencies_and_large_files_are_recorded_as_left_out(p):
    p.create({".gitignore": "", "culprit-mcp.toml": 'max_file_size = "4 KB"\n', "fixtures/test.pem": "tracked"})
    for path in (
        ".env",
        "deploy/id_rsa",
        "web/node_modules/a/index.js",
        "py/pyvenv.cfg",
        "py/lib/x.py",
        ".env.example",
    ):
        p.write(path, "x")
    p.write("data.bin", bytes(5000))
    p.event("SessionStart")
    p.edit(BUG)
    assert p.store().left_out() == {
        ".env": "secret",
        "deploy/id_rsa": "secret",
        "web/node_modules/": "dependencies",
        "py/": "dependencies",
        "data.bin": "too large",
    }
    assert set(contents(p)) == {".gitignore", "culprit-mcp.toml", "fixtures/test.pem", ".env.example", "check.py", CALC}
    assert [edit.files for edit in edits(p)] == [[CALC]]


@pytest.mark.parametrize("way", ["ignored", "grown", "fifo"])
def test_a_file_that_leaves_the_snapshots_is_not_deleted(p, way):
    p.create({"culprit-mcp.toml": "max_file_size = 4000\n"})
    p.write("notes", "small")
    if way == "fifo":
        p.git("add", "notes")
    p.event("SessionStart")
    actions = {
        "ignored": lambda: p.write(".git/info/exclude", "notes\n"),
        "grown": lambda: p.write("notes", bytes(5000)),
        "fifo": lambda: ((p.root / "notes").unlink(), os.mkfifo(p.root / "notes")),
    }
    p.shell(actions[way])
    assert (edits(p)[0].files, edits(p)[0].hidden) == ([], ["notes"])
    assert p.cli("revert", 1, exits=1)["status"] == "nothing_to_revert"


@pytest.mark.skipif(not os.geteuid(), reason="root reads everything")
def test_unreadable_files_and_folders_are_left_out(p):
    p.start({"closed/a": "a", "private": "b"})
    p.shell(lambda: [(p.root / name).chmod(0) for name in ("closed", "private")])
    p.shell(lambda: [(p.root / name).chmod(0o700) for name in ("closed", "private")])
    assert [edit.files for edit in edits(p) if edit.files] == []


def test_a_new_file_beside_ignored_ones_is_a_real_addition(p):
    p.create({".gitignore": "*.log\n"})
    p.write("logs/old.log", "x")
    p.event("SessionStart")
    p.add("logs/reader.py", "x = 1\n")
    assert (edits(p)[0].files, edits(p)[0].revealed) == (["logs/reader.py"], [])


def test_a_home_directory_is_refused(p):
    p.create()
    p.env["HOME"] = str(p.root)
    assert "home" in p.refused("record")
    assert p.hook("SessionStart") == ""
    assert not (p.root / ".git/culprit-mcp/git").exists()


def test_a_tree_past_the_file_limit_is_refused(p):
    p.create({"culprit-mcp.toml": "max_files = 3\n"})
    assert "more than 3 files" in p.refused("record")
    p.hook("SessionStart")
    assert "max_files" in read_gaps(p.store().folder)[0].reason


@pytest.mark.parametrize(
    ("text", "secret"),
    [
        ("use sk-ant-api03-abcdefghijklmnopqrstuv now", "abcdefghijklmnop"),
        ("postgres://app:hunter2@db/x", "hunter2"),
        ("Authorization: Bearer abc.def.ghi.jkl.mno", "abc.def"),
        ('{"api_key": "swordfish"}', "swordfish"),
        ("export DB_PASSWORD=swordfish", "swordfish"),
        ("AWS_SECRET_ACCESS_KEY = wJalrXUtnFEMI/K7MDENG", "wJalr"),
        ("my password is hunter22", "hunter22"),
        ("ghp_" + "a1" * 18, "a1a1"),
        ("-----BEGIN RSA PRIVATE KEY-----\nMIIEow", "MIIEow"),
    ],
)
def test_secrets_are_redacted(text, secret):
    assert secret not in redact(text)


@pytest.mark.parametrize(
    "code", ["token = next_token()", "max_tokens = 100000", "password = form.password", "token = tokens[0]"]
)
def test_ordinary_code_is_not_redacted(code):
    assert redact(code) == code


def test_a_prompt_is_stored_capped_and_redacted(p):
    p.start()
    key = "sk-" + "abcdefghij" * 4
    p.event("UserPromptSubmit", prompt=f"{'x' * 480} {key} {'y' * 100_000}")
    p.replace(BUG)
    p.event("PostToolUse", tool_name="Bash", tool_input={"command": f"KEY={key} ./run"})
    assert edits(p)[0].prompt == excerpt(f"{'x' * 480} [redacted] {'y' * 100}")
    stored = b"".join(file.read_bytes() for file in (p.root / ".git/culprit-mcp").glob("*") if file.is_file())
    assert b"sk-abcdef" not in stored
