import os
import shutil
from html.parser import HTMLParser

import pytest
from markdown_it import MarkdownIt

from tests.support.evals import FASTER_SUITE, make_it_faster
from tests.support.project import BUG, CHECK, HALF_DONE, undone

KEY = "sk-" + "a1b2c3d4" * 4
HOSTILE = f"</pre><script>document.title='run'</script><img src=x> ``` @team [a](http://x) \x1b[2J {KEY}"


class Tags(HTMLParser):
    def __init__(self, page):
        super().__init__()
        self.seen = set()
        self.feed(page)

    def handle_starttag(self, tag, attributes):
        self.seen.add(tag)


def hostile_search(p):
    p.start({"note.txt": HOSTILE})
    p.prompt(HOSTILE)
    p.edits = 1
    p.shell(lambda: (p.replace((BUG[0], f"{BUG[1]}  # {HOSTILE}")), p.write("<img src=y>", "x")))
    p.blames(1, f"cat note.txt; {CHECK}")


def test_users_text_stays_text_and_secrets_are_redacted(p):
    hostile_search(p)
    markdown, page = (p.cli("report", "--format", form)["report"] for form in ("markdown", "html"))
    for html in (page, MarkdownIt().render(markdown)):
        assert Tags(html).seen.isdisjoint({"script", "img", "a", "link"})
        assert ("&lt;script&gt;" in html, KEY in html, "\x1b" in html) == (True, False, False)


@pytest.fixture
def browser():
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        quiet = ["--disable-background-networking", "--disable-component-update", "--disable-sync"]
        yield playwright.chromium.launch(executable_path=shutil.which("chromium"), args=quiet)


def edits_of(p, count):
    p.start()
    special = {count // 3: HALF_DONE, count // 2 + 1: undone(HALF_DONE), count * 13 // 20: BUG}
    grow = lambda: p.edit(("def largest", f"NOTE_{p.edits} = 1\ndef largest"))  # noqa: E731
    p.play({number: special.get(number, grow) for number in range(1, count + 1)}, until=count)
    p.blames(count * 13 // 20)


def a_suite(p):
    make_it_faster(p)
    p.cli("bisect", *FASTER_SUITE)
    p.cli("fix", "--agent", "true")


PAGES = {
    "20 edits": lambda p: edits_of(p, 20),
    "500 edits": lambda p: edits_of(p, 500),
    "suite": a_suite,
    "hostile": hostile_search,
}
OVERLAPS = """() => [...document.querySelectorAll('svg')].flatMap(svg => {
  const boxes = [...svg.querySelectorAll('text')].map(text => text.getBoundingClientRect());
  const overlap = (a, b) => a.left < b.right && b.left < a.right && a.top < b.bottom && b.top < a.bottom;
  return boxes.filter((a, i) => boxes.slice(i + 1).some(b => overlap(a, b)));
}).length"""


@pytest.mark.external
@pytest.mark.parametrize("name", PAGES)
def test_the_page_in_chromium(p, browser, name):
    PAGES[name](p)
    p.cli("report", "--out", p.base / "report.html")
    backgrounds = set()
    for scheme in ("light", "dark"):
        page, requests = browser.new_page(color_scheme=scheme, viewport={"width": 980, "height": 760}), []
        page.on("request", requests.append)
        page.goto((p.base / "report.html").as_uri())
        if folder := os.environ.get("SCREENSHOTS"):
            page.screenshot(path=f"{folder}/{name} {scheme}.png", full_page=True)
        assert (len(requests), page.title().startswith("Bisect")) == (1, True)
        assert page.evaluate(OVERLAPS) == 0
        assert page.evaluate("document.documentElement.scrollWidth") <= 980
        assert all(page.locator(part).count() for part in (".state.good", ".state.bad", "rect.chance", ".added.blamed"))
        assert (page.locator(".interval").count() > 1, page.locator(".gate").count()) == (
            (True, 3) if name == "suite" else (False, 0)
        )
        backgrounds.add(page.evaluate("getComputedStyle(document.body).backgroundColor"))
    assert len(backgrounds) == 2
