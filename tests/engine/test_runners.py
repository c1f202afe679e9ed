"""The ids that are read from real runners' output, and whether each run counts as finished."""

import re
import time

import pytest

from culprit_mcp.checks.runners import read_tests
from culprit_mcp.checks.runners.registry import INVOCATION
from culprit_mcp.search.evidence import Run
from culprit_mcp.search.judges.target import TargetFailure
from culprit_mcp.text import printable
from tests.support.evals import fixture

MISSING = "ReferenceError: missing is not defined"
CART = "my tests/test_cart.py"
SAME = {"test_a.py::test_same": "assertion", "test_b.py::test_same": "assertion"}
PYTEST = SAME | {
    f"{CART}::test_x[a - b]": "assertion",
    f"{CART}::test_x[c.d::e]": "assertion",
    f"{CART}::TestCart::test_total": "NameError: name 'missing' is not defined",
    f"{CART}::test_set_up": "OSError: no disk",
}
PYTEST_FILES = {CART: "failing tests: 4", "test_a.py": "failing tests: 1", "test_b.py": "failing tests: 1"}
NODE = {
    "b.test.js › same": MISSING,
    "my tests/a.test.js › same": "assertion",
    "my tests/a.test.js › legacy › works": "assertion",
    "my tests/a.test.js › cart › with #1 tax › works": MISSING,
    "my tests/a.test.js › parent › child": "TypeError: two",
}
MOCHA = {"alone": "TypeError: no", "legacy › works": "assertion", "cart › with tax: › works": MISSING}
GO_A = {"shop/a TestAdds": "assertion", "shop/a TestAdds/one_two": "assertion"}
GO_B = {"shop/b TestAdds": "assertion", "shop/b TestAdds/one_two": "assertion"}
CARGO = ["tests::adds (-p shop-a --lib)", "tests::adds (-p shop-b --lib)", "adds (-p shop-b --test api)"]
ALL_OF_CARGO = [*CARGO, "adds (-p shop-a --test api)", "a/src/lib.rs - total", "b/src/lib.rs - total"]
NEXTEST = ["shop-a tests::adds", "shop-b tests::adds", "shop-a::api adds", "shop-b::api adds"]
CTEST = {"cart adds (twice)": "Failed", "crash": "SEGFAULT", "slow": "Timeout"}
MESON = {
    "cart - shop:adds up": "FAIL",
    "legacy - shop:adds up": "FAIL",
    "shop:crash": "SIGSEGV",
    "shop:slow": "TIMEOUT",
    "shop:surprise": "UNEXPECTEDPASS",
}
ADDS = "./sum.test.js › adds"


def absolute(failed):
    return {f"/home/dev/project/{test}": kind for test, kind in failed.items()}


def in_packages(first, second):
    return {f"{first}: {ADDS}": "assertion", f"{second}: {ADDS}": MISSING}


def output(name):
    return printable(fixture(f"outputs/{name}.txt"))


def read(text):
    report = read_tests(text, [])
    return report.failed, report.finished


def failing_run(text):
    failed, finished = read(text)
    return Run("fail", repr(failed), failed_tests=failed, finished=finished)


