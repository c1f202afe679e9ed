"""Node's coverage, as a trace."""

import json
import shutil
import subprocess

import pytest

from culprit_mcp.histories.executed import Ran
from tests.support.tracing import how_it_ran, run_traced

pytestmark = pytest.mark.skipif(not shutil.which("node"), reason="needs Node")

SHOP = """\
// Each of these counts twice in V8's offsets: 🛒🛒🛒🛒🛒🛒🛒🛒🛒🛒🛒🛒🛒🛒🛒🛒🛒🛒🛒🛒🛒🛒🛒🛒🛒🛒🛒🛒🛒🛒
const RATE = 2;
function total(xs) {
  if (!xs.length) {
    return "empty";
  }
  return xs[0] * RATE;
}
const unused = () => {
  return "never";
};
"""
COMMON_JS = SHOP + "module.exports = { total, unused };\n"
MODULE = SHOP + "export { total, unused };\n"
TYPESCRIPT = "interface Unseen {\n  a: number;\n}\n" + MODULE.replace("(xs)", "(xs: number[])")
FAILS = "if (total([1]) !== 1) throw new Error('wrong');\n"
REQUIRES = "const { total } = require('./shop.js');\n"


def assert_exact(run, root, path):
    way = how_it_ran(run, root, path)
    assert way("RATE = 2") == Ran.WHILE_LOADING
    assert way("xs[0]") == way("xs.length") == Ran.IN_EVERY_FAILURE
    assert way("empty") is way("never") is None


def test_common_js_under_nodes_own_runner(p):
    p.write("shop.js", COMMON_JS)
    p.write("shop.test.js", f"{REQUIRES}require('node:test')('total', () => {{ {FAILS} }});")
    assert_exact(run_traced(p.root, "node --test", ["shop.js"]), p.root, "shop.js")


def test_a_module(p):
    p.write("shop.mjs", MODULE)
    p.write("check.mjs", f"import {{ total }} from './shop.mjs?fresh';\n{FAILS}")
    assert_exact(run_traced(p.root, "node check.mjs", ["shop.mjs"]), p.root, "shop.mjs")


def test_built_code_is_followed_to_its_source(p):
    p.write("src/shop.js", COMMON_JS)
    # Two lines of preamble, and then the first word of each line leads to that line.
    columns = ["E" if line.startswith(" ") else "A" for line in COMMON_JS.splitlines()]
    mappings = ";;AAAA;" + ";".join(f"{column}ACA" for column in columns[1:])
    p.write("shop.js", f"'use strict';\n\n{COMMON_JS}//# sourceMappingURL=shop.js.map\n")
    p.write("shop.js.map", json.dumps({"version": 3, "sources": ["src/shop.js"], "mappings": mappings}))
    p.write("check.js", REQUIRES + FAILS)
    assert_exact(run_traced(p.root, "node check.js", ["src/shop.js"]), p.root, "src/shop.js")


def test_transformed_code_without_a_map_goes_by_function_names(p):
    p.write("shop.js", COMMON_JS)
    loader = (
        "const filename = require.resolve('./shop.js'), source = require('fs').readFileSync(filename);\n"
        "const wrapped = `(function (module) { /* ${'padding '.repeat(30)} */ ${source} })`, shop = {};\n"
        "require('vm').runInThisContext(wrapped, { filename })(shop);\nconst { total } = shop.exports;\n"
    )
    p.write("check.js", loader + FAILS)
    way = how_it_ran(run_traced(p.root, "node check.js", ["shop.js"]), p.root, "shop.js")
    assert (way("RATE = 2"), way("xs[0]"), way("never")) == (Ran.WHILE_LOADING, Ran.IN_EVERY_FAILURE, None)


def test_it_gives_way_to_the_users_own_coverage(p):
    p.write("shop.js", COMMON_JS)
    p.write("check.js", REQUIRES + FAILS)
    own = p.base / "coverage"
    assert not run_traced(p.root, "node check.js", ["shop.js"], NODE_V8_COVERAGE=str(own)).traced
    assert list(own.iterdir())
    p.write("package.json", json.dumps({"scripts": {"check": "npm run unit", "unit": "c8 mocha"}}))
    assert not run_traced(p.root, "node check", ["shop.js"]).traced


def test_a_report_that_was_cut_off_gives_no_clue(p):
    p.write("shop.js", COMMON_JS)
    p.write("check.js", REQUIRES + FAILS)
    p.write("check.sh", 'node check.js; echo { > "$NODE_V8_COVERAGE/cut.json"; exit 1')
    run = run_traced(p.root, "sh check.sh", ["shop.js"])
    assert (run.traced, run.executed) == (True, {})


@pytest.mark.external
def test_real_runners_and_loaders(p):
    packages = ["jest@29", "vitest@3", "mocha@11", "tsx@4"]
    p.write("package.json", "{}")
    subprocess.run(["npm", "install", "--no-audit", "--no-fund", *packages], cwd=p.root, check=True)
    p.write("shop.js", COMMON_JS)
    p.write("typed.ts", TYPESCRIPT)
    imports = "import { total } from './typed';\n"
    p.write("a.test.js", f"{REQUIRES}it('total', () => {{ {FAILS} }});")
    p.write("b.spec.ts", f"import {{ it }} from 'vitest';\n{imports}it('total', () => {{ {FAILS} }});")
    p.write("check.ts", imports + FAILS)
    for command, path in [
        ("jest a.test.js", "shop.js"),
        ("mocha a.test.js", "shop.js"),
        ("vitest run b.spec.ts", "typed.ts"),
        ("tsx check.ts", "typed.ts"),
    ]:
        assert_exact(run_traced(p.root, f"node_modules/.bin/{command}", [path]), p.root, path)
