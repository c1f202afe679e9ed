"""Stops an operation at an exact moment, to kill it there or to let somebody else write."""

import os
import signal
from itertools import count


def at_call(monkeypatch, places, moment, action):
    """Do `action` just before the nth call of any of `places`, which are pairs of an owner and a function's name."""
    calls = count(1)

    def counting(function):
        def counted(*args, **options):
            if next(calls) == moment:
                action()
            return function(*args, **options)

        return counted

    for owner, name in places:
        monkeypatch.setattr(owner, name, counting(getattr(owner, name)))


def killed_at(monkeypatch, places, moment, operation):
    """Run `operation` in a child that gets `kill -9` at that call. False if it ended before."""
    if not (child := os.fork()):
        code = 1
        try:
            at_call(monkeypatch, places, moment, lambda: os.kill(os.getpid(), signal.SIGKILL))
            operation()
            code = 0
        finally:
            os._exit(code)
    code = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
    assert code in (0, -signal.SIGKILL)
    return bool(code)
