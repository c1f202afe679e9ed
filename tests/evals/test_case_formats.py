"""The files in which people keep their cases."""

import json

import pytest

from culprit_mcp.checks.prompt.assertions import Assertion
from culprit_mcp.checks.prompt.eval_set import load_eval_set
from culprit_mcp.checks.prompt.named_files import NamedFiles
from culprit_mcp.checks.prompt.prompt_file import read_prompt
from shadow.errors import UserError

CASE = "cases:\n  - id: 7\n    input: 1.10\n    assertions:\n      - type: exact\n        value: {}\n"


@pytest.fixture
def load(tmp_path):
    root = tmp_path / "project"
    root.mkdir()

    def load(name, content, conventions="culprit-mcp", files=()):
        for path, text in dict(files).items():
            (root / path).write_text(text)
        named = NamedFiles(str(root), name, lambda path: (root / path).read_bytes())
        return load_eval_set(content.encode() if isinstance(content, str) else content, name, named, conventions)

    return load


def sent(eval_set, prompt):
    """For each case, its messages."""
    version = read_prompt(prompt.encode(), "prompt.txt")
    cases = eval_set.for_prompts([prompt], are_chats=False)
    return [[(own["role"], own["content"]) for own in version.messages_for(case, eval_set.style)] for case in cases]


@pytest.mark.parametrize("value", ["42", "yes", "null", "007", "2024-01-01", "1.10"])
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_values_stay_as_typed(load, value, encoding):
    (case,) = load("eval.yaml", CASE.format(value).replace("\n", "\r\n").encode(encoding)).cases
    assert (case.id, case.input, case.assertions[0].holds(value + "\n")) == ("7", "1.10", True)


@pytest.mark.parametrize(
    ("old", "new", "words"),
    [
        ("exact", "similar", r"case '7': assertions\[1\].type is wrong \('similar' is not supported"),
        ("input", "inptu", "case '7': inptu is not a known field"),
        ("value: x", "value: [x]", r"assertions\[1\].*value must be text"),
        ("exact\n        value: x", "regex\n        value: (", "no regular expression"),
        ("    input", "\tinput", "line 3"),
        ("cases", "examples", "has no cases"),
        ("    input: 1.10\n", "    input: a\n    input: b\n", "input is given twice"),
    ],
)
def test_mistakes_name_the_file_the_case_and_the_field(load, old, new, words):
    with pytest.raises(UserError, match=f"eval.yaml.*{words}"):
        load("eval.yaml", CASE.format("x").replace(old, new))


OWN = {"id": "a", "input": "Price, please", "tags": ["money"], "assertions": [{"type": "exact", "value": "1.10"}]}
TEST = {"description": "a", "vars": {"question": "Price, please"}, "assert": [{"type": "equals", "value": "1.10"}]}


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("e.json", json.dumps({"cases": [OWN]})),
        ("e.json", json.dumps([OWN])),
        ("e.jsonl", '\ufeff{"id": "a", "input": "Price, please", "expected": 1.10}\r\n\r\n'),
        ("e.jsonl", json.dumps(TEST)),
        ("e.yaml", json.dumps({"tests": [TEST]})),
        ("e.csv", 'id,input,expected\n"a","Price, please",1.10\n,,\n'),
        ("e.csv", "\ufeffsep=;\r\nID;Input;Type;Value\r\na;Price, please;equals;1.10"),
        ("e.tsv", "__description\tquestion\t__expected1\t__metadata:topic\na\tPrice, please\tequals: 1.10\tmoney"),
    ],
)
def test_one_case_in_every_format(load, name, content):
    eval_set = load(name, content)
    (case,) = eval_set.cases
    assert (case.id, case.assertions[0].holds("1.10"), case.assertions[0].holds("1.1")) == ("a", True, False)
    assert sent(eval_set, "Be exact.") == [[("system", "Be exact."), ("user", "Price, please")]]


