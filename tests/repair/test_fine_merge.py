"""Reverts that a person would find easy succeed, and real overlaps do not."""

import re
import tempfile
from collections import Counter
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.support.trees import Trees

CART = """\
import json
import os


def total(items, rate):
    amount = sum(item.cost for item in items)
    audit.note('total', amount)
    if amount > LIMIT and rate:
        amount -= discount(amount)
    return round(amount * rate, 2)


def label(item):
    return ', '.join(item.words)
"""
SCRIPT = """\
function total(items, rate) {
  const amount = add(items, 'cost')
  audit.note('total', amount)
  return round(amount * rate, 2)
}
"""
HELPER = "\n\ndef fee(amount):\n    return amount * FEE_RATE\n"
LINE = "    audit.note('total', amount)\n"
EDITS = {
    "a word": ("amount * rate", "amount / rate"),
    "an added argument": ("rate, 2)", "rate, 2, strict)"),
    "a removed argument": ("rate, 2)", "rate)"),
    "a string": ("'total'", "'sum', 'all'"),
    "a removed line": (LINE, ""),
    "an added line": (LINE, LINE + "    check_the_stock(items, rate)\n"),
    "a line written anew": (LINE, "    for hook in HOOKS:\n        hook.call()\n"),
    "a space in a string": ("', '", "','"),
    "an added function": ("rate, 2)\n", "rate, 2)\n" + HELPER),
}


def replacing(*pairs):
    def work(text):
        for old, new in pairs:
            assert old in text
            text = text.replace(old, new)
        return text

    return work


def total_moved_to_the_end(text):
    start, end = text.index("def total"), text.index("def label")
    return f"{text[:start]}{text[end:]}\n\n{text[start:end].rstrip()}\n"


LATER_WORK = {
    "the lines around": replacing(("item.cost", "item.price"), ("> LIMIT", ">= LIMIT"), ("discount(", "rebate(")),
    "another word of its lines": replacing(("round(", "floor("), (".join(", ".glue(")),
    "a renamed variable": replacing(("amount", "subtotal")),
    "tabs": replacing(("    ", "\t")),
    "two spaces": replacing(("    ", "  ")),
    "Windows line ends": replacing(("\n", "\r\n")),
    "a move within the file": total_moved_to_the_end,
}


@pytest.fixture
def trees(tmp_path):
    return Trees(tmp_path)


def undone(trees, before, after, today, suffix=".py"):
    files = trees.undone(*(trees.of(suffix, a=text) for text in (before, after, today)))
    return files and files[f"a{suffix}"]


@pytest.mark.parametrize("work", LATER_WORK)
@pytest.mark.parametrize("edit", EDITS)
def test_later_work_is_kept(trees, edit, work):
    after, later = replacing(EDITS[edit])(CART), LATER_WORK[work]
    assert undone(trees, CART, after, later(after)) == later(CART)


@pytest.mark.parametrize("edit", EDITS)
def test_code_is_followed_to_another_file(trees, edit):
    def split(text):
        start = text.index("def total")
        return {"a": text[:start], "b": '"""Sums."""\n\n\n' + text[start:]}

    after = replacing(EDITS[edit])(CART)
    files = trees.undone(trees.of(a=CART), trees.of(a=after), trees.of(**split(after)))
    assert files == {f"{name}.py": text for name, text in split(CART).items()}


@pytest.mark.parametrize(
    "edit",
    [("* rate", "/ rate"), ("'cost'", "'price'"), ("'total', amount", "'total', 'net', amount"), ("rate, 2)", "rate)")],
)
@pytest.mark.parametrize("is_reversed", [False, True])
def test_a_formatters_semicolons_and_quotes_stay(trees, edit, is_reversed):
    def formatted(text):
        return re.sub(r"(?m)\)$", ");", text).replace("'", '"')

    before, after = (SCRIPT, SCRIPT.replace(*edit))[:: -1 if is_reversed else 1]
    assert undone(trees, before, after, formatted(after), ".js") == formatted(before)


def test_imports_that_a_sorter_scattered_are_removed(trees):
    after = CART.replace("import os\n", "import os\nimport abc\nimport math\n")
    today = CART.replace("import json\n", "import abc\nimport json\nimport math\n")
    assert undone(trees, CART, after, today) == CART


def test_a_short_line_that_has_moved_is_removed(trees):
    after = CART.replace(LINE, LINE + "    ping()\n")
    assert undone(trees, CART, after, CART.replace("(item):\n", "(item):\n    ping()\n")) == CART


def test_another_name_on_a_line_nearby_is_no_rename(trees):
    later = replacing(("if amount >", "if weight >"), ("item.cost", "item.price"))
    after = CART.replace(LINE, "")
    assert undone(trees, CART, after, later(after)) == later(CART)


def test_an_added_file_that_was_only_formatted_is_deleted(trees):
    added = trees.of(a="", b=CART)
    assert trees.undone(trees.of(a=""), added, trees.of(a="", b=CART.replace("'", '"'))) == {"a.py": ""}
    assert trees.undone(trees.of(a=""), added, trees.of(a="", b=CART + HELPER)) is None


