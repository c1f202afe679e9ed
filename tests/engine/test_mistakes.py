"""Telling a command that tested nothing from one that failed."""

from dataclasses import asdict

import pytest

from culprit_mcp.checks.failures import interpret
from culprit_mcp.running.process import Exit
from culprit_mcp.running.worker import Execution
from culprit_mcp.search.evidence import Run
from tests.support.evals import fixture

NO_TESTS = "it found no tests"


def output(name):
    return fixture(f"outputs/{name}.txt")


def run(text, code, junit=()):
    return interpret(Execution(Exit(code, text, "", 0), junit=list(junit)), 1)


@pytest.mark.parametrize(
    ("name", "code", "runner", "complaint"),
    [
        ("pytest/unknown-option", 4, "pytest", "unrecognized arguments: --nope"),
        ("pytest/no-file", 4, "pytest", "file or directory not found: nope.py"),
        ("pytest/no-test", 4, "pytest", "not found: /home/dev/project/test_a.py::nope"),
        (
            "pytest/bad-expression",
            4,
            "pytest",
            "Wrong expression passed to '-k': a b: at column 3: expected end of input; got identifier",
        ),
        (
            "pytest/bad-value",
            4,
            "pytest",
            "argument --tb: invalid choice: 'nope' (choose from 'auto', 'long', 'short', 'no', 'line', 'native')",
        ),
        ("unittest/unknown-option", 2, "unittest", "unrecognized arguments: --nope"),
        ("node/unknown-option", 9, "node", "bad option: --nope"),
        ("node/no-file", 1, "node", "Could not find '/home/dev/project/nope.test.js'"),
        ("jest/unknown-option", 1, "Jest", 'Unrecognized option "nope"'),
        ("vitest/unknown-option", 1, "Vitest", "Unknown option `--nope`"),
        ("mocha/missing-value", 1, "Mocha", "Not enough arguments following: grep"),
        ("go/unknown-option", 1, "go test", "flag provided but not defined: -nope"),
        ("go/unknown-option-first", 2, "go test", 'invalid value "x" for flag -count: parse error'),
        ("go/no-folder", 1, "go test", "stat /home/dev/project/nope: directory not found"),
        ("cargo/unknown-option", 1, "cargo test", "unexpected argument '--nope' found"),
        ("cargo/unknown-test-option", 101, "cargo test", "Unrecognized option: 'nope'"),
        ("cargo/no-target", 101, "cargo test", "no test target named `nope` in default-run packages"),
        ("nextest/unknown-option", 2, "cargo nextest", "unexpected argument '--nope' found"),
        ("ctest/unknown-option", 1, "ctest", "Unknown argument: --nope"),
        ("ctest/bad-value", 1, "ctest", "'--repeat' given invalid value 'nope'"),
        ("meson/unknown-option", 2, "meson", "unrecognized arguments: --nope"),
        ("meson/no-test", 1, "meson", "*:nope test name does not match any test"),
    ],
)
def test_rejected_arguments(name, code, runner, complaint):
    result = run(output(name), code)
    assert (result.outcome, result.mistake) == ("fail", f"{runner} does not understand its arguments ({complaint})")


@pytest.mark.parametrize(
    ("name", "code"),
    [
        ("pytest/empty", 5),
        ("pytest/empty", 0),  # Through a pipe.
        ("pytest/deselected", 5),
        ("unittest/no-tests", 0),
        ("unittest/no-tests", 5),  # From Python 3.12.
        ("node/no-tests", 0),
        ("node/filtered", 0),
        ("jest/no-tests", 1),
        ("jest/no-tests-allowed", 0),
        ("jest/filtered", 0),
        ("vitest/no-tests", 1),
        ("mocha/no-files", 1),
        ("mocha/filtered", 0),
        ("go/no-files", 0),
        ("go/filtered", 0),
        ("go/filtered-here", 0),
        ("cargo/filtered", 0),
        ("nextest/filtered", 4),
        ("ctest/filtered", 0),
        ("meson/filtered", 0),
    ],
)
def test_no_tests(name, code):
    result = run(output(name), code)
    assert (result.outcome, result.mistake) == ("fail" if code else "pass", NO_TESTS)
    assert result.output == output(name).strip("\n")


def test_vitest_with_a_filter_that_matches_nothing():
    assert run(output("vitest/filtered"), 0).mistake == "it skipped every test"


@pytest.mark.parametrize(
    ("name", "code"),
    [
        ("pytest/conftest", 4),
        ("pytest/import-error", 4),
        ("pytest/usage-in-a-test", 1),
        ("pytest/skipped", 0),
        ("unittest/failfast", 1),
        ("mocha/hook", 2),
        ("mocha/bail", 0),
        ("go/some-without-tests", 0),
        ("go/build", 1),
        ("cargo/some-without-tests", 0),
        ("cargo/own-harness", 0),
        ("cargo/build", 101),
    ],
)
def test_not_a_mistake(name, code):
    assert run(output(name), code).mistake == ""


def test_a_pass_keeps_no_output():
    assert run(output("go/some-without-tests"), 0) == Run("pass")


def test_not_when_other_tests_ran():
    nothing = output("jest/no-tests-allowed")
    assert run(nothing + output("go/some-without-tests"), 0).mistake == ""
    assert run(nothing + "4 examples, 0 failures\n", 0).mistake == ""
    assert run(nothing, 0, [b'<testsuite><testcase name="adds"/></testsuite>']).mistake == ""
    assert run(f"packages/a test: {nothing}packages/b test: all is well\n", 0).mistake == ""
    assert run(f"packages/a test: {nothing}packages/b test: {nothing}", 0).mistake == NO_TESTS


def test_not_when_a_later_command_failed():
    assert run(output("ctest/filtered") + "the smoke test got 404\n", 1).mistake == ""


def test_not_for_the_usage_of_the_projects_own_program():
    assert run("usage: shop [-h]\nshop: error: unrecognized arguments: --tax\n", 2).mistake == ""
    assert run("error: unexpected argument '--tax' found\n\nUsage: shop [OPTIONS]\n", 2).mistake == ""
    assert run("flag provided but not defined: -tax\nUsage of shop:\n", 2).mistake == ""


def test_through_make():
    assert run(output("pytest/empty") + "make: *** [Makefile:2: test] Error 5\n", 2).mistake == NO_TESTS


def test_a_run_that_was_stored_without_the_field():
    stored = asdict(Run("pass"))
    del stored["mistake"]
    assert Run(**stored).mistake == ""
