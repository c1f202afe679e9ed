"""The values of secrets are in nothing that is stored or shown."""

import json
from urllib.parse import quote, quote_plus

import pytest

from shadow.known_secrets import Secrets
from shadow.secret_shapes import secrets_in_command
from tests.support.project import ASSERTS, BUG, CALC, CHECK, undone

PASSWORD = "plum-otter-carousel"
AWKWARD = "p@ss/w\"ord 'é\\9+Zq7xK2mV"


def hiding(**variables):
    secrets = Secrets()
    secrets.learn_variables(variables)
    return secrets.hidden


def stored(p):
    """All of the store but the snapshots, which are exact."""
    folder = p.root / ".git/culprit-mcp"
    files = (file for file in folder.rglob("*") if file.is_file() and folder / "git" not in file.parents)
    return b"".join(file.read_bytes() for file in files).decode(errors="replace")


@pytest.mark.parametrize(
    "form", [AWKWARD, quote(AWKWARD, safe=""), quote_plus(AWKWARD), json.dumps(AWKWARD)[1:-1], repr(AWKWARD)[1:-1]]
)
def test_a_value_is_hidden_however_it_is_escaped(form):
    assert hiding(DB_PASS=AWKWARD)(f"as <{form}> failed") == "as <[redacted]> failed"


@pytest.mark.parametrize(
    ("text", "shown"),
    [
        ("assert 'plum-ot...rousel' == ''", "assert '[redacted]...[redacted]' == ''"),
        ("as plum-otte\n[… 9 bytes cut …]\nr-carousel!", "as [redacted]\n[… 9 bytes cut …]\n[redacted]!"),
        ("as plum-otter-carou\nsel", "as [redacted]\nsel"),
        ("a plum-otter swims", "a plum-otter swims"),
    ],
)
def test_what_a_cut_leaves_of_a_value_is_hidden(text, shown):
    assert hiding(PGPASSWORD=PASSWORD)(text) == shown


def test_the_password_in_a_url_and_each_line_of_a_key_are_hidden():
    key = "-----BEGIN PRIVATE KEY-----\nMIIEvQIBADANBgkqhkiG9w0B\nAQEFAASCBKcwggSjAgEAAoIB\n-----END PRIVATE KEY-----"
    hidden = hiding(DATABASE_URL="postgres://app:s3cr%40t-9@db/shop", SIGNING_KEY=key)
    assert hidden("app s3cr@t-9 db\n+AQEFAASCBKcwggSjAgEAAoIB\n") == "app [redacted] db\n+[redacted]\n"


def test_short_and_common_values_leave_output_alone():
    hidden = hiding(
        TOKEN="1",
        PASSWORD="test",
        POSTGRES_PASSWORD="postgres",
        SSH_AUTH_SOCK="/tmp/ssh-XXXXaB3dE9/agent.1",
        TOKENIZERS_PARALLELISM="false",
        MAX_TOKENS="100000",
        KEY="/a/path",
        CACHE_KEY="linux-py311",
        DB_PASSWORD="calculator",
    )
    text = "1 failed: test_calculator[postgres] in calculator.py, /a/path /tmp/ssh-XXXXaB3dE9/agent.1 false"
    assert hidden(f"{text} 100000 linux-py311 as calculator.") == f"{text} 100000 linux-py311 as [redacted]."


@pytest.mark.parametrize(
    ("command", "secrets"),
    [
        ("PGPASSWORD=swordfish pytest;ls", ["swordfish"]),
        ("./it --token swordfish --api-key='two words' -v", ["swordfish", "two words"]),
        ("psql postgres://app:hunter2@db/x", ["hunter2"]),
        (
            "curl -u me:hunter2 -H 'X-Api-Key: swordfish' 'http://x/?token=abc123&a=1'",
            ["abc123", "hunter2", "swordfish"],
        ),
        ("mysql -uroot -phunter2 shop", ["hunter2"]),
        ('TOKEN=$OTHER PASSWORD="$(cat x)" KEY=/a/path SECRET=test pytest --token-file keys.txt -k token', []),
        ("pytest --auth tests/test_login.py && python -c 'sorted(x, key=length); f(token=access)'", []),
    ],
)
def test_secrets_typed_into_a_command(command, secrets):
    assert secrets_in_command(command) == secrets


@pytest.mark.parametrize("source", ["environment", "services/api/.env.local"])
def test_a_value_is_in_nothing_that_is_stored_or_shown(p, source):
    script = f'[ -e {source} ] && . ./{source}; echo "cannot connect as app/$PGPASSWORD"; {CHECK}'
    p.start({"run.sh": script})
    if source == "environment":
        p.env["PGPASSWORD"] = PASSWORD
    else:
        p.write(source, f"export PGPASSWORD='{PASSWORD}' # local\n")
    p.hook("UserPromptSubmit", prompt=f"Log in with {PASSWORD}")
    p.edits = 1
    p.edit((BUG[0], f"{BUG[1]}  # {PASSWORD}"))
    p.agent_runs("sh run.sh")
    shown = [p.cli("bisect", "--deterministic"), p.cli("show", 1), p.cli("fix-it"), p.cli("verify-fix", exits=1)]
    shown += [p.cli("report"), p.cli("report", "--format", "html"), p.cli("revert", 1, "--dry-run")]
    for text in map(json.dumps, shown):
        assert ("[redacted]" in text, "otter" in text) == (True, False)
    assert "otter" not in stored(p)
    p.cli("revert", 1)
    p.cli("revert", 2)
    assert PASSWORD in p.read(CALC)


def needs_the_password(p, files=None):
    check = "import os\nprint(typed := os.environ['PGPASSWORD'])\nassert typed[::-1] == 'lesuorac-retto-mulp'\n"
    p.start({"check.py": p.count + check + ASSERTS} | (files or {}))
    p.play({3: BUG}, until=6)


def test_a_typed_secret_is_used_but_not_stored_and_can_be_given_again(p):
    needs_the_password(p)
    stopped = p.cli("bisect", f"PGPASSWORD={PASSWORD} {CHECK} | tail", "--max-runs", 3, exits=1)
    assert stopped["check"] == f"PGPASSWORD=[redacted] {CHECK} | tail"
    assert "set CULPRIT_SECRET_1 to it" in p.refused("resume")
    assert "put the secret back" in p.refused("bisect", stopped["check"])
    p.env["CULPRIT_SECRET_1"] = PASSWORD
    result = p.cli("resume")
    assert (result["culprit"]["edit"], result["notes"], result["runs"]) == (3, [], p.runs())
    p.edit(undone(BUG))
    assert p.cli("verify-fix")["status"] == "verified_fix"
    del p.env["CULPRIT_SECRET_1"]
    assert "set CULPRIT_SECRET_1 to it" in p.refused("verify-fix")
    assert "otter" not in json.dumps([stopped, result, p.cli("report"), p.cli("fix-it")]) + stored(p)


@pytest.mark.parametrize("source", ["environment", "settings"])
def test_a_typed_secret_is_taken_again_from_where_it_came(p, source):
    command = f"PGPASSWORD={PASSWORD} {CHECK}"
    needs_the_password(p, {"culprit-mcp.toml": f"command = '''{command}'''\n"} if source == "settings" else {})
    p.env |= {"DB_SECRET": PASSWORD} if source == "environment" else {}
    p.cli("bisect", *([command] if source == "environment" else []), "--max-runs", 2, exits=1)
    assert p.cli("resume")["culprit"]["edit"] == 3
    assert "otter" not in stored(p)