def test_an_entry_that_is_no_longer_the_last_is_removed(trees):
    def settings_with(*names):
        return "{\n" + ",\n".join(f'  "{name}": "^1.0"' for name in names) + "\n}\n"

    texts = settings_with("a", "b"), settings_with("a", "b", "c"), settings_with("a", "b", "c", "d")
    assert undone(trees, *texts, ".json") == settings_with("a", "b", "d")


OVERLAPS = {
    "the same word": ("a word", ("amount / rate", "amount % rate")),
    "a longer operator": ("a word", ("amount / rate", "amount // rate")),
    "the line written anew": ("a word", ("round(amount / rate, 2)", "net / count")),
    "more of the argument": ("an added argument", ("strict", "strict + 1")),
    "the argument in another place": (
        "an added argument",
        ("(amount * rate, 2, strict)", "(strict, amount * rate, 2)"),
    ),
    "a word of an added line": ("an added line", ("stock(items, rate)", "stock(items, 0)")),
    "brackets in an added line": ("an added line", ("stock(items, rate)", "stock(items(), rate)")),
    "a comment on an added line": ("an added line", ("stock(items, rate)", "stock(items, rate)  # Slow.")),
    "another line for a removed one": ("a removed line", ("    if amount", "    log(amount)\n    if amount")),
    "more of its block": ("a line written anew", ("call()\n", "call()\n        hook.close()\n")),
    "a decorator": ("an added function", ("def fee", "@cache\ndef fee")),
}


@pytest.mark.parametrize("overlap", OVERLAPS)
def test_a_real_overlap_is_a_conflict(trees, overlap):
    edit, work = OVERLAPS[overlap]
    after = replacing(EDITS[edit])(CART)
    assert undone(trees, CART, after, replacing(work)(after)) is None


def test_lines_that_moved_and_then_changed_are_not_called_gone(trees):
    after = replacing(EDITS["an added function"])(CART)
    moved = trees.of(a=CART, b=HELPER.replace("def fee(amount)", "def fee(amount, rounded=False)"))
    assert trees.undone(trees.of(a=CART), trees.of(a=after), moved) is None


def test_a_look_alike_is_left_alone(trees):
    twin = "\n\ndef gross(items, rate):\n    amount = sum(item.cost for item in items)\n"
    twin += "    return round(amount / rate, 2)\n"
    after = replacing(EDITS["a word"])(CART) + twin
    assert undone(trees, CART + twin, after, "import json\nimport os\n" + twin) is None


STEPS = st.tuples(
    st.sampled_from(["word", "argument", "drop", "line", "cut", "move", "indent"]), *[st.integers(0, 99)] * 2
)


def changed(lines, step, name):
    """`lines` are calls, as an indentation and a list of names. Each step brings only the new `name`."""
    kind, where, which = step
    lines = [(indentation, list(names)) for indentation, names in lines]
    at = where % len(lines)
    indentation, names = lines[at]
    if kind == "word":
        names[which % len(names)] = name
    elif kind == "argument":
        names.insert(1 + which % len(names), name)
    elif kind == "drop" and len(names) > 1:
        del names[1 + which % (len(names) - 1)]
    elif kind == "line":
        lines.insert(at, (indentation, [name, f"{name}_a", f"{name}_b"]))
    elif kind == "cut":
        del lines[at]
    elif kind == "move":
        lines.insert(which % len(lines), lines.pop(at))
    elif kind == "indent":
        lines[at] = (indentation + "  ", names)
    return lines


@settings(max_examples=150)
@given(st.lists(STEPS, min_size=1, max_size=2), st.lists(STEPS, min_size=1, max_size=3), st.booleans())
def test_a_revert_never_drops_a_later_edits_words_or_leaves_its_own(edit, later, is_formatted):
    def text(lines, ending=""):
        return "".join(f"{indentation}{first}({', '.join(rest)}){ending}\n" for indentation, (first, *rest) in lines)

    before = [("", [f"call{line}", f"left{line}", f"right{line}"]) for line in range(7)]
    after = before
    for number, step in enumerate(edit):
        after = changed(after, step, f"own{number}")
    today = after
    for number, step in enumerate(later):
        today = changed(today, step, f"later{number}")
    texts = text(before), text(after), text(today, ";" * is_formatted)

    with tempfile.TemporaryDirectory() as folder:
        result = undone(Trees(Path(folder)), *texts, ".js")

    if result is not None:
        old, new, now, left = (Counter(re.findall(r"\w+", own)) for own in (*texts, result))
        assert now - left <= new - old, "it removes only the edit's words"
        own_lines = [line.strip() for line in texts[1].splitlines() if "own" in line]
        assert not [line for line in own_lines if line in result], "it leaves none of the edit's lines"
        if all(kind != "move" for kind, *_ in edit):  # As in git's merge, a moved line counts as removed.
            assert left - now <= old - new, "it brings back only what the edit removed"
        assert all(re.fullmatch(r" *\w+\((\w+(, \w+)*)?\);?", line) for line in result.splitlines())
