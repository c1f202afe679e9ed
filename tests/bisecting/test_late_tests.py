"""Tests that came after the bug: inside source files, and behind filters that at first match nothing."""

import shutil
import subprocess

import pytest

from tests.support.project import BUG, CALC, PYTHON, SOURCE

OLD_TEST = "import unittest\nfrom app.calc import *\n\n\nclass Sums(unittest.TestCase):\n    def test_largest(self):\n"
OLD_TEST += "        self.assertEqual(largest([1, 2]), 2)\n"
NEW_TEST = "\n    def test_total(self):\n        self.assertEqual(total([1, 2, 3]), 6)\n"
RUST = shutil.which("rustc") and subprocess.getoutput("rustc --print sysroot")  # Before HOME is replaced.
FILTERED = f"{PYTHON} -S -m unittest -k test_total"


def add_test(p, text=NEW_TEST):
    return lambda: p.add("test_sums.py", p.read("test_sums.py") + text)


@pytest.mark.parametrize(("bug", "test"), [(2, 5), (5, 2)])
def test_a_filter_that_matches_nothing_is_no_pass(p, bug, test):
    p.start({"test_sums.py": OLD_TEST})
    p.play({1: lambda: p.agent_runs(FILTERED) or p.edit(("# tail", "# end")), bug: BUG, test: add_test(p)}, until=6)
    result = p.blames(bug, FILTERED, "--deterministic")
    assert (result["exposed_by"] or {}).get("edit") == (test if test > bug else None)


def test_a_test_that_was_renamed_into_the_filter(p):
    p.start({"test_sums.py": OLD_TEST + NEW_TEST.replace("test_total", "test_adding")})
    p.play({2: BUG, 4: lambda: p.edit(("test_adding", "test_total"), path="test_sums.py")}, until=5)
    p.blames(2, FILTERED, "--deterministic")


def test_a_filtered_test_that_never_passed_blames_nobody(p):
    p.start({"test_sums.py": OLD_TEST})
    p.play({3: add_test(p, NEW_TEST.replace("6)", "7)"))}, until=4)
    result = p.cli("bisect", FILTERED, "--deterministic", exits=1)
    assert (result["status"], result["exposed_by"]["edit"]) == ("never_passed", 3)


def test_a_filtered_test_leads_back_to_a_commit(p):
    p.create({"test_sums.py": OLD_TEST})
    [commit] = p.commits([BUG])
    p.event("SessionStart")
    p.play({2: add_test(p)}, until=3)
    assert p.cli("bisect", FILTERED, "--deterministic")["culprit"]["commit"] == commit


def test_a_test_that_was_skipped_until_later(p):
    skip = "    @unittest.skip('slow')\n"
    p.start({"test_sums.py": OLD_TEST + "\n" + skip + NEW_TEST[1:]})
    p.play({2: BUG, 4: lambda: p.edit((skip, ""), path="test_sums.py")}, until=5)
    p.blames(2, f"{PYTHON} -S -m unittest", "--deterministic")


def test_a_doctest(p):
    p.start({CALC: SOURCE.replace("def largest(xs):\n", 'def largest(xs):\n    """The largest.\n    """\n')})
    p.play({2: BUG, 4: ("The largest.\n", "The largest.\n\n    >>> total([largest([1, 5]), 2])\n    7\n")}, until=5)
    assert p.blames(2, f"{PYTHON} -m doctest {CALC}", "--deterministic")["exposed_by"]["edit"] == 4


@pytest.mark.skipif(not RUST, reason="needs Rust")
@pytest.mark.parametrize("command", ["cargo test --offline --lib", "cargo test --offline --lib doubles"])
def test_a_rust_test_in_the_source_file(p, command):
    p.env["PATH"], p.source = f"{RUST}/bin:{p.env['PATH']}", "src/lib.rs"
    source = (
        "pub fn double(x: u32) -> u32 {\n    x * 2\n}\n\npub fn half(x: u32) -> u32 {\n    x / 2\n}\n\n"
        "#[cfg(test)]\nmod tests {\n    #[test]\n    fn halves() {\n        assert_eq!(super::half(4), 2);\n    }\n}\n"
    )
    manifest = '[package]\nname = "calc"\nversion = "0.1.0"\nedition = "2021"\n'
    p.start({p.source: source, "Cargo.toml": manifest, ".gitignore": "target/\nCargo.lock\n"})
    p.edit(("x * 2", "x + 2"))
    p.edit(("    x / 2", "    x >> 1"))
    test = "    #[test]\n    fn doubles() {\n        assert_eq!(super::double(4), 8);\n    }\n\n"
    p.edit(("x >> 1", "x / 2 // Rounds down."), ("mod tests {\n", "mod tests {\n" + test))
    assert p.blames(1, command, "--deterministic")["exposed_by"]["edit"] == 3


def test_a_repair_cannot_change_what_a_test_in_the_source_file_expects(p):
    doctest = 'def largest(xs):\n    """\n    >>> total([5, 2])\n    7\n    """\n'
    p.start({CALC: SOURCE.replace("def largest(xs):\n", doctest), "run.sh": f"{PYTHON} -m doctest {CALC}\n"})
    p.edit(BUG)
    p.blames(1, "sh run.sh", "--deterministic")
    p.edit(("    7\n", "    2\n"))
    assert p.cli("verify-fix", exits=1)["changed_tests"] == [CALC]
    p.edit(BUG[::-1], ("    2\n", "    7\n"))
    assert p.cli("verify-fix")["status"] == "verified_fix"
