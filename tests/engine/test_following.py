"""Taking a change out word by word, where a merge of lines conflicts."""

import pytest

from culprit_mcp.trees.following import ChangeFollower
from tests.support.trees import Trees

PRICE = """def price(items, rate):
    total = sum(item.cost for item in items)
    seen.add(total)
    if total > LIMIT and rate:
        total -= discount('bulk', total)
    return round(total * rate, 2)
"""
LABEL = "def label(item):\n    return item.name.title()\n"
SLIP, LOSS = ("total > LIMIT", "total < LIMIT"), ("    seen.add(total)\n", "")
LATER_WORK = {
    "a comment on its line": lambda text: text.replace("and rate:", "and rate:  # noqa"),
    "a comment on the line above": lambda text: text.replace("in items)", "in items)  # Before tax."),
    "a renamed variable": lambda text: text.replace("total", "amount"),
    "a formatter": lambda text: text.replace("if total", "if (\n        total").replace(
        " and rate:", "\n        and rate\n    ):"
    ),
    "other quotes and deeper indentation": lambda text: text.replace("'", '"').replace("\n    ", "\n      "),
    "Windows line endings": lambda text: text.replace("\n", "\r\n"),
}


@pytest.fixture
def trees(tmp_path):
    return Trees(tmp_path)


@pytest.mark.parametrize("change", [SLIP, LOSS])
@pytest.mark.parametrize("work", LATER_WORK)
def test_later_work_beside_it_is_kept(trees, change, work):
    later, broken = LATER_WORK[work], PRICE.replace(*change)
    undone = trees.undone(trees.of(a=PRICE), trees.of(a=broken), trees.of(a=later(broken)))
    assert undone["a.py"].splitlines() == later(PRICE).splitlines()


@pytest.mark.parametrize("change", [SLIP, LOSS])
def test_it_is_followed_to_another_file(trees, change):
    broken = PRICE.replace(*change)
    undone = trees.undone(trees.of(a=LABEL + PRICE), trees.of(a=LABEL + broken), trees.of(a=LABEL, b=broken))
    assert undone == {"a.py": LABEL, "b.py": PRICE}


@pytest.mark.parametrize("change", [SLIP, LOSS])
def test_what_was_mended_is_left_alone(trees, change):
    today = PRICE.replace("total", "amount")
    assert trees.undone(trees.of(a=PRICE), trees.of(a=PRICE.replace(*change)), trees.of(a=today)) == {"a.py": today}


@pytest.mark.parametrize("today", [PRICE.replace("total > LIMIT", "total == LIMIT"), LABEL])
def test_a_real_overlap_is_a_conflict(trees, today):
    assert trees.undone(trees.of(a=PRICE), trees.of(a=PRICE.replace(*SLIP)), trees.of(a=today)) is None


def test_only_changes_to_the_very_words_are_rewrites(trees):
    broken, renamed = PRICE.replace(*SLIP), PRICE.replace("total", "amount")
    states = [
        trees.of(a=PRICE),
        trees.of(a=broken),
        trees.of(a=broken.replace("total", "amount")),
        trees.of(a=renamed),
        trees.of(b=renamed),
        trees.of(b=renamed.replace(">", "<")),
    ]
    changes = [trees.objects.changes(*states[node - 1 : node + 1], renames=False) for node in range(1, 6)]
    assert ChangeFollower(trees.objects).rewrites(changes[0], list(enumerate(changes[1:], 2))) == [[3, 5]]


def test_another_method_in_the_same_place_is_no_rename(trees):
    before = PRICE.replace("    seen.add(total)\n", "    seen.add(total)\n    seen.close()\n")
    today = PRICE.replace("seen.add(total)", "seen.close()").replace("rate", "factor")
    changes = trees.objects.changes(trees.of(a=before), trees.of(a=PRICE))
    later = trees.objects.changes(trees.of(a=PRICE), trees.of(a=today))
    assert ChangeFollower(trees.objects).rewrites(changes, [(2, later)]) == [[2]]
