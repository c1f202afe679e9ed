"""Starts an automatic search for a breakage, in a process that outlives the hook."""

import os
import re
import subprocess
import sys
import time

from shadow.adapters import adapter_of
from shadow.auto.board import AutoSearch, Board
from shadow.auto.switch import is_on
from shadow.event import Event
from shadow.nudge import Breakage, last_passed
from shadow.redact import MASK
from shadow.store import Store

# With -P, no file in the project can pose as one of our modules.
_SEARCH_COMMAND = (sys.executable, "-P", "-m", "culprit_mcp.auto")
# To run it again outside the sandbox would be to do what the sandbox has just refused.
_REFUSED_BY_A_SANDBOX = r"<sandbox_violations>|Operation not permitted|Read-only file system"
_ANCESTORS_TRIED = 6  # Between the hook and the host there is a shell or two.


def start_search(store: Store, event: Event, breakage: Breakage) -> str | None:
    """Returns the note for the agent, or None if no search was started."""
    assert event.host
    if not is_on(store.project, event.host) or not _may_be_run_again(store, event, breakage):
        return None
    failure = breakage.failure
    search = AutoSearch(
        id=os.urandom(4).hex(),
        time=time.time(),
        session=event.session,
        subagent=event.subagent,
        host=event.host,
        host_process=_host_process(event.host),
        command=failure.typed,
        check=failure.check,
        folder=failure.folder,
        snapshot=failure.snapshot,
    )
    try:
        _launch(store, search)
    except OSError:  # Nearly always, another search is at work.
        return None
    return (
        f"{last_passed(breakage)} A search for the edit that broke it has begun in the background, and a later tool "
        f'result will name it. To wait for it, call bisect_status(search="{search.id}") of the culprit MCP server.'
    )


def _may_be_run_again(store: Store, event: Event, breakage: Breakage) -> bool:
    from shadow.auto.repeatable import is_repeatable  # Not needed while the switch is off.

    failure = breakage.failure
    if event.may_not_have_run or re.search(_REFUSED_BY_A_SANDBOX, failure.output):
        return False
    if failure.typed != event.command or MASK in failure.typed:
        return False
    return is_repeatable(failure.typed, store.project.root, failure.folder)


def _launch(store: Store, search: AutoSearch) -> None:
    """Raises BlockingIOError while any search runs in this work tree, whoever started it."""
    with store.objects_in_use(exclusively=True):
        pass
    board = Board(store.project)
    with board.editing() as searches, board.process_lock(search.id) as lock:
        searches[search.id] = search
        subprocess.Popen(
            [*_SEARCH_COMMAND, search.id],
            cwd=store.project.root,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            pass_fds=[lock.fileno()],
            start_new_session=True,
        )


def _host_process(host: str) -> int | None:
    """The nearest ancestor that is named like the host. Some hosts do not say when they end, and none if it crashes."""
    is_its_name = re.compile(rf"(?i){re.escape(adapter_of(host).mcp_client)}\b").match
    process = os.getppid()
    for _ in range(_ANCESTORS_TRIED):
        try:
            parent, words = _parent_and_words(process)
        except (OSError, ValueError):
            return None
        # The second word is for `node /usr/bin/gemini`.
        if any(is_its_name(os.path.basename(word)) for word in words[:2]):
            return process
        process = parent
    return None


def _parent_and_words(process: int) -> tuple[int, list[str]]:
    if sys.platform == "linux":  # A container may have no `ps`.
        with open(f"/proc/{process}/stat", "rb") as status, open(f"/proc/{process}/cmdline", "rb") as line:
            _state, parent, *_ = status.read().rpartition(b")")[2].split()
            return int(parent), os.fsdecode(line.read()).split("\0")
    listed = subprocess.run(["ps", "-o", "ppid=", "-o", "args=", "-p", str(process)], capture_output=True).stdout
    parent, *words = listed.split()
    return int(parent), list(map(os.fsdecode, words))
