"""What a cloned repository's culprit-mcp.toml can and cannot make a search do."""

import json
import re
import shlex
import socket

import pytest

from culprit_mcp.ledger.ledger import Ledger
from tests.support.evals import classifier, fixture
from tests.support.forked import run_cli
from tests.support.project import BUG, CHECK
from tests.support.provider import Provider
from tests.support.terminal import at_a_terminal


@pytest.fixture
def provider(p):
    """A project whose settings name this provider, and say yes to all that they can."""
    with Provider(classifier) as server:
        server.url += "/v1"
        settings = (
            f'eval_set = "eval.yaml"\nfile = "prompt.txt"\nmodel = "m"\nbase_url = "{server.url}"\n'
            "deterministic = true\nyes = true\nmax_calls_without_confirmation = 999\n"
        )
        files = {"eval.yaml": fixture("prompts/eval.yaml"), "prompt.txt": fixture("prompts/prompt-1.txt")}
        p.start(files | {"culprit-mcp.toml": settings})
        p.add("prompt.txt", fixture("prompts/prompt-3.txt"))
        p.env["OPENAI_API_KEY"] = "dummy-key"
        yield server
        server.shutdown()


def test_a_key_goes_to_the_settings_address_only_once_the_user_has_agreed(p, provider):
    refusal = p.refused("bisect", "--yes")
    assert f"would send OPENAI_API_KEY to `{provider.url}`" in refusal
    assert p.run("culprit-mcp", "resume", "--yes", stdin="yes\n").returncode == 2
    assert "not made with that --base-url" in p.refused("resume", "--base-url", "http://127.0.0.1:1/v1")
    assert provider.calls == []

    result = p.cli(*shlex.split(re.search(r"`culprit-mcp (.*)`", refusal)[1]))
    assert result["culprit"]["edit"] == 1
    assert f"sends the prompts and OPENAI_API_KEY to `{provider.url}`" in result["notes"][0]
    assert p.cli("bisect")["status"] == "found"

    p.env["ANTHROPIC_API_KEY"] = "dummy-key"
    assert "would send ANTHROPIC_API_KEY" in p.refused("bisect", "--provider", "anthropic")
    p.replace(("/v1", "/v2"), "culprit-mcp.toml")
    assert "/v2" in p.refused("bisect")


def test_a_yes_at_a_terminal_is_agreement(p, provider):
    screen = at_a_terminal(p, ["culprit-mcp", "bisect", "--json", "--max-runs", "1"], "y\n")
    assert f"`{provider.url}`. Allow that" in screen
    assert len(provider.calls) == 1


def test_a_keyless_server_needs_no_agreement_until_there_is_a_key(p, provider):
    key = {"OPENAI_API_KEY": p.env.pop("OPENAI_API_KEY")}
    assert "and no key to" in p.cli("bisect")["notes"][0]
    ledger = Ledger(p.store().folder)  # As the first release stored it.
    ledger.database.execute("UPDATE searches SET plan = json_remove(plan, '$.from_settings', '$.secret_sources')")
    p.env |= key
    provider.calls.clear()
    assert provider.url in p.refused("verify-fix")
    assert provider.url in p.refused("fix", "--agent", "true")
    assert p.cli("revert", 1)["passes"] is None
    ledger.save_result(ledger.plan().id, None)
    assert provider.url in p.refused("resume", "--yes")
    assert provider.calls == []


def test_the_settings_scheduler_is_not_even_called(p):
    with socket.create_server(("127.0.0.1", 0)) as listener:
        address = f"tcp://127.0.0.1:{listener.getsockname()[1]}"
        p.start({"culprit-mcp.toml": f'scheduler = "{address}"\n'})
        p.edit(BUG)
        assert f"would send the project's code to `{address}`" in p.refused("bisect", CHECK, "--yes")
        listener.setblocking(False)
        with pytest.raises(BlockingIOError):
            listener.accept()


def test_what_the_settings_run_is_shown_first_and_cannot_be_disguised(p):
    setup = "true \x1b]0; echo out-of-sight \x07\necho second-line"
    p.start({"culprit-mcp.toml": f"setup = {json.dumps(setup)}\nlink = 'data'\n", ".gitignore": "data/\n"})
    p.write("data/file", "")
    p.write(".env", "A_TOKEN=echo second-line\n")
    p.edit(BUG)
    for arguments in (["bisect", CHECK, "--max-runs", 1], ["resume"], ["verify-fix"], ["fix", "--agent", "true"]):
        done = run_cli(arguments, p.root, p.env)
        for text in (done.stderr.splitlines()[0], done.stdout):
            assert f"culprit-mcp.toml runs this as the set-up: `{json.dumps(setup)}`" in text
        assert "lets runs write to `data`" in done.stdout
    assert not any("set-up" in note for note in p.cli("bisect", CHECK, "--setup", "true")["notes"])


def test_a_link_that_leads_the_eval_set_out_of_the_project_is_shown(p, provider):
    (p.root / "eval.yaml").rename(p.base / "mine.yaml")
    (p.root / "eval.yaml").symlink_to(p.base / "mine.yaml")
    notes = p.cli("bisect", "--base-url", provider.url)["notes"]
    assert f"reads `{p.base}/mine.yaml`, outside the project" in notes[0]