WRAPPED = "a very long topic that goes on and on and on so that the table has to wrap it over several lines, 2"
PROMPTFOO = [f"{WRAPPED} › column 2", *(f"cats, 3{again} › column {own}" for again in ("", " #2") for own in (1, 2))]
CAPTURED = {
    "promptfoo/two-prompts": (dict.fromkeys(PROMPTFOO, "assertion"), 1),
    "promptfoo/long": ({"t3": "assertion", "assertion 1 beyond the table": "assertion"}, 1),
    "pytest/default": (PYTEST, 1),
    "pytest/rf": (PYTEST, 1),
    "pytest/rs": (PYTEST, 1),
    "pytest/rN-v": (PYTEST, 1),
    "pytest/rN-short": (PYTEST, 1),
    # In these three the file of the test whose fixture failed is a guess.
    "pytest/rN-q": (PYTEST, 0),
    "pytest/rN-qq": (PYTEST, 0),
    "pytest/rN-xdist": (PYTEST, 0),
    "pytest/rN-native": (SAME, 1),
    "pytest/rN-xdist-native": ({"test_a.py::test_same": "assertion"}, 1),
    "pytest/rN-v-no": (dict.fromkeys(PYTEST, ""), 1),
    "pytest/rN-xdist-v-no": (dict.fromkeys(PYTEST, ""), 1),
    "pytest/rN-no": (PYTEST_FILES, 1),
    "pytest/rN-line": (PYTEST_FILES | {f"{CART}::test_set_up": "OSError: no disk"}, 1),
    "pytest/rN-q-line": (
        absolute(PYTEST_FILES | {CART: "failing tests: 2", "helper.py": "failing tests: 1"})
        | {"::test_set_up": "OSError: no disk"},
        0,
    ),
    "pytest/passes": (SAME, 1),
    "pytest/subtests": ({"test_s.py::T::test_sub (i=1.5)": "assertion"}, 1),
    "pytest/x": ({f"{CART}::test_x[a - b]": "assertion"}, 0),
    "pytest/xdist-x": (
        {f"{CART}::test_x[a - b]": "assertion", f"{CART}::TestCart::test_total": "NameError: name 'missing..."},
        0,
    ),
    "pytest/import-error": ({"test_a.py": "ModuleNotFoundError: No module named 'nothing'"}, 0),
    "unittest/failfast": ({"test_a (test_a.Cart.test_a)": "SystemExit: #"}, 0),
    "node/tap": (absolute(NODE), 1),
    "node/spec": (NODE, 1),
    "node/spec-24": (NODE, 1),
    "node/crash-tap": (absolute({"b.test.js › same": MISSING, "c.test.js": "Error: test failed"}), 0),
    "node/crash-spec": ({"b.test.js › same": MISSING, "c.test.js": ""}, 0),
    "jest/spaces": (
        {"my tests/a b.test.js › cart › adds": "assertion", "my tests/a c.test.js › cart › adds": MISSING},
        1,
    ),
    "jest/bail": ({"my tests/a b.test.js › cart › adds": "assertion"}, 0),
    "vitest/spaces": (
        {"my tests/a b.test.js > cart > adds": "assertion", "my tests/a c.test.js > cart > adds": MISSING},
        1,
    ),
    "vitest/same-error": ({"same.test.js > one": "TypeError: no", "same.test.js > two": "TypeError: no"}, 1),
    "vitest/bail": ({"my tests/a b.test.js > cart > adds": "assertion"}, 0),
    "vitest/bail-in-a-file": ({"same.test.js > one": "TypeError: no"}, 0),
    "mocha/spec": (MOCHA, 1),
    "mocha/dot": (MOCHA, 1),
    "mocha/bail": ({"alone": "TypeError: no"}, 0),
    "mocha/hook": ({'db › "before all" hook': "Error: down", 'api › "before each" hook': MISSING}, 0),
    "go/packages": (GO_A | GO_B, 2),
    "go/verbose": (GO_A | GO_B, 2),
    "go/panic": (GO_A | {"shop/a TestPanic": "panic: assignment to entry in nil map"}, 0),
    "go/build": (GO_B | {"shop/a": "build failed: x_test.go:#: undefined: missing"}, 0),
    "cargo/no-fail-fast": (dict.fromkeys(ALL_OF_CARGO, ""), 6),
    "cargo/quiet": (dict.fromkeys(ALL_OF_CARGO, ""), 6),
    "cargo/stopped": ({"tests::adds (-p shop-a --lib)": ""}, 1),
    "cargo/abort": (dict.fromkeys([*CARGO, "(-p shop-a --test api)"], ""), 0),
    "cargo/build": ({"error[E0425]: cannot find function `missing` in this scope": ""}, 0),
    "nextest/no-fail-fast": (dict.fromkeys(NEXTEST, "FAIL"), 1),
    "nextest/retries": ({"shop-a tests::adds": "FAIL", "shop-a::api aborts": "ABRT"}, 1),
    "nextest/stopped": ({"shop-a tests::adds": "FAIL"}, 0),
    "ctest/output": (CTEST, 1),
    "ctest/labels": (CTEST, 1),
    "ctest/plain": (CTEST | {"absent": "Not Run"}, 0),
    "ctest/stopped": ({"cart adds (twice)": "Failed"}, 0),
    "meson/plain": (MESON, 1),
    "meson/stopped": ({"cart - shop:adds up": "FAIL"}, 0),
    "workspaces/npm": (in_packages("@shop/a", "@shop/b"), 2),
    "workspaces/npm-one": ({f"@shop/a: {ADDS}": "assertion"}, 1),
    "workspaces/pnpm": (in_packages("packages/a test", "packages/b test"), 2),
    "workspaces/pnpm-9-serial": (in_packages("@shop/a", "@shop/b"), 2),
    "workspaces/pnpm-bail": ({f"packages/b test: {ADDS}": MISSING}, 0),
    "workspaces/turbo": (in_packages("@shop/a:test", "@shop/b:test"), 2),
    "workspaces/turbo-bail": ({f"@shop/a:test: {ADDS}": "assertion"}, 0),
}


@pytest.mark.parametrize("name", CAPTURED)
def test_captured_output(name):
    assert read(output(name)) == CAPTURED[name]


