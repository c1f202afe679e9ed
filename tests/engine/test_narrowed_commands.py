"""What a command becomes when it is narrowed to some tests."""

import json

import pytest

from culprit_mcp.checks.command.narrowing.rewriting import narrow
from culprit_mcp.checks.runners.files import Files
from culprit_mcp.ledger.plans import Selection
from culprit_mcp.trees.objects import FILE, Entry, Objects

ROOT = "/home/dev/shop"
SCRIPTS = {
    "test": "nyc --check-coverage mocha --require env --bail 'test/**/*.js'",
    "pretest": "npm run lint && tsc",
    "posttest": "nyc report",
    "lint": "eslint .",
    "unit": "cross-env NODE_ENV=test jest --coverage",
    "all": "run-s lint unit",
    "loop": "npm run loop",
    "named": "jest --config $npm_package_name.json",
}
FILES = {
    "tests/test_a.py": "class TestA:\n    def test_x(self): ...\ndef test_y(): ...\n",
    "api/pyproject.toml": '[tool.pytest.ini_options]\naddopts = [\n  "-n", "auto",\n  "--cov=api",\n]\n',
    "api/tests/test_b.py": "def test_z(): ...\n",
    "package.json": json.dumps({"scripts": SCRIPTS}),
    "test/cart.js": "describe('cart', () => {\n  it('adds (1 + 1)', () => {})\n})\n",
    "test/other.js": "describe('other', () => {\n  it('adds (1 + 1)', () => {})\n})\n",
    "test/hooks.js": "before(() => {})\n",
    "src/a b.test.js": "test('cart', () => {})\n",
    "packages/web/package.json": json.dumps({"name": "@shop/web", "scripts": {"test": "vitest run"}}),
    "packages/web/a.test.ts": "",
    "go.mod": "module example.com/shop\n",
    "cart/cart_test.go": "",
    "tests/api.rs": "",
    "ci.sh": "pytest && twine upload dist/*\n",
    "tests/main.py": "unittest.main()\n",
}
X, Y = "tests/test_a.py::TestA::test_x", "tests/test_a.py::test_y"
MOCHA = "cart › adds (1 + 1)"
MOCHA_ADDS = r"--ignore '!{,./}**/{cart,hooks}.*' --grep '^cart adds \(1 \+ 1\)$'"
JEST = "src/a b.test.js › cart › it's $5"
JEST_ADDS = r"""'src/a b\.test\.js' -t '^cart it'"'"'s \$5$' --coverage=false"""
WITH_BINARIES = 'PATH="$PWD/node_modules/.bin:$PATH";'
IN_WEB = (
    '(cd packages/web || exit; PATH="$PWD/node_modules/.bin:$PWD/../../node_modules/.bin:$PATH"; '
    "vitest run a.test.ts -t '^adds( .*)?$' --coverage.enabled=false)"
)
UNIT = "test_x (tests.test_a.TestA.test_x)"

