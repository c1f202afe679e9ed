"""The manual's links lead somewhere, and its transcripts are what the product prints."""

import json
import re
from pathlib import Path

import pytest

from tests.support.forked import run_cli

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
CODE_BLOCK = re.compile(r"^```(\w*)\n(.*?)^```$", re.MULTILINE | re.DOTALL)


def prose(page):
    return CODE_BLOCK.sub("", page.read_text())


def anchors(page):
    """The anchors that GitHub gives to a page's headings."""
    headings = re.findall(r"^#+ (.*)$", prose(page), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def resolves(page, link):
    path, _, anchor = link.partition("#")
    target = page.parent / path if path else page
    if not target.exists():
        return False
    return not anchor or anchor in anchors(target)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_every_relative_link_resolves(page):
    links = re.findall(r"\]\(([^)\s]+)\)", prose(page))
    assert [link for link in links if "://" not in link and not resolves(page, link)] == []


CART = """\
def subtotal(items):
    return sum(price * count for price, count in items)


def shipping(amount):
    return 0 if amount >= 50 else 5


def total(items):
    amount = subtotal(items)
    return amount + shipping(amount)
"""
TEST = """\
from cart import total

if total([(25, 2)]) != 50:
    raise SystemExit("FAILED: an order of 50 should ship free")
"""
CHECK = "python test_cart.py"


class Agent:
    """Reports its edits to the hook, as a host would."""

    def __init__(self, p):
        self.p = p
        self.calls = 0

    def edit(self, path, old, new):
        self.calls += 1
        call = {"tool_name": "Edit", "tool_input": {"file_path": str(self.p.root / path)}}
        call |= {"tool_use_id": f"toolu_{self.calls:02}"}
        self.p.event("PreToolUse", **call)
        self.p.replace((old, new), path)
        self.p.event("PostToolUse", **call)


@pytest.fixture
def agent(p):
    """The session of docs/start.md, up to the edit after which the agent runs the test again."""
    files = {"cart.py": CART, "test_cart.py": TEST, "README.md": "# Shop\n", ".gitignore": "__pycache__/\n"}
    for path, text in files.items():
        p.write(path, text)
    p.git("init", "-qb", "main")
    p.commit("Start")
    p.event("SessionStart")
    agent = Agent(p)

    p.prompt("Add coupons")
    p.agent_runs(CHECK)
    agent.edit("cart.py", "def total(items):", "def total(items, coupon=0):")
    agent.edit("cart.py", "amount + shipping(amount)", "amount + shipping(amount) - coupon")
    p.prompt("Name the magic numbers")
    agent.edit("cart.py", "def subtotal", "FREE_FROM = 50\nPOSTAGE = 5\n\n\ndef subtotal")
    agent.edit("cart.py", "0 if amount >= 50 else 5", "0 if amount > FREE_FROM else POSTAGE")
    p.prompt("Document the cart")
    agent.edit("cart.py", "def subtotal(items):\n", 'def subtotal(items):\n    """The price without shipping."""\n')
    agent.edit("README.md", "# Shop\n", "# Shop\n\nOrders of 50 or more ship free.\n")
    return agent


def printed(p, *args):
    return run_cli(args, p.root, p.env).stdout


def without_what_varies(text):
    text = re.sub(r"\b[0-9a-f]{7,40}\b", "ID", text)
    text = re.sub(r"\d{4}-\d\d-\d\d[T ][\d:+Z-]+", "TIME", text)
    text = re.sub(r"[\d.]+ s\b", "SECONDS", text)
    text = re.sub(r"\S+\.jsonl", "TRANSCRIPT", text)
    return [line.rstrip() for line in text.strip().splitlines()]


def shown(page, command):
    """What a page's transcripts show as the output of a command."""
    for language, block in CODE_BLOCK.findall((ROOT / page).read_text()):
        if language != "console":
            continue
        for entry in re.split(r"^\$ ", block, flags=re.MULTILINE):
            typed, _, output = entry.partition("\n")
            if typed == command:
                return without_what_varies(output)
    pytest.fail(f"{page} does not show `{command}`")


def assert_start_shows(p, *args):
    output = without_what_varies(printed(p, *args))
    assert output == shown("docs/start.md", " ".join(["culprit-mcp", *args]))
    return output


def assert_readme_shows_part_of(output, command):
    """The README leaves lines out, and puts "…" for them."""
    assert [line for line in shown("README.md", command) if line not in output and line.strip() != "…"] == []


def test_the_worked_session_finds_and_reverts_the_culprit(p, agent):
    nudge = json.loads(p.agent_runs(CHECK))["hookSpecificOutput"]["additionalContext"]
    assert nudge in " ".join(prose(ROOT / "docs/start.md").replace("\n> ", " ").split())
    assert_start_shows(p, "log")
    card = assert_start_shows(p, "bisect")
    reverted = assert_start_shows(p, "revert", "4")
    assert_readme_shows_part_of(card, "culprit-mcp bisect")
    assert_readme_shows_part_of(reverted, "culprit-mcp revert 4")


def test_the_worked_session_is_blamed(p, agent):
    output = without_what_varies(printed(p, "blame", "cart.py:10-11"))
    assert output == shown("docs/history.md", "culprit-mcp blame cart.py:10-11")


def test_the_worked_session_verifies_a_repair(p, agent):
    p.agent_runs(CHECK)
    p.blames(4, CHECK)
    agent.edit("cart.py", "amount > FREE_FROM", "amount >= FREE_FROM")
    assert_start_shows(p, "verify-fix")


def test_the_python_example_prints_what_its_page_shows(p, agent):
    p.agent_runs(CHECK)
    (_, script), (_, output) = CODE_BLOCK.findall((ROOT / "docs/python.md").read_text())[:2]
    assert p.run("python", "-c", script).stdout == output


def test_the_architecture_names_every_package_and_only_files_that_exist():
    page = (ROOT / "docs/architecture.md").read_text()
    packages = [init.parent.name for init in ROOT.glob("culprit_mcp/*/__init__.py")]
    assert [name for name in packages if f"`{name}/" not in page] == []
    named = re.findall(r"`([\w/]+(?:\.py|\.py\.in|/))`", page)
    folders = [ROOT / name for name in ("culprit_mcp", "shadow", "tests")]
    present = [f"{path}/" if path.is_dir() else str(path) for top in folders for path in (top, *top.rglob("*"))]
    assert [name for name in named if not any(path.endswith(f"/{name}") for path in present)] == []
