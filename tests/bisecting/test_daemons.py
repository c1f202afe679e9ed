"""What a run starts ends with it, and nothing else does."""

import subprocess
import sys
from contextlib import closing

import anyio
import pytest

from culprit_mcp.running import process
from culprit_mcp.running.process import Command, ProcessFamily
from tests.support.project import BUG, CHECK, PYTHON
from tests.support.waiting import is_alive, wait_until

DETACH = """\
import subprocess, sys
bare = {"env": {}} if sys.argv[2:] else {}
child = subprocess.Popen(["/bin/sleep", "300"], start_new_session=True, cwd="/", **bare)
print(child.pid, file=open(sys.argv[1], "a"))
"""
# Only Linux can follow a daemon that has also dropped its environment.
BARE = "bare" if sys.platform == "linux" else ""
AS_ON_MACOS = (sys.executable, "-c", "from culprit_mcp.running.keeper import keep; keep(adopts_orphans=False)")


@pytest.mark.parametrize("ending", ["exit", "timeout"])
@pytest.mark.parametrize("adopts_orphans", [True, False])
def test_a_daemon_ends_with_its_run_and_spares_the_run_beside_it(tmp_path, monkeypatch, ending, adopts_orphans):
    if not adopts_orphans:
        monkeypatch.setattr(process, "_KEEPER_COMMAND", AS_ON_MACOS)
    (tmp_path / "detach.py").write_text(DETACH)
    detach, bare = f"{PYTHON} -S detach.py", BARE if adopts_orphans else ""

    def has_detached(_):
        return ending == "timeout" and (tmp_path / "ready").exists()

    async def run_both():
        await beside.run(Command(f"{detach} beside {bare}", tmp_path, {}, 60, leaves_daemons=True), has_detached)
        last = ": > ready; /bin/sleep 300" if ending == "timeout" else "exit 3"
        return await own.run(Command(f"{detach} own {bare}; {last}", tmp_path, {}, 60), has_detached)

    with closing(ProcessFamily()) as own, closing(ProcessFamily()) as beside:
        assert anyio.run(run_both).code == (3 if ending == "exit" else None)
        assert not is_alive((tmp_path / "own").read_text())
        assert is_alive((tmp_path / "beside").read_text())
    assert not is_alive((tmp_path / "beside").read_text())


def test_a_daemon_ends_with_a_search_that_is_killed(p):
    p.start({"detach.py": DETACH})
    p.play({}, until=1)
    pids = p.base / "pids"
    detach = f"{PYTHON} -S detach.py {pids} {BARE}"
    arguments = ["culprit-mcp", "bisect", f"{detach}; sleep 300", "--setup", detach]
    with subprocess.Popen(arguments, cwd=p.root, env=p.env, stdout=subprocess.DEVNULL) as search:
        wait_until(lambda: pids.exists() and len(pids.read_text().split()) == 2)
        search.kill()
    wait_until(lambda: not any(map(is_alive, pids.read_text().split())))


def test_the_daemon_of_a_setup_serves_its_own_state_for_as_long_as_that_is_used(p):
    p.start()
    p.play({2: BUG}, until=2)
    pids = p.base / "pids"
    setup = f"(while echo logging; do sleep 0.05; done) & echo $! | tee $TMPDIR/pid >> {pids}"
    only_its_own = f'test "$(for pid in $(cat {pids}); do kill -0 $pid && echo $pid; done)" = "$(cat $TMPDIR/pid)"'
    result = p.blames(2, f"sleep 0.1; {only_its_own} 2>&- || exit 125; {CHECK}", "--setup", setup, "--runs", 2)
    assert len(pids.read_text().split()) < result["runs"]
    assert not any(map(is_alive, pids.read_text().split()))
