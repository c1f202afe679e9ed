"""What is really run for a command as an agent types it."""

import subprocess

import pytest
from hypothesis import given
from hypothesis import strategies as st

from shadow.shell.unwrapping import build_part, unwrap

HIDDEN = {
    "pytest 2>&1 | tail -20": "pytest",
    "pytest |& head -n 50": "pytest",
    "cd web && npm test -- --run 2>&1 | grep -v warn | head -40": "cd web && npm test -- --run",
    "go test ./... | grep -E '^(ok|FAIL)' | sort | uniq -c": "go test ./...",
    "pytest | tee out.log": "pytest",
    "pytest; echo $?": "pytest",
    'cargo test 2>&1 | tail -30; echo "exit ${PIPESTATUS[0]}"': "cargo test",
    "pytest || true": "pytest",
    "pytest && echo OK || echo FAIL": "pytest",
    'pytest > /tmp/log 2>&1; echo "exit $?"; tail -30 /tmp/log': "pytest",
    "pytest > log 2>&1 || cat log": "pytest",
    "pytest &> log; code=$?; tail log; exit $code": "pytest",
    "pytest -q; git status --short; exit 0": "pytest -q",
    "pytest\necho done; echo again\n": "pytest",
    'out=$(pytest 2>&1); echo "$out" | tail': "(pytest)",
    "(cd web && npm test 2>&1 | tail -5)": "(cd web && npm test)",
    "bash -lc 'pytest -k \"a or b\" | tail -3'": "bash -lc 'pytest -k \"a or b\"'",
    "CI=1 timeout 60 pytest -k 'a | tail' | tail": "CI=1 timeout 60 pytest -k 'a | tail'",
    "make 2>&1 | tail -3 && ./run-tests | tail": "make && ./run-tests",
    "make 2>&1 | tail -3; ./run-tests | tail": "make || exit; ./run-tests",
    "python gen.py > data.json && pytest | tail": "python gen.py > data.json && pytest",
    "./report | grep -q total; echo $?": "./report | grep -q total",
    "python - <<'EOF' 2>&1 | tail -5\nprint(1 | 2)\nEOF\necho done": "python - <<'EOF'\nprint(1 | 2)\nEOF",
}
AS_TYPED = [
    "pytest && echo OK",
    "./report | grep -q total",
    "./report | grep total > /dev/null",
    "./report | diff - expected",
    "./report | jq -e .ok",
    "./report > out; diff out expected",
    "pytest | tail; test ${PIPESTATUS[0]} -eq 0",
    "pytest; code=$?; [ $code = 5 ] && exit 0; exit $code",
    "pytest || exit 125",
    "yes | head -c 300; python check.py",
    "for i in 1 2; do pytest || exit 1; done",
    "case $1 in a) pytest | tail;; esac",
    "echo 'unclosed | tail",
    "(" * 3000,
]


@pytest.mark.parametrize("typed", HIDDEN)
def test_what_only_hides_the_result_goes(typed):
    unwrapped = unwrap(typed)
    assert (unwrapped.command, unwrapped.hid_exit_code, unwrapped.still_hides) == (HIDDEN[typed], True, False)


@pytest.mark.parametrize("typed", AS_TYPED, ids=lambda typed: typed[:40])
def test_what_is_the_test_stays(typed):
    unwrapped = unwrap(typed)
    assert (unwrapped.command, unwrapped.hid_exit_code, unwrapped.alternatives) == (typed, False, [])


@pytest.mark.parametrize("typed", ["for i in 1 2; do pytest | tail; done", "if pytest; then echo ok; else echo no; fi"])
def test_what_cannot_be_cut_is_judged_by_its_output(typed):
    assert (unwrap(typed).command, unwrap(typed).still_hides) == (typed, True)


def test_a_grep_that_may_be_the_test_is_a_second_reading():
    assert unwrap("./report | grep total").alternatives == ["./report | grep total"]
    assert unwrap("./report | grep FAILED").alternatives == []


@pytest.mark.parametrize(("first", "second"), [(0, 0), (3, 0), (0, 4)])
def test_clean_up_still_runs_and_the_exit_code_is_the_checks(tmp_path, first, second):
    unwrapped = unwrap(f"sh first.sh | tail; sh second.sh | tail; touch cleaned; echo {first}")
    for name, code in (("first", first), ("second", second)):
        (tmp_path / f"{name}.sh").write_text(f"exit {code}")

    commands = [unwrapped.command, *unwrapped.alternatives]
    codes = [subprocess.run(["bash", "-c", command], cwd=tmp_path).returncode for command in commands]

    assert (codes, (tmp_path / "cleaned").exists()) == ([second, second or first], True)


PARTS = ["pytest", "make", "tail", "echo $?", "true", "rm x", "|", "||", "&&", ";", "\n", "&", ">log", "(", ")", "2>&1"]


@given(st.lists(st.sampled_from(PARTS), max_size=9))
def test_a_valid_command_stays_valid(parts):
    def is_valid(command):
        return not subprocess.run(["bash", "-n", "-c", command], capture_output=True).returncode

    typed = " ".join(["pytest", *parts])
    unwrapped = unwrap(typed)
    assert not is_valid(typed) or all(map(is_valid, [unwrapped.command, *unwrapped.alternatives]))


@pytest.mark.parametrize(
    ("typed", "part"),
    [
        ("pnpm -r build 2>&1 | tail -3 && pnpm test", "pnpm -r build"),
        ("cd build && make -j4 && ctest", "cd build && make -j4"),
        (".venv/bin/pip install -q -e . | tail -1", ".venv/bin/pip install -q -e ."),
        ("make test", None),
        ("npx tsc --noEmit", None),
    ],
)
def test_the_part_that_builds(typed, part):
    assert build_part(typed) == part
