"""Python's tracer. TRACED_PYTHONS names further interpreters to try, separated by colons; each needs pytest."""

import os
import shlex
import sys

import pytest

from culprit_mcp.histories.executed import Ran
from tests.support.tracing import how_it_ran, run_traced

PYTHONS = [sys.executable, *filter(None, os.environ.get("TRACED_PYTHONS", "").split(":"))]
SHOP = """\
RATE = 2

def table():
    return {"built": "on import"}

TABLE = table()

def shared():
    return "for all"

def total(xs):
    shared()
    if not xs:
        return "empty"
    return sum(xs) * RATE

def other():
    shared()
    return "other"

def unused():
    return "never"

def spin(turns):
    for turn in range(turns):
        if turn == turns - 1:
            last = "at last"
    return last

def endless():
    return endless() + 1
"""


@pytest.fixture(params=PYTHONS)
def traced(request, p):
    p.write("shop.py", SHOP)

    def run(arguments, source, watched=("shop.py",)):
        p.write("test_it.py", source)
        return run_traced(p.root, f"{shlex.quote(request.param)} {arguments}", watched)

    return run


def test_imports_are_told_from_calls(p, traced):
    run = traced("test_it.py", "import shop\nassert shop.total([1]) == 1\n")
    way = how_it_ran(run, p.root, "shop.py")
    assert run.traced
    assert way("RATE = 2") == way("on import") == Ran.WHILE_LOADING
    assert way("sum(xs)") == way("if not xs") == Ran.IN_EVERY_FAILURE
    assert way('"empty"') is way("never") is None


def test_pytests_failing_tests_are_told_from_those_that_pass(p, traced):
    source = (
        "import os, pytest, shop\nfrom unittest import mock\n"
        "@pytest.mark.parametrize('n', range(10))\ndef test_passes(n):\n    shop.other()\n"
        "@pytest.mark.parametrize('xs', [[], [1]], ids=['a (b)', 'c/d'])\ndef test_fails(xs):\n"
        "    with mock.patch.dict(os.environ, clear=True):\n        assert shop.total(xs) == 0\n"
    )
    way = how_it_ran(traced("-m pytest -q", source), p.root, "shop.py")
    assert way("if not xs") == Ran.IN_FAILURES_MOSTLY
    assert way("for all") == Ran.IN_EVERY_FAILURE
    assert way('"empty"') == way("sum(xs)") == Ran.IN_SOME_FAILURES
    assert way('"other"') == Ran.IN_PASSES


def test_so_are_unittests(p, traced):
    source = (
        "import shop, unittest\nclass Shop(unittest.TestCase):\n"
        "    def test_a(self):\n        shop.other()\n"
        "    def test_b(self):\n        self.assertEqual(shop.total([1]), 0)\n"
    )
    way = how_it_ran(traced("-m unittest", source), p.root, "shop.py")
    assert way("sum(xs)") == way("for all") == Ran.IN_EVERY_FAILURE
    assert way('"other"') == Ran.IN_PASSES


@pytest.mark.parametrize(
    "call",
    [
        "import threading\nthread = threading.Thread(target=shop.other)\nthread.start()\nthread.join()",
        "if not os.fork():\n    shop.other()\n    os._exit(0)\nos.wait()",
        "import subprocess\nsubprocess.run([sys.executable, '-c', 'import shop; shop.other()'])",
    ],
    ids=["thread", "fork", "subprocess"],
)
def test_no_thread_or_process_is_missed_even_if_the_run_is_killed(p, traced, call):
    run = traced("test_it.py", f"import os, sys, shop\n{call}\nshop.total([1])\nos.kill(os.getpid(), 9)\n")
    way = how_it_ran(run, p.root, "shop.py")
    assert way('"other"') == way("sum(xs)") == Ran.IN_EVERY_FAILURE


def test_a_line_after_a_long_loop_is_never_said_not_to_have_run(p, traced):
    way = how_it_ran(traced("test_it.py", "import shop\nassert not shop.spin(100000)\n"), p.root, "shop.py")
    assert way("at last") in (Ran.MAYBE, Ran.IN_EVERY_FAILURE)
    assert way("never") is None


@pytest.mark.parametrize("source", ["shop.endless()", "sys.exit(str(sorted(sys.modules)))"])
def test_the_output_is_the_same_as_without_a_tracer(traced, source):
    source = f"import sys, shop\n{source}\n"
    with_tracer, without = traced("test_it.py", source), traced("test_it.py", source, watched=())
    assert (with_tracer.traced, without.traced) == (True, False)
    assert with_tracer.output == without.output


@pytest.mark.parametrize("order", ["sys.settrace(own)\nimport shop", "import shop\nsys.settrace(own)"])
def test_another_trace_function_keeps_working_and_leads_to_no_false_clue(p, traced, order):
    own = "import sys\ncalls = []\ndef own(frame, *_):\n    calls.append(frame.f_code.co_name)\n"
    run = traced("test_it.py", f"{own}{order}\nshop.other()\nsys.exit(str(calls[-2:]))\n")
    assert run.output == "['other', 'shared']"
    assert not run.executed or how_it_ran(run, p.root, "shop.py")('"other"') in (Ran.MAYBE, Ran.IN_EVERY_FAILURE)


def test_no_tracer_starts_unless_a_watched_file_runs(traced):
    run = traced("test_it.py", "import sys\nsys.exit(str(sys.gettrace()))\n")
    assert (run.output, run.traced, run.executed) == ("None", False, {})


def test_a_damaged_log_gives_no_clue(traced):
    damage = "open(os.environ['CULPRIT_TRACE'] + '/other.log', 'w').write('r 7:x\\n')"
    run = traced("test_it.py", f"import os, shop\n{damage}\nassert not shop.other()\n")
    assert (run.outcome, run.traced, run.executed) == ("fail", True, {})


def test_a_suite_too_long_to_follow_gives_no_false_clue(p, traced):
    p.write("long.py", "def work():\n" + "    step()\n" * 3000 + "def step():\n    pass\n")
    passes = "".join(
        f"    def test_{number}(self):\n        long.work()\n        shop.shared()\n" for number in range(40)
    )
    fails = "    def test_last(self):\n        self.assertEqual(shop.total([1]), 0)\n"
    source = f"import long, shop, unittest\nclass Shop(unittest.TestCase):\n{passes}{fails}"
    run = traced("-m unittest", source, watched=["long.py", "shop.py"])
    assert run.traced
    if run.executed:  # Only sys.monitoring can afford to go on.
        way = how_it_ran(run, p.root, "shop.py")
        assert (way("sum(xs)"), way("for all"), way("never")) == (Ran.IN_FAILURES_MOSTLY, Ran.MAYBE, None)