@pytest.mark.parametrize(
    ("kind", "value", "passing", "failing"),
    [
        ("icontains", "PARIS", "in Paris", "in Rome"),
        ("contains-any", ["a1", "b2"], "b2", "B2"),
        ("icontains-all", "a1, b2", "B2 A1", "b2"),
        ("starts-with", "Yes", "Yes, sir", "Oh, Yes"),
        ("regex", r"^\d+$", "12", "12a"),
        ("equals", {"a": ["b"]}, '{ "a": [ "b" ] }', '{"a": "b"}'),
        ("is-json", None, "[1]", "It is [1]"),
        ("contains-json", None, 'It is {"a": 1}.', "It is {a}."),
        ("is-json", {"required": ["a"]}, '{"a": 1}', '{"b": 1}'),
    ],
)
def test_assertions_and_their_negations(kind, value, passing, failing):
    for prefix, expected in (("", [True, False]), ("not-", [False, True])):
        assertion = Assertion(type=prefix + kind, value=value)
        assert [assertion.holds(passing), assertion.holds(failing)] == expected


CONFIG = """
defaultTest:
  vars: {tone: file://tone.txt}
  assert: [{type: not-icontains, value: sorry}, {type: latency, threshold: 100, weight: 0}]
tests:
  - vars: {language: [French, German], word: cat}
    assert:
      - {type: contains, value: "{{word}}", metric: Echo}
      - {type: is-json, value: {properties: {word: {minLength: 2}}}}
  - file://more*.csv
"""


def test_a_promptfoo_config(load):
    files = {"tone.txt": "kindly\n", "more.csv": "language,word,__expected\nDutch,dog,llm-rubric: is Dutch\n"}
    eval_set = load("promptfooconfig.yaml", CONFIG, files=files)
    assert [case.id for case in eval_set.cases] == ["case 1 (1)", "case 1 (2)", "case 2"]
    assert sent(eval_set, "Say {{ word | upper }} in {{language}}, {{tone}}.")[1:] == [
        [("user", "Say CAT in German, kindly.")],
        [("user", "Say DOG in Dutch, kindly.")],
    ]
    first, _, last = eval_set.cases
    assert [own.holds('{"word": "cat"}') for own in first.assertions] == [True, True, True]
    assert [own.holds('{"word": "s", "but": "Sorry"}') for own in first.assertions] == [False, False, False]
    assert (last.assertions[1].type, last.assertions[1].threshold) == ("llm_judge", 0.5)


@pytest.mark.parametrize(
    ("test", "words"),
    [
        ("{assert: [{type: javascript, value: 'true'}]}", "'javascript' is not supported"),
        ("{assert: [{type: not-similar, value: a}]}", "'not-similar' is not supported"),
        ("{__expected: 'python: 1'}", "'python' is not supported"),
        ("{options: {transform: x}}", "uses transform"),
        ("{assert: [{type: is-json, value: {$ref: 'other.json'}}]}", "another document"),
        ("{vars: {a: file://.env}}", "may hold a secret"),
        ("{vars: {a: file://../outside.txt}}", "outside the project"),
        ("{vars: {a: 'file://make.py:value'}}", "is a program"),
        ("file://nothing.csv", "is not a file"),
        ("{vars: {a: b}}", "says what to expect"),
    ],
)
def test_what_is_not_read_is_refused_by_name(load, test, words):
    with pytest.raises(UserError, match=words):
        load("promptfooconfig.yaml", f"tests: [{test}]", files={".env": "A=b", "../outside.txt": "c"})


def test_the_rules_of_culprit_ai_hold_only_with_its_settings(load):
    assertions = [{"type": "contains", "value": "SAFE"}, {"type": "regex", "value": "^safe$"}]
    judged = {"type": "llm_judge", "value": "Is kind"}
    case = {"id": "a", "input": "{x}", "variables": {"x": "1"}, "assertions": [*assertions, judged]}
    seen = {}
    for conventions in ("culprit-ai", "culprit-mcp"):
        eval_set = load("eval.yaml", json.dumps({"cases": [case, {"id": "b", "input": "Hi"}]}), conventions)
        *plain, judge = eval_set.cases[0].assertions
        texts = [text for _, text in sent(eval_set, '{{"x": {x}}} {y}')[0]]
        seen[conventions] = [own.holds("It is\nsafe") for own in plain], judge.threshold, texts, eval_set.unchecked
    assert seen["culprit-ai"] == ([True, True], 0.5, ['{"x": 1} {y}', "{x}"], ["b"])
    assert seen["culprit-mcp"] == ([False, False], 0.7, ['{{"x": 1}} {y}', "1"], ["b"])
