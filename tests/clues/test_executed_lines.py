"""The clue of executed lines: a real trace, crossed with real commits."""

import json
import sqlite3

import pytest

from tests.support.project import BUG, CALC, CHECK, PYTHON, SOURCE, harmless
from tests.support.spaces import space_of_commits
from tests.support.tracing import run_traced

TRACED_CHECK = f"{PYTHON} check.py"
SHOP = (
    'import math\n\nBASE = 1\nRATE = BASE * 1\nUNUSED = 1\n\n\nclass Cart:\n    """A cart."""\n\n    fee = 0\n\n'
    "    def total(self, xs, extra=0):\n        xs = list(xs)\n        xs.append(extra)\n"
    "        if not xs:\n            return -1\n        return sum(xs) * RATE + self.fee\n\n\n"
    "def spare():\n    return 0\n\n\ndef total(xs):\n    return Cart().total(xs[:-1], xs[-1])\n\n\n"
) + SOURCE.partition("\n\n\n")[2]
INNOCENT = [
    ("UNUSED = 1", "UNUSED = 2"),
    ("return -1", "return -2"),
    ("import math", "import math\nimport os"),
    ("A cart.", "A shopping cart."),
    ("xs = list(xs)", "xs = list( xs )  # A copy."),
    ("def spare():", "def spare(one=1):"),
    *map(harmless, range(4)),
]


def failure_of(p):
    run = run_traced(p.root, TRACED_CHECK, [CALC])
    assert run.outcome == "fail"
    return run


@pytest.mark.parametrize(
    "bug",
    [
        ("sum(xs) * RATE", "len(xs) * RATE"),
        ("BASE = 1", "BASE = 2"),
        ("fee = 0", "fee = 1"),
        ("        xs.append(extra)\n", ""),
        ("def total(self, xs, extra=0)", "def total(self, extra, xs)"),
        ("def total(self,", "def sum_up(self,"),
    ],
    ids=["a line", "a value behind another", "a class's value", "a deletion", "a signature", "a lost name"],
)
def test_the_culprit_gets_most_of_the_weight_and_no_change_gets_none(p, bug):
    good = p.create({CALC: SHOP})
    p.commits([*INNOCENT[:5], bug, *INNOCENT[5:]])
    with space_of_commits(p.root, good) as space:
        clues = space.clues([failure_of(p)])
    assert clues.weights[6] > clues.weights.sum() / 2
    assert clues.weights[1:].min() > 0
    assert not clues.inert[1:].any()


def test_a_file_that_no_tracer_sees_outweighs_lines_that_did_not_run(p):
    good = p.create({"rates.json": "1"})
    p.commits([harmless(1), lambda: p.write("rates.json", "2"), BUG])
    with space_of_commits(p.root, good) as space:
        _, not_run, data, bug = space.clues([failure_of(p)]).weights
    assert not_run < data < bug


def test_hunks_come_in_order_of_suspicion_or_else_code_first(p):
    good = p.create({"README.md": "One\n", "a_test.py": "x = 1\n"})
    p.write("README.md", "Two\n")
    p.write("a_test.py", "x = 2\n")
    p.replace(harmless(5))
    p.replace(harmless(20))
    p.commits([("return max(xs)", "return min(xs)")])
    with space_of_commits(p.root, good) as space:
        hunks = space.hunks(1)

        def order(failures):
            return [space.diffs.hunk(part).lines("+")[0].strip() for part in space.likeliest_first(hunks, failures)]

        assert order([]) == ["size = 5 * 1", "size = 20 * 1", "return min(xs)", "x = 2", "Two"]
        assert order([failure_of(p)])[0] == "return min(xs)"


def traced_runs(p):
    with sqlite3.connect(p.root / ".git/culprit-mcp/ledger.db") as ledger:
        runs = [json.loads(run) for (run,) in ledger.execute("SELECT run FROM runs WHERE run IS NOT NULL")]
    return [run for run in runs if run["traced"]]


def test_a_search_traces_one_run_and_needs_fewer_steps_for_it(p):
    p.start()
    p.play({7: BUG}, until=24)
    without = p.blames(7, CHECK)
    assert traced_runs(p) == []
    assert p.blames(7, TRACED_CHECK)["steps"] < without["steps"]
    p.cli("revert", "7")
    p.cli("verify-fix")
    (run,) = traced_runs(p)
    assert list(run["executed"]) == [CALC]


def test_among_lines_that_ran_the_one_about_the_failing_test_leads(p):
    source = "def parse(text):\n    return int(text)\n\n\ndef postage(weight):\n    return 5\n"
    source += "\n\ndef price(text):\n    amount = parse(text)\n    amount += postage(1)\n    return amount\n"
    test = "import shop\ndef test_postage():\n    assert shop.price('1') == 6\n"
    p.source = "shop.py"
    good = p.create({"shop.py": source + SOURCE, "test_shop.py": test})
    p.commits(
        [("int(text)", "int(text, 10)"), ("return 5", "return 6"), ("(weight)", "(weight: dict[int, int]) -> int")]
    )
    failure = run_traced(p.root, f"{PYTHON} -m pytest -q test_shop.py", ["shop.py"])
    with space_of_commits(p.root, good) as space:
        _, other_line, bug, only_types = space.clues([failure]).weights
    assert bug > other_line > only_types


def test_the_hunk_that_does_not_compile_comes_first(p):
    good = p.create()
    p.replace(harmless(5))
    p.commits([("    size = 20\n    return size\n", "")])
    with space_of_commits(p.root, good) as space:
        first, second = space.hunks(1)
        assert space.likeliest_first([first, second], [failure_of(p)]) == [second, first]
