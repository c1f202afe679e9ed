import base64
import json
import random

import pytest

from shadow import scan
from shadow.secret_files import is_secret_content, is_secret_file
from tests.support.project import ASSERTS, BUG, CHECK
from tests.support.snapshots import contents, edits

BODY = base64.b64encode(random.Random(0).randbytes(48)).decode()


def pem(kind="PRIVATE KEY", body=f"{BODY}\n{BODY}"):
    return f"-----BEGIN {kind}-----\n{body}\n-----END {kind}-----\n"


def test_secret_names():
    names = """.aws/credentials infra/terraform.tfstate terraform.tfstate.backup prod.auto.tfvars .kube/config
    .docker/config.json gcp/my-service-account.json client_secret_12.apps.json .dev.vars .dev.vars.staging
    AuthKey_A1.p8 .streamlit/secrets.toml config/secrets.prod.yaml db-secret.yml .cargo/credentials.toml
    .ssh/deploy config/master.key .env.local .ENV android/key.properties ops_accessKeys.csv api.example.com.key"""
    assert [name for name in names.split() if not is_secret_file(name.encode())] == []


def test_ordinary_names():
    names = """secrets.py src/credentials.ts id_rsa_parser.go id_rsa.pub .env.example .aws/task-definition.json
    secrets.example.toml docs/secrets.md main.tf config.json chart/templates/secrets.yaml serviceaccount.yaml
    credentials/index.js secretary.json environment.yml tokenizer.json"""
    assert [name for name in names.split() if is_secret_file(name.encode())] == []


@pytest.mark.parametrize(
    "text",
    [
        pem(body="short"),
        "# Ours\n" + pem("OPENSSH PRIVATE KEY").replace("\n", "\r\n"),
        "Bag Attributes\n" + pem("RSA PRIVATE KEY", f"Proc-Type: 4,ENCRYPTED\nDEK-Info: AES-128-CBC,0A1B\n\n{BODY}"),
        pem("PGP PRIVATE KEY BLOCK", f"\n{BODY}"),
        json.dumps({"key": pem("EC PRIVATE KEY")}),
        "tls: |\n  " + pem().replace("\n", "\n  "),
        json.dumps({"type": "service_account", "private_key": "x"}),
        json.dumps({"terraform_version": "1.9", "lineage": "x"}),
        f"users:\n- user:\n    client-key-data: {BODY}\n",
    ],
)
def test_secret_content(text):
    assert is_secret_content(text.encode())


@pytest.mark.parametrize(
    "text",
    [
        'assert key.startswith("-----BEGIN PRIVATE KEY-----")\n',
        f"KEY = {pem(body='MIIEow...')!r}",
        pem("CERTIFICATE") + pem("PUBLIC KEY"),
        'if info["type"] == "service_account":\n    sign(info["private_key"])\n',
        "-----BEGIN PRIVATE KEY----- " * 20_000,
    ],
    ids=range(5),
)
def test_ordinary_content(text):
    assert not is_secret_content(text.encode())


def test_a_key_is_left_out_and_still_supplied_unless_it_is_tracked(p):
    p.create({"fixtures/signing": pem(), "check.py": "open('deploy/signing')\n" + ASSERTS})
    p.write("deploy/signing", pem("EC PRIVATE KEY"))
    p.event("SessionStart")
    p.edit(BUG)
    assert (p.store().left_out(), "fixtures/signing" in contents(p)) == ({"deploy/signing": "secret"}, True)
    p.blames(1, CHECK, "--deterministic")


def test_a_secret_that_older_rules_recorded_is_hidden_and_no_revert_deletes_it(p, monkeypatch):
    with monkeypatch.context() as older:
        older.setattr(scan, "is_secret_file", lambda path: False)
        older.setattr("shadow.store.RULES_VERSION", 1)
        p.start()
        p.add("secrets.toml", "token = 1\n")
    p.event("Stop")
    assert [(edit.files, edit.hidden) for edit in edits(p)] == [(["secrets.toml"], []), ([], ["secrets.toml"])]
    assert [p.cli("revert", edit, exits=1)["status"] for edit in (2, 1)] == ["nothing_to_revert"] * 2
    assert p.read("secrets.toml") == "token = 1\n"
