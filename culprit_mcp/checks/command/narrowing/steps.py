"""What one step of a command is, behind the programs that only start it."""

import re
from collections.abc import Iterator
from posixpath import basename

from culprit_mcp.checks.runners.files import Files
from culprit_mcp.checks.runners.registry import INVOCATION
from shadow.shell.syntax import Word

ASSIGNMENT = re.compile(r"(?s)\w+=.*")
# Each of these starts the program that a later word names, here and on the same files.
_LAUNCHERS = re.compile(
    r"env|time|g?timeout|nice|exec|command|stdbuf|xvfb-run|python[\d.]*|pypy[\d.]*|coverage|uvx?|poetry|pdm|pipenv"
    r"|hatch|rye|pixi|conda|mamba|micromamba|npx|npm|pnpm|yarn|bunx?|corepack|node|nyc|c8|cross-env|dotenv|env-cmd"
)
_LAUNCHING_WORDS = re.compile(r"run|exec|x|[\d.]+[smh]?")
_LINTERS = re.compile(
    r"eslint|tslint|jshint|standard|semistandard|xo|oxlint|stylelint|tsd|flake8|pylint|pyflakes|pycodestyle|mypy|pyright"
    r"|(?:ruff|biome) (?:check|lint)|go vet|cargo clippy|golangci-lint|tsc .*--noEmit|make (?:lint|typecheck)"
    r"|(?:prettier|black|isort|ruff format|cargo fmt)(?: .*)? --check(?:-only)?"
)
_WRITES = re.compile(r"--(?:fix|write|apply)\b")
_SHIPS = re.compile(r"(?i)(?<![a-z-])(?:deploy|publish|push|release|upload)(?![a-z])")
_THRESHOLD_OFF = "--check-coverage=false"
_NYC_CONFIGURATIONS = (".nycrc", ".nycrc.json", ".nycrc.yml", ".nycrc.yaml", "nyc.config.js", "nyc.config.cjs")


def name_of(word: Word) -> str:
    """`jest` for node_modules/jest/bin/jest.js."""
    return re.sub(r"\.[cm]?js$", "", basename(word.value))


def program_places(words: list[Word]) -> Iterator[int]:
    """The index of each word that may name a program which is started: 0, 2 and 3 in `timeout 60 npx jest a.js`."""
    may_be_a_value = False
    for index, word in enumerate(words):
        if word.value.startswith("-"):
            may_be_a_value = word.value not in ("-m", "--") and "=" not in word.value
            continue
        if not ASSIGNMENT.fullmatch(word.value) and not _LAUNCHING_WORDS.fullmatch(word.value):
            # In `uv run --with pytest pytest`, the first is a value.
            is_named_again = name_of(word) in map(name_of, words[index + 1 :])
            if not (may_be_a_value and is_named_again):
                yield index
            if not may_be_a_value and not _LAUNCHERS.fullmatch(name_of(word)):
                return
        may_be_a_value = False


def only_checks(words: list[Word]) -> bool:
    """Whether it is a linter or a test runner, which leaves nothing that a later step needs."""
    for place in program_places(words):
        text = " ".join([name_of(words[place]), *(word.value for word in words[place + 1 :])])
        if re.match(rf"(?:{_LINTERS.pattern})(?: |$)", text):
            return not _WRITES.search(text)
        if re.match(rf"(?!make){INVOCATION}(?: |$)", text):  # A make target may build too.
            return True
    return False


def may_ship(words: list[Word], files: Files) -> bool:
    """Whether these words, or a script that they name, speak of sending something out, as tests that pass may allow."""
    return any(_SHIPS.search(f"{name_of(word)}\n{files.read(word.value)}") for word in words)


def plain_launchers(launchers: list[Word], files: Files) -> list[str]:
    """The words before a runner, less nyc or c8. They are slow, and a few tests reach no threshold of coverage."""
    texts = [word.text for word in launchers]
    places = list(program_places(launchers))
    if places and texts[places[0]] == "cross-env":  # It takes quotes and backslashes out of the runner's arguments.
        texts[places[0]] = "env"
    for place in places:
        if name_of(launchers[place]) not in ("nyc", "c8"):
            continue
        started = (later for later in places if later > place and _LAUNCHERS.fullmatch(name_of(launchers[later])))
        end = next(started, len(launchers))
        if name_of(launchers[place]) == "nyc" and _nyc_loads_modules(texts[place:end], files):
            return [*texts[:end], _THRESHOLD_OFF, *texts[end:]]
        return [*texts[:place], *texts[end:]]
    return texts


def _nyc_loads_modules(words: list[str], files: Files) -> bool:
    """Such as a compiler of TypeScript, without which the tests cannot run."""
    settings = [*words, *map(files.read, _NYC_CONFIGURATIONS), str(files.read_json("package.json").get("nyc", ""))]
    return any(re.search(r"\brequire\b|^-i$", text) for text in settings)