BY_NAME = [
    ("pytest -q", [X, Y], f"pytest {X} {Y} -q"),
    ("pytest -x -n 4 --cov src --cov-fail-under=90 -m fast tests", [Y], f"pytest {Y} -m fast"),
    ("pytest --basetemp tests/tmp --unknown value tests/", [Y], f"pytest {Y} --basetemp tests/tmp --unknown value"),
    ("CI=1 timeout 60 uv run --with pytest pytest", [Y], f"CI=1 timeout 60 uv run --with pytest pytest {Y}"),
    ("poetry run python -X dev -m pytest 2>&1", [Y], f"poetry run python -X dev -m pytest {Y} 2>&1"),
    (
        f"cd {ROOT}/api && pytest",
        ["tests/test_b.py::test_z"],
        f"cd {ROOT}/api && pytest tests/test_b.py::test_z -n0 --no-cov",
    ),
    ("cd tests && pytest", [Y], "cd tests && pytest test_a.py::test_y"),
    ("pytest", [f"{Y}[1-a]"], f"pytest {Y} -k 'test_y[1-a]'"),
    ("pytest", [f"{Y}[$(rm x) 'y']"], f"pytest {Y} -k test_y"),
    (f"pytest '{Y}[a b]'", [f"{Y}[a b]"], f"pytest '{Y}[a b]' -k test_y"),
    ("pytest", [Y, "tests/test_new.py::test_n"], f"pytest {Y}"),
    (
        "pytest -k 'not db'",
        [Y, "tests/test_a.py::test_n"],
        "pytest tests/test_a.py -k '(not db) and (test_y or test_n)'",
    ),
    ("pytest", ["tests/test_a.py"], "pytest tests/test_a.py"),
    ("ruff check . && make && pytest && ./e2e.sh && git push", [Y], f"make && pytest {Y}"),
    ("ruff check --fix . && pytest; rm -r tmp", [Y], f"ruff check --fix . && pytest {Y}; rm -r tmp"),
    ("cd . && pytest api && mypy && pytest tests", [Y], f"cd . && pytest {Y}"),
    ("bash -c 'source env.sh && (pytest -q)'", [Y], f"bash -c 'source env.sh && (pytest {Y} -q)'"),
    ("make test", [Y], """PYTEST_ADDOPTS="$PYTEST_ADDOPTS "'-o python_files=test_a.py -k test_y' make test"""),
    ("python -m unittest -v", [UNIT], "python -m unittest discover -p test_a.py -v -k '*tests.test_a.TestA.test_x'"),
    (
        "python -m unittest discover tests 't*.py' .",
        [UNIT, "setUpClass (tests.test_b.B)"],
        "python -m unittest discover -s tests -t . -p 'test_[ab]*.py'"
        " -k '*tests.test_a.TestA.test_x' -k '*tests.test_b.B.*'",
    ),
    (
        "python -m unittest tests/test_a.py tests.test_b",
        [f"{UNIT} (i=1)"],
        "python -m unittest tests/test_a.py -k '*tests.test_a.TestA.test_x'",
    ),
    (
        "./manage.py test shop --parallel 4",
        [UNIT],
        "./manage.py test shop -p test_a.py -k '*tests.test_a.TestA.test_x'",
    ),
    ("python tests/main.py -v", ["test_x (__main__.A.test_x)"], "python tests/main.py -v -k '*__main__.A.test_x'"),
    ("npx mocha -R dot --grep cart", [MOCHA], f"npx mocha -R dot {MOCHA_ADDS}"),
    ("npx mocha", ["made up › title"], "npx mocha --grep '^made up title$'"),
    ("npm test", [MOCHA], f"({WITH_BINARIES} tsc && mocha --require env 'test/**/*.js' {MOCHA_ADDS})"),
    ("(yarn unit)", [JEST], f"( ({WITH_BINARIES} env NODE_ENV=test jest {JEST_ADDS}))"),
    ("pnpm exec jest src", [JEST], f"pnpm exec jest {JEST_ADDS}"),
    ("npm run -s unit -- src", [JEST], f"({WITH_BINARIES} env NODE_ENV=test jest {JEST_ADDS})"),
    ("timeout 9 yarn unit", [JEST], f"({WITH_BINARIES} timeout 9 env NODE_ENV=test jest {JEST_ADDS})"),
    ("npm run all", [JEST], f"({WITH_BINARIES} env NODE_ENV=test jest {JEST_ADDS})"),
    (
        "npx vitest run",
        ["|web| src/a b.test.js [ src/a b.test.js ]"],
        "npx vitest run 'src/a b.test.js' --coverage.enabled=false",
    ),
    ("pnpm -C packages/web test", ["a.test.ts > adds"], IN_WEB),
    ("pnpm --filter @shop/web test", ["a.test.ts > adds"], IN_WEB),
    ("pnpm -r test", ["packages/web test: a.test.ts > adds"], IN_WEB),
    ("npm test --workspaces", ["@shop/web: a.test.ts > adds"], IN_WEB),
    (
        "c8 node --import tsx --test src/*.js",
        [f"{ROOT}/src/a b.test.js › cart › adds"],
        "node --import tsx --test --test-name-pattern='^cart$' 'src/a b.test.js'",
    ),
    (
        "go test -race -count=1 -cover ./...",
        ["example.com/shop/cart TestA/one", "example.com/shop/cart TestB", "example.com/shop/new TestC"],
        "go test ./cart -race -count=1 -run '^(TestA|TestB)$'",
    ),
    (
        "cargo test --workspace --features x add -- --nocapture",
        ["tests::adds (-p cart --lib)"],
        "cargo test --features x -p cart --lib --no-fail-fast -- --nocapture --exact tests::adds",
    ),
    ("cargo test", ["a (--test api)", "b (--test new)"], "cargo test --test api --no-fail-fast -- --exact a"),
    ("cargo test", ["src/lib.rs - total"], "cargo test --doc --no-fail-fast -- total"),
    ("cargo nextest run", ["cart::api adds"], "cargo nextest run -E 'binary_id(=cart::api) & test(=adds)'"),
    ("ctest --test-dir build -R cart -j4", ["cart.adds"], r"ctest --test-dir build -j4 -R '^cart\.adds$'"),
]
BY_FILE = [
    ("pytest -x -k fast", [X], "pytest tests/test_a.py -x -k fast"),
    (f"pytest {X} {Y} api", [X], f"pytest {X} {Y}"),
    ("python -m unittest -k x", [UNIT], "python -m unittest discover -p test_a.py -k x"),
    ("mocha -g add", [MOCHA], "mocha -g add --ignore '!{,./}**/{cart,hooks}.*'"),
    ("jest -t add", [JEST], r"jest 'src/a b\.test\.js' -t add --coverage=false"),
    ("go test ./... -run A", ["example.com/shop/cart TestA"], "go test ./cart -run A"),
    ("cargo test add", ["adds (--lib)"], "cargo test --lib --no-fail-fast -- add"),
]


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    objects = Objects(tmp_path_factory.mktemp("objects"), "sha1", [])
    entries = {path: Entry(FILE, objects.write(text.encode())) for path, text in FILES.items()}
    return Files(objects, objects.overlay(objects.empty_tree, entries), ROOT, ".")


