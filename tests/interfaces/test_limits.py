"""A full disk, a very deep folder and a client that leaves."""

import json
import os
import random
import subprocess

import pytest

from tests.support.project import BUG, CALC, CHECK
from tests.support.snapshots import edits
from tests.support.waiting import is_alive, wait_until


def test_a_full_disk_is_not_taken_for_damage(p):
    p.start()
    p.edit(BUG)
    p.write("large", random.Random(0).randbytes(400_000))
    done = p.run("sh", "-c", "ulimit -f 200; exec culprit-mcp record")
    assert (done.returncode, done.stderr.count("\n"), done.stderr.startswith("The disk is full")) == (2, 1, True)
    done = p.run("sh", "-c", "ulimit -f 0; exec culprit-mcp-hook", stdin=json.dumps(p.payload("Stop")))
    assert (done.returncode, done.stderr) == (0, "")
    log = p.cli("log")
    assert ("The disk is full" in log["notes"][0], len(log["edits"])) == (True, 1)
    assert p.cli("record")["files"] == ["large"]


@pytest.fixture
def bury(p):
    """Makes folders within folders, with a file at the bottom. Python could not delete them."""

    def make(name, depth):
        folder = os.open(p.root, os.O_RDONLY)
        for _ in range(depth):
            os.mkdir(name, dir_fd=folder)
            outer, folder = folder, os.open(name, os.O_RDONLY, dir_fd=folder)
            os.close(outer)
        os.close(os.open("file", os.O_CREAT | os.O_WRONLY, dir_fd=folder))
        os.close(folder)

    yield make
    subprocess.run(["rm", "-rf", p.root], check=True)


def test_very_deep_folders_are_left_out_and_the_rest_works(p, bury):
    p.start()
    p.shell(lambda: (bury("d", 1200), bury("long" * 50, 30), p.replace(BUG)))
    assert ([edit.files for edit in edits(p)], list(p.store().left_out().values())) == ([[CALC]], ["too deep"] * 2)
    p.blames(1, CHECK, "--deterministic")
    assert p.cli("revert", 1)["passes"]


def without_a_reader():
    reader, writer = os.pipe()
    os.close(reader)
    return open(writer, "wb")


def test_output_that_nobody_reads(p):
    p.start()
    p.edit(BUG)
    place = {"cwd": p.root, "env": p.env, "text": True}
    with without_a_reader() as closed:
        done = subprocess.run(["culprit-mcp", "bisect", CHECK], stdout=subprocess.PIPE, stderr=closed, **place)
        assert (done.returncode, "culprit is edit 1" in done.stdout) == (0, True)
        done = subprocess.run(["culprit-mcp", "log"], stdout=closed, stderr=subprocess.PIPE, **place)
        assert (done.returncode, done.stderr) == (0, "The output was cut short, because its reader has left.\n")
    assert p.run("sh", "-c", "culprit-mcp log <&- >&- 2>&-").returncode == 0


@pytest.mark.parametrize("closed", ["stdin", "stdout"])
def test_a_server_whose_client_leaves_ends_its_runs(p, closed):
    p.start()
    p.edit(BUG)
    pid = p.base / "pid"
    greeting = {"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": {"name": "test", "version": "1"}}
    call = {"name": "bisect", "arguments": {"command": f"echo $$ > '{pid}'; sleep 100; false"}}
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    with subprocess.Popen(["culprit-mcp", "serve"], cwd=p.root, env=p.env, text=True, **pipes) as server:

        def send(**message):
            print(json.dumps({"jsonrpc": "2.0"} | message), file=server.stdin, flush=True)

        send(id=1, method="initialize", params=greeting)
        server.stdout.readline()
        send(method="notifications/initialized")
        send(id=2, method="tools/call", params=call)
        wait_until(lambda: pid.exists() and pid.read_text())
        getattr(server, closed).close()
        said = server.stderr.read()
    assert (server.returncode, said.count("\n"), "client has left" in said) == (0, 1, True), said
    assert (is_alive(pid.read_text()), os.listdir(p.base / "tmp")) == (False, [])
