"""pi's own /bisect, through RPC mode, in which widgets and dialogs are lines of JSON."""

import json
import subprocess
import threading
from contextlib import contextmanager

import pytest

from tests.hosts.real import RealPi
from tests.hosts.test_real_hosts import CHECK, agent_edits, breakage, wired

pytestmark = pytest.mark.external


class Conversation:
    """A running pi, which is sent messages as lines of JSON."""

    def __init__(self, process):
        self.process = process

    def send(self, **message):
        self.process.stdin.write(json.dumps(message) + "\n")
        self.process.stdin.flush()

    def until(self, **fields):
        """Every line up to the first that has those fields."""
        lines = []
        for line in map(json.loads, self.process.stdout):
            lines.append(line)
            assert line["type"] != "extension_error", line
            if fields.items() <= line.items():
                return lines
        raise AssertionError(f"pi ended without {fields}: {lines[-3:]}")

    def type(self, text, choose=None, **ending):
        self.send(type="prompt", message=text, id=text)
        lines = self.until(method="select") if choose else []
        if choose:
            self.send(type="extension_ui_response", id=lines[-1]["id"], value=choose)
        return lines + self.until(**ending or {"type": "response", "id": text})


@contextmanager
def conversation(host, script):
    argv = host.isolated(*host.launch, "--mode", "rpc", script=script)
    with subprocess.Popen(argv, cwd=host.p.root, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as process:
        deadline = threading.Timer(150, process.stdin.close)
        deadline.start()
        try:
            yield Conversation(process)
        finally:
            deadline.cancel()


def said(lines):
    messages = (line["message"] for line in lines if line["type"] == "message_end")
    return "\n".join(message["content"] for message in messages if message.get("customType") == "culprit-mcp")


def test_the_widget_the_card_and_each_choice(p):
    host = wired(p, RealPi)
    p.cli("install", "pi", "--user")  # Both copies load, and there must still be one /bisect.
    with conversation(host, breakage(host)) as pi:
        pi.type("Tune the rate", type="agent_settled")
        culprit = agent_edits(p)[2]

        lines = pi.type(f'/bisect "{CHECK}" --from turn:1 --runs 2 --timeout 5m', choose="Nothing")
        widgets = [line.get("widgetLines") for line in lines if line.get("method") == "setWidget"]
        assert any("left" in widget[0] for widget in widgets[:-1])
        assert widgets[-1] is None
        dialog = next(line for line in lines if line.get("method") == "select")
        assert dialog["options"] == ["Show the agent", "Revert that edit", "Nothing"]
        assert "+RATE = 2" in said(lines)
        assert culprit.position in said(lines)
        assert f'In /tree, it is the entry labelled "culprit: edit {culprit.number}"' in said(lines)
        with open(culprit.transcript) as transcript:
            entries = {entry["id"]: entry for entry in map(json.loads, transcript)}
        (label,) = (entry for entry in entries.values() if entry["type"] == "label")
        assert entries[label["targetId"]]["message"]["toolCallId"] == culprit.calls[0]

        pi.type("/bisect", choose="Show the agent", type="agent_settled")
        assert "wrong rate" in json.dumps(json.loads(host.shown())["messages"][-1])
        assert p.read("rate.py") == "RATE = 2\n"

        pi.type(f"/bisect {CHECK}", choose="Revert that edit")
        assert p.read("rate.py") == "RATE = 1\n"
        assert p.store().timeline.turn(culprit.session).number == 1


def test_flags_gc_mistakes_and_cancelling(p):
    host = wired(p, RealPi)
    with conversation(host, breakage(host)) as pi:
        pi.type("Tune the rate", type="agent_settled")

        assert "quote is not closed" in said(pi.type('/bisect "npm test'))
        assert "soon" in said(pi.type(f'/bisect "{CHECK}" --timeout soon'))
        assert "session" in said(pi.type("/bisect gc"))

        pi.type("/bisect sleep 600", method="setWidget")
        assert "stopped" in said(pi.type("/bisect cancel", type="response", id="/bisect sleep 600")).lower()

        pi.type(f'/bisect "{CHECK}" --fix --deterministic', type="agent_settled")
        assert "+RATE = 2" in json.dumps(json.loads(host.shown())["messages"][-1])

        pi.type(f'/bisect "{CHECK}" --revert --deterministic')
        assert p.read("rate.py") == "RATE = 1\n"
