"""Input that is built to blow up gets one sentence, and never stalls the hook."""

import json
import os

import pytest

from culprit_mcp.checks.prompt.eval_set import load_eval_set
from culprit_mcp.checks.prompt.named_files import NamedFiles
from shadow.errors import UserError
from shadow.settings import read_settings
from tests.support.project import BUG

LAUGHS = "l0: &l0 [ha, ha]\n" + "".join(f"l{n + 1}: &l{n + 1} [{f'*l{n}, ' * 9}]\n" for n in range(12))
EVAL_SETS = {
    "laughs": (f"{LAUGHS}cases: [{{id: *l12}}]", "with its aliases written out"),
    "long alias": (f"a: &a {'x' * 1_000_000}\ncases: [{'*a, ' * 100}]", "with its aliases written out"),
    "recursive": ("cases: &all [*all]", "inside its own anchor"),
    "deep lists": ("cases: " + "[" * 10_000 + "]" * 10_000, "(levels deep|nesting depth)"),
    "deep JSON": ('{"cases":' * 10_000 + "1" + "}" * 10_000, "(levels deep|nesting depth)"),
    "deep blocks": ("cases:\n" + "- " * 10_000 + "x", "levels deep"),
    "tabs": ("cases:\n\t- id: a", "not tabs"),
    "list as key": ("? [a]\n: b", "a key is not text"),
    "deep regex": (f"cases: [{{id: a, input: a, assertions: [{{type: regex, value: '{'(' * 5000}'}}]}}]", "no regular"),
}
SETTINGS = {
    "lists": ("pin = " + "[" * 10_000 + "]" * 10_000, "nested too deeply"),
    "tables": ("max_files = " + "{a = " * 50 + "1" + "}" * 50, "nested too deeply"),
    "dotted key": ("a." * 10_000 + "a = 1", "nested too deeply"),
    "long number": ("runs = " + "9" * 10_000, "not valid TOML"),
    "large": ("# x\n" * 100_000, "larger than"),
}


def load_cases(content, name):
    return load_eval_set(content, name, NamedFiles("/", name, read=lambda path: None), "culprit-mcp").cases


@pytest.mark.parametrize("name", EVAL_SETS)
def test_an_eval_set_that_blows_up(name):
    text, words = EVAL_SETS[name]
    with pytest.raises(UserError, match=f"^eval.yaml.*{words}"):
        load_cases(text.encode(), "eval.yaml")


def test_honest_anchors_and_merges():
    shared = "a: &a {input: hi, description: one}\nb: &b {description: two, assertions: [{type: exact, value: ok}]}\n"
    cases = "cases:\n" + "".join(f"- {{<<: [*a, *b], id: c{number}}}\n" for number in range(2000))
    last = load_cases((shared + cases).encode(), "eval.yaml")[-1]
    assert (last.id, last.input, last.description, last.assertions[0].value) == ("c1999", "hi", "one", "ok")


@pytest.mark.parametrize("name", SETTINGS)
def test_settings_that_blow_up(tmp_path, name):
    text, words = SETTINGS[name]
    (tmp_path / "culprit-mcp.toml").write_text(text)
    with pytest.raises(UserError, match=words):
        read_settings(str(tmp_path))


def test_settings_that_are_a_pipe(tmp_path):
    os.mkfifo(tmp_path / "culprit-mcp.toml")
    with pytest.raises(UserError, match="not a regular file"):
        read_settings(str(tmp_path))


SIZE = 3_000_000
CALLS = {
    "here-document": ("cat > x <<'END'\n" + "A" * SIZE + "\nEND", ""),
    "blanks": ("cd a" + " " * SIZE, ""),
    "blank lines": ("pytest | tail", "\n" * SIZE + "x"),
    "tangle": ("x" + "|tee a" * 660, ""),
}


@pytest.mark.parametrize("name", CALLS)
def test_the_hook_records_the_edit_of_a_huge_call_within_its_cpu_limit(p, name):
    command, output = CALLS[name]
    p.start()
    p.replace(BUG)
    call = {"tool_name": "Bash", "tool_input": {"command": command}, "tool_response": {"stdout": output}}
    p.run("sh", "-c", "ulimit -t 3; exec culprit-mcp-hook", stdin=json.dumps(p.payload("PostToolUse", **call)))
    assert [edit.by for edit in p.store().timeline.edits()] == ["agent"]
