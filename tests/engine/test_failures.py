"""Telling failures apart."""

import pytest

from culprit_mcp.checks.command.likeness import fails_otherwise
from culprit_mcp.checks.failures import interpret
from culprit_mcp.running.process import Exit
from culprit_mcp.running.worker import Execution
from culprit_mcp.search.judges.target import TargetFailure
from tests.support.evals import FIXTURES, fixture

MISSING = "ReferenceError: missing is not defined"
NO_NAME = "NameError: name 'missing' is not defined"
NODE_FILE = "/home/dev/project/a.test.js"
LONG = "test_totals_of_a_cart_with_a_name_so_long_that_the_summary_is_cut"


def run(output, code=1, junit=()):
    return interpret(Execution(Exit(code, output, "", 0), junit=list(junit)), 1)


@pytest.mark.parametrize(
    ("name", "failed", "finished"),
    [
        ("pytest", {"test_a.py::test_adds": "assertion", f"test_a.py::TestCart::{LONG}": NO_NAME}, 1),
        ("pytest-collection", {"test_a.py": "SyntaxError: invalid syntax"}, 0),
        ("unittest", {f"{LONG} (test_a.TestCart.{LONG})": NO_NAME}, 0),  # As --failfast would print it.
        ("node-tap", {f"{NODE_FILE} › adds": "assertion", f"{NODE_FILE} › cart › totals": MISSING}, 1),
        ("node-spec", {"a.test.js › adds": "assertion", "a.test.js › cart › totals": MISSING}, 1),
        ("jest", {"j/a.test.js › adds": "assertion", "j/a.test.js › cart › totals": MISSING}, 1),
        ("vitest", {"v/a.test.mjs > adds": "assertion", "v/a.test.mjs > cart > totals": MISSING}, 1),
        ("go", dict.fromkeys(["cart TestAdds", "cart TestCart", "cart TestCart/totals"], "assertion"), 1),
        ("cargo", {"adds (--lib)": ""}, 1),
        ("tsc", {"t.ts error TS2322: Type 'string' is not assignable to type 'number'.": ""}, 0),
    ],
)
def test_real_runners(name, failed, finished):
    result = run(fixture(f"outputs/{name}.txt"))
    assert (result.failed_tests, result.finished) == (failed, finished)


def test_junit_xml_and_half_a_file_of_it():
    report = fixture("outputs/junit.xml").encode()
    assert run("", junit=[report[:300], report]).failed_tests == {
        "test_a::test_adds": "assertion",
        f"test_a.TestCart::{LONG}": NO_NAME,
    }


@pytest.mark.parametrize(
    ("first", "second", "same"),
    [
        ("OSError: /tmp/a1/x.db at 0x7f3a after 1.2s", "OSError: /tmp/b/c/x.db at 0x99 after 30ms", True),
        ("2026-01-02T03:04:05Z FATAL app.c:12 no route", "2026-02-03T09:00:00Z FATAL app.c:98 no route", True),
        ("    assert a()\n    ^^^\nAssertionError", "    assert b()\nAssertionError", False),
        ("ImportError: cannot import name 'a'", "ImportError: cannot import name 'b'", False),
        ("wrong total\nmake: *** [Makefile:2: test] Error 1", "no disk\nmake: *** [Makefile:2: test] Error 1", False),
        ("", "SyntaxError: invalid syntax", False),
    ],
)
def test_errors_without_test_ids(first, second, same):
    assert (run(first).signature == run(second).signature) == same


def test_another_failure_is_a_pass_only_if_todays_tests_were_reached():
    def suite(*failed, before=""):
        return run(before + "".join(f"FAILED t.py::{test} - assert 0\n" for test in failed) + "1 failed in 0.1s\n")

    target = TargetFailure([suite("old", "new", before="3 passed in 0.1s\n")], [suite("old")])
    assert list(target.tests) == ["t.py::new"]
    assert target.read(suite("old")) == target.read(suite("other", before="3 passed in 0.1s\n")) == "pass"
    assert target.read(suite("other")) == "other"  # In `a && b`, b never ran.
    assert target.read(suite("new", "other")) == "fail"


@pytest.mark.parametrize(
    ("in_the_copy", "seen", "differs"),
    [
        ("FAILED t.py::a - assert 0\n1 failed in 0.1s", "1 failed in 0.2s", False),
        ("FAILED t.py::a - assert 0\n1 failed in 0.1s", "FAILED t.py::b - assert 0\n1 failed in 0.1s", True),
        ("Segmentation fault", "FAILED t.py::b - assert 0\n1 failed in 0.1s", True),
        ("AssertionError: cannot connect", "AssertionError: wrong total", True),
        ("ValueError: 3 rows\nAssertionError: wrong total", "ValueError: 4 rows", False),
        ("-- Looking for zlib - not found\nwrong total", "wrong total", False),
        ("sh: ./dist/app: not found", "wrong total", True),
    ],
)
def test_the_copys_failure_is_compared_with_what_the_agent_saw(in_the_copy, seen, differs):
    assert fails_otherwise(run(in_the_copy), seen) == differs


@pytest.mark.parametrize("file", sorted((FIXTURES / "outputs").rglob("*.txt")), ids=lambda file: file.name)
def test_no_head_or_tail_of_a_failure_is_taken_for_another_failure(file):
    lines = file.read_text().splitlines()
    whole = run("\n".join(lines))
    parts = [part for size in (1, 3, 5, 10, 20, 40) for part in (lines[:size], lines[-size:])]
    parts += [[line for line in lines if word in line.lower()] for word in ("fail", "error")]
    assert [part for part in parts if any(part) and fails_otherwise(whole, "\n".join(part))] == []