@pytest.mark.parametrize(("command", "tests", "expected"), BY_NAME)
def test_to_the_tests(files, command, tests, expected):
    assert narrow(command, Selection(tests=tests, by_name=True), files).text == expected


@pytest.mark.parametrize(("command", "tests", "expected"), BY_FILE)
def test_to_their_files(files, command, tests, expected):
    assert narrow(command, Selection(tests=tests, by_name=False), files).text == expected


@pytest.mark.parametrize(
    ("command", "test"),
    [
        ("jest | ./judge.sh", JEST),
        ("for i in 1 2; do jest; done", JEST),
        ("echo jest", JEST),
        ("python tests/test_a.py", UNIT),
        ("npm run loop", JEST),
        ("npm run named", JEST),
        ("npm run unit --ignore-scripts", JEST),
        ("node run.js --test", JEST),
        ("jest 'unclosed", JEST),
        ("docker compose run app pytest", Y),
        ("make test && git push", Y),
        ("sh ci.sh", Y),
        ("PYTEST_ADDOPTS=-q make test", Y),
        ("tsc --noEmit", "a.ts error TS#: wrong"),
    ],
)
def test_what_is_not_understood_is_left_whole(files, command, test):
    assert narrow(command, Selection(tests=[test], by_name=True), files) is None


@pytest.mark.parametrize(
    ("command", "test", "hides"),
    [
        ("mypy && pytest && echo done", Y, False),
        ("pytest && mypy", Y, True),
        ("mocha", MOCHA, False),
        ("mocha --bail", MOCHA, True),
        ("cargo test", "adds (--lib)", True),
        ("cargo test --no-fail-fast", "adds (--lib)", False),
    ],
)
def test_whether_the_whole_may_hide_further_failures(files, command, test, hides):
    assert narrow(command, Selection(tests=[test], by_name=True), files).hides_failures == hides


def test_node_cannot_pass_for_want_of_the_test(files):
    def lacks(name):
        selection = Selection(tests=[f"src/a b.test.js › {name}"], by_name=True)
        return narrow("node --test", selection, files).lacks_the_tests

    assert lacks("written later")
    assert not lacks("cart")