@pytest.mark.parametrize("name", [name for name in CAPTURED if not name.startswith("workspaces/")])
def test_every_runner_is_read_behind_a_prefix(name):
    failed, finished = CAPTURED[name]
    prefixed = "".join(f"apps/web test: {line}\n" for line in output(name).split("\n"))
    assert read(prefixed) == ({f"apps/web test: {test}": kind for test, kind in failed.items()}, finished)


@pytest.mark.parametrize("scripts", [["shop"], ["@shop/a", "@shop/b"]])
def test_a_script_that_passed_lends_its_name_to_no_test(scripts):
    banners = "".join(f"\n> {name}@1.0.0 build\n> tsc\n\n" for name in scripts)
    assert read(banners + output("pytest/default")) == (PYTEST, 1)


def test_a_log_line_is_no_test():
    assert read("ERROR app.db - no connection\nERROR cannot read a.txt\n" + output("pytest/rs")) == (PYTEST, 1)


def test_dashes_in_a_summary_with_no_sections():
    summary = "FAILED a - b/test_a.py::test_x[1 - 2] - KeyError: 'a - [b]'\n"
    assert read(summary)[0] == {"a - b/test_a.py::test_x[1 - 2]": "KeyError: 'a - [b]'"}


def test_the_time_of_a_slow_jest_file_is_not_in_its_ids():
    assert read(output("jest/spaces").replace("b.test.js\n", "b.test.js (5.21 s)\n")) == CAPTURED["jest/spaces"]


def test_a_runner_inside_ctest_is_not_a_second_runner():
    nested = output("ctest/output").replace("cart.c:3: error: wrong total\n", output("pytest/x"))
    assert read(nested) == (CTEST, 1)


def test_doc_tests_after_nextest():
    doc_tests = output("cargo/no-fail-fast").partition("Doc-tests shop_b")[2]
    assert read(output("nextest/no-fail-fast") + doc_tests) == (
        dict.fromkeys(NEXTEST, "FAIL") | {"b/src/lib.rs - total": ""},
        2,
    )


def test_a_test_that_nextest_passed_on_a_second_try_did_not_fail():
    assert read(output("nextest/retries").replace("TRY 2 FAIL", "TRY 2 PASS"))[0] == {"shop-a::api aborts": "ABRT"}


def test_one_failure_with_a_test_after_it_was_not_cut_short():
    assert read(output("mocha/bail").replace("  1) alone\n", "  1) alone\n  ✔ fine\n"))[1] == 1
    assert read(output("mocha/bail").replace("  1) alone\n", "  .!.\n"))[1] == 1
    assert read(output("unittest").replace(".E\n", "E.\n"))[1] == 1


def test_cargo_stopping_at_an_earlier_binary_says_nothing_of_a_later_one():
    earlier = output("cargo/stopped")
    later = output("cargo/some-without-tests").partition("Running tests/api.rs")[0]
    later += earlier.replace("--lib", "--test api")
    assert TargetFailure([failing_run(later)], []).read(failing_run(earlier)) == "other"
    assert TargetFailure([failing_run(earlier)], []).read(failing_run(later)) == "pass"


@pytest.mark.parametrize("words", ["pytest", "vitest run", "cargo nextest run", "go test", "rspec", "npm run test"])
def test_the_words_that_start_a_runner(words):
    match = re.match(f"{INVOCATION} ", f"{words} --verbose")
    assert (match[0], match.groups()) == (f"{words} ", ())


@pytest.mark.parametrize("words", ["node app.js", "cargo build", "npm run testing"])
def test_other_commands_start_no_runner(words):
    assert not re.match(f"{INVOCATION} ", f"{words} --verbose")


def seconds_to_read(text, size):
    text = text * (size // len(text))
    started = time.process_time()
    read_tests(text, [])
    return time.process_time() - started


@pytest.mark.parametrize(
    "text",
    [
        pytest.param("".join(map(output, CAPTURED)), id="every runner"),
        pytest.param("  1) a\n", id="numbered lines"),
        pytest.param("not ok 1 - a\n", id="TAP"),
        pytest.param("FAIL a\n  ● b\n", id="Jest"),
        pytest.param("___ a ___\nE  b\na.py:1: c\n", id="sections"),
        pytest.param("FAILED a.py::b[" + " - " * 320 + "\n", id="dashes"),
        *(pytest.param(piece * 1000 + "\n", id=f"lines of {piece!r}") for piece in (" ", "_ ", "1", "a.", "= ", ".")),
    ],
)
def test_reading_takes_linear_time(text):
    # Four times the output would take sixteen times as long if it were quadratic.
    assert seconds_to_read(text, 1_000_000) < 8 * seconds_to_read(text, 250_000) + 0.5
