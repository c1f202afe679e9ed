"""Runs side by side, here and on a real Dask cluster on loopback."""

import json
import os
import signal
import subprocess
import sys

import pytest

from tests.support.project import ASSERTS, BUG, CHECK
from tests.support.waiting import is_alive, wait_until


def test_workers_have_a_worktree_each(p):
    p.start()
    p.play({9: BUG}, until=12)
    result = p.blames(9, f"pwd >> {p.base}/places; mkdir lock && sleep 0.2 && {CHECK}", "--workers", 4)
    assert len(set((p.base / "places").read_text().split())) == 4
    assert result["notes"] == []


def test_runs_that_can_no_longer_matter_are_cancelled(p):
    # A state after edit 11 hangs, but for today's. Once an earlier state has failed, it tells nothing.
    hang = (
        "text = open('app/calc.py').read()\nif 'size = 12 *' in text and 'size = 20 *' not in text:\n"
        "    __import__('time').sleep(600)\n"
    )
    p.start({"check.py": hang + ASSERTS})
    p.play({2: BUG})
    result = p.blames(2, CHECK, "--workers", 4, "--deterministic")
    assert not any(state["verdict"] for state in result["timeline"][12:20])


@pytest.mark.parametrize("complaint", ["echo Address already in use;", ""])
def test_a_check_that_fails_only_in_parallel_falls_back_to_one_worker(p, complaint):
    p.start()
    p.play({5: BUG}, until=8)
    hold = (
        f"import fcntl, time; f = open('{p.base}/port', 'w'); fcntl.flock(f, 6); "
        f"time.sleep(1.5 if f.tell() < 1 and __import__('os').path.getsize('{p.counter}') < 1 else 0.3)"
    )
    result = p.blames(
        5, f'python -c "{hold}" 2>/dev/null || {{ {complaint} exit 1; }}; {CHECK} 2>/dev/null', "--workers", 4
    )
    assert any("one worker" in note for note in result["notes"])


@pytest.fixture
def cluster(p):
    """A scheduler and two workers, whose files lie apart from the client's."""
    info, place = p.base / "scheduler.json", p.base / "remote"
    place.mkdir()
    options = {"env": p.env | {"TMPDIR": str(place), "REMOTE": "1"}, "cwd": place, "stderr": subprocess.DEVNULL}
    common = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0", "--scheduler-file", info]
    started = [
        subprocess.Popen([sys.executable, "-m", "distributed.cli.dask_scheduler", "--port", "0", *common], **options)
    ]
    try:
        for _ in range(2):
            worker = [sys.executable, "-m", "distributed.cli.dask_worker", "--nthreads", "1", "--no-nanny", *common]
            started.append(subprocess.Popen(worker, **options))
        from distributed import Client

        with Client(scheduler_file=str(info), timeout=60, set_as_default=False) as client:
            client.wait_for_workers(2, timeout=60)
        yield json.loads(info.read_text())["address"], [worker.pid for worker in started[1:]]
    finally:
        for process in started:
            process.kill()
            process.wait()


def test_a_cluster_survives_a_lost_worker_and_gets_no_secrets(p, cluster):
    address, workers = cluster
    p.start()
    p.write(".env", "KEY=1")
    p.play({9: BUG}, until=12)
    # The fourth run kills the worker that it runs on.
    kill = "kill -9 $(ps -o ppid= -p $PPID); sleep 60"
    die = f"[ $(wc -c < {p.counter}) -lt 3 ] || ! mkdir {p.base}/died 2>/dev/null || {{ {kill}; }}"
    command = f'{die}; test "$REMOTE" -a -e prepared -a ! -e .env || exit 99; {CHECK}'
    result = p.blames(9, command, "--scheduler", address, "--setup", "touch prepared")
    assert sorted(map(is_alive, workers)) == [False, True]
    assert not any(state["other"] or (state["passed"] and state["failed"]) for state in result["timeline"])

    pids = p.base / "pids"
    hang = ["culprit-mcp", "bisect", f"sleep 300 & echo $! >> {pids}; wait", "--scheduler", address]
    with subprocess.Popen(hang, cwd=p.root, env=p.env, stdout=subprocess.DEVNULL) as search:
        wait_until(lambda: pids.exists() and pids.read_text())
        os.kill(search.pid, signal.SIGINT)
    wait_until(lambda: not any(map(is_alive, pids.read_text().split())))


def test_a_tls_address_without_a_certificate(p):
    p.start()
    assert "needs a certificate" in p.refused("bisect", CHECK, "--scheduler", "tls://127.0.0.1:8786")
