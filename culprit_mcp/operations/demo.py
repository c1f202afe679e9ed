"""A scripted session in a temporary repository, recorded by the real recorder."""

import shlex
import sys
from pathlib import Path

from shadow.event import Event
from shadow.git import Git
from shadow.project import find_project
from shadow.recorder import Recorder
from shadow.store import Store

COMMAND = f"{shlex.quote(sys.executable)} -B check.py"
_FILES = {
    "check.py": (
        "from shop import total\n\nassert total([20, 30]) == 45, f'a cart of 50 costs {total([20, 30])}, not 45'\n"
    ),
    "shop.py": (
        "def discount(subtotal):\n    return 5 if subtotal >= 50 else 0\n\n\n"
        "def total(prices):\n    subtotal = sum(prices)\n    return subtotal - discount(subtotal)\n\n"
        "\n# More to come.\n"
    ),
    "README.md": "# Shop\n",
}


def _function(name: str, body: str) -> tuple[str, str, str]:
    return "shop.py", "# More to come.\n", f"def {name}:\n    return {body}\n\n\n# More to come.\n"


def _note(text: str) -> tuple[str, str, str]:
    return "README.md", "# Shop\n", f"# Shop\n\n{text}\n"


# Each turn is a prompt and its edits: a file, the old text and the new.
_TURNS = {
    "Add the helpers that the cart page needs": [
        _function("count(prices)", "len(prices)"),
        _function("dearest(prices)", "max(prices)"),
        _function("cheapest(prices)", "min(prices)"),
        _note("The cart page uses count, dearest and cheapest."),
    ],
    "Add tax": [
        _function("tax(amount)", "round(amount * 0.2, 2)"),
        _function("with_tax(amount)", "amount + tax(amount"),  # Half-finished: nothing can be imported.
        _note("Tax is 20%."),
        _function("without_tax(amount)", "round(amount / 1.2, 2)"),
    ],
    "Finish the tax work and add shipping": [
        _function("shipping(subtotal)", "0 if subtotal > 100 else 4"),
        _note("Shipping is free above 100."),
        ("shop.py", "tax(amount\n", "tax(amount)\n"),
        _function("delivery_days(express)", "1 if express else 4"),
    ],
    "Tidy up the discount code": [
        (
            "shop.py",
            "    return 5 if subtotal >= 50 else 0\n",
            "    if subtotal > 50:\n        return 5\n    return 0\n",
        ),
        _note("Large carts get a discount."),
        _function("has_discount(subtotal)", "discount(subtotal) > 0"),
        _function("saving(prices)", "sum(prices) - total(prices)"),
    ],
    "Add receipts": [
        _function("money(amount)", "f'{amount:.2f}'"),
        _function("receipt(prices)", "[money(price) for price in prices]"),
        _function("receipt_total(prices)", "money(total(prices))"),
        _note("Receipts show two decimals."),
    ],
}


def record_session(root: Path) -> int:
    """Create the project at `root`, play the session, and return the number of edits."""
    for name, text in _FILES.items():
        (root / name).write_text(text)
    Git(str(root))("init", "--quiet", "--template=")
    recorder = Recorder(Store(find_project(str(root))))
    event = Event("start", "demo", str(root), model="scripted")
    recorder.handle(event)
    edits = 0
    for prompt, changes in _TURNS.items():
        recorder.handle(event._replace(kind="prompt", prompt=prompt))
        for name, old, new in changes:
            edits += 1
            (root / name).write_text((root / name).read_text().replace(old, new))
            recorder.handle(event._replace(kind="after", tool="Edit", call_id=f"call-{edits}", paths=(name,)))
    recorder.store.close()
    return edits
