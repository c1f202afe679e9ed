"""Which of an agent's commands may be run again, many times, without anybody being asked.

Only those of which every part is known to check or to build. What is not known here is not repeated.

    cd web && npm test | tail         yes
    pytest && git push                no: it does more than check
    make test deploy                  no
    python migrate.py                 no: nothing says that it is a check
    cd ../other && pytest             no: it would run outside the copy
"""

import json
import os
import re

from shadow.shell.programs import GREPS, arguments_of
from shadow.shell.syntax import Redirect, Stage, Unparsable, parse, stages_of
from shadow.shell.unwrapping import unwrap

# Each of these patterns is matched against the start of a program's words, joined by spaces.
# What only starts another program.
_LAUNCHER = (
    r"(?:uv|poetry|pipenv|pdm|hatch|rye|pixi) run(?: --(?:with|extra|group|python|package) \S+| -\S+)*"
    r"|(?:bundle|npm|pnpm|yarn) exec(?: --)?|(?:npx|bunx|uvx)(?: -\S+)*"
    r"|(?:python[\d.]*|pypy3?|coverage run)(?: -[WX] \w\S*| -(?!m )\S+)* -m"
)
_CHECKER = (
    r"pytest|py\.test|unittest|doctest|nose2|mypy|pyright|ruff|flake8|pylint|(?:black|prettier)(?: \S+)* --check"
    r"|(?:(?:pnpm|yarn) )?(?:jest|vitest|mocha|ava|tape?|jasmine|eslint|tsc|vue-tsc|playwright test|biome check)"
    r"|node(?: -\S+)* --test|(?:bun|deno) test|deno (?:check|lint)|go (?:test|vet|build)|gotestsum|golangci-lint run"
    r"|cargo(?: \+\S+)? (?:test|nextest run|check|clippy|build)|ctest|meson (?:test|compile)"
    r"|(?:dotnet|swift|zig) (?:test|build)|(?:mix|dart|flutter|stack|cabal) test|phpunit|bats|prove|shellcheck"
    r"|(?:bin/)?(?:rails test|rspec|rubocop)|python[\d.]* manage\.py test"
)
# These do whatever their targets say, so each target's name must tell.
_TASK_RUNNER = (
    r"(?:npm|pnpm|yarn|bun|composer|turbo)(?: (?:--filter|--workspace|--prefix|-[wFC]) \S+| -\S+)*(?: run(?:-script)?)?"
    r"|cmake --build \S+|g?make|ninja|just|task|rake|tox|nox|(?:\./)?(?:mvn|gradle)w?"
)
_INLINE_CODE = r"-[A-Za-z]*[cemp] |--eval|--print"
_INTERPRETER = rf"(?:python[\d.]*|pypy3?|node|tsx|ts-node|ruby|perl|php|(?:ba|z|da)?sh)(?: (?!{_INLINE_CODE})-\S+)*"
# What only shows text, or sets the shell up. `sed` and `awk` are left out, since they can write files and run programs.
_HARMLESS = (
    rf"{'|'.join(GREPS)}|cat|head|tail|wc|cut|tr|diff|cmp|test|\[|echo|printf|true|:|ls|pwd|sleep|exit|export|unset|set"
    r"|source \S*bin/activate|activate"  # The last is what `arguments_of` leaves of `. venv/bin/activate`.
)
_SCRIPT_RUNNERS = ("npm", "pnpm", "yarn", "bun")  # Task runners that take one target, and then its arguments.
_TAKES_A_VALUE = ("-C", "-pl", "--tests")  # Options of task runners.

# These two are matched against each word within a name such as `test:unit` or `runTests.sh`.
_NAMES_A_CHECK = r"tests?|checks?|specs?|lint|typecheck|verify|repro|smoke|pytest|runtests|py\d+"
_NAMES_AN_EFFECT = (
    r"deploy\w*|publish\w*|release|push|upload|ship|(?:un)?install|migrat\w+|seed|prod|production|staging|live|commit"
    r"|send|notify|reset|drop|delete|destroy|purge|clean\w*|watch|serve|start|docker|codecov|coveralls"
)
_NAMES_A_BUILD = r"all|build|compile"  # A whole target. A script by such a name may do anything.
_EFFECT_IN_A_SCRIPT = r"\b(?:deploy|publish|git push|git commit|semantic-release|codecov|coveralls)\b(?![./_-])"
_SWITCHES_OFF = r"--no-.*|.*=false"
_SUBSTITUTION = r"\$\(|`|[<>]\("


def is_repeatable(typed: str, root: str, folder: str) -> bool:
    """Whether a search may run it. `folder`, from the project's `root`, is where the agent did."""
    unwrapped = unwrap(typed)
    # A search runs only these, which lack the filters and the log files of the typed command.
    readings = [unwrapped.command, *unwrapped.alternatives]
    try:
        return all(_Reading(root, folder).only_checks(reading) for reading in readings)
    except Unparsable:
        return False


def runs_a_known_check(command: str) -> bool:
    """Whether any part of it does, whatever the others do."""
    try:
        return any(_is_a_check(_program_words(stage)) for stage in stages_of(parse(command)))
    except Unparsable:
        return False


class _Reading:
    """Goes through one command, and follows its `cd`s."""

    def __init__(self, root: str, folder: str) -> None:
        self._root = root
        self._folder = os.path.join(root, folder)

    def only_checks(self, command: str) -> bool:
        if re.search(_SUBSTITUTION, command) or not self._is_inside("."):
            return False
        for pipeline in parse(command):
            if pipeline.in_background or not all(map(self._allows, pipeline.stages)):
                return False
        return True

    def _allows(self, stage: Stage) -> bool:
        if not all(map(self._allows_redirect, stage.redirects)):
            return False
        if stage.opener:
            return self._allows_group(stage)
        words = _program_words(stage)
        if not words:
            return all(re.match(r"\w+=", word.text) for word in stage.words)
        if words[0] == "cd":
            return self._changes_folder(words[1:])
        if any(map(_asks_for_an_effect, words)):
            return False
        if _after(_HARMLESS, words) is not None:
            return True
        return _is_a_check(words) and self._stays_inside(stage, words) and not self._has_a_script_with_an_effect(words)

    def _allows_group(self, group: Stage) -> bool:
        if group.opener not in ("(", "{") or any(pipeline.in_background for pipeline in group.body):
            return False
        before = self._folder
        is_allowed = all(self._allows(stage) for pipeline in group.body for stage in pipeline.stages)
        if group.opener == "(":
            self._folder = before
        return is_allowed

    def _allows_redirect(self, redirect: Redirect) -> bool:
        if redirect.opens_a_here_document:
            return False
        return not redirect.writes_a_file or redirect.target == "/dev/null" or self._is_inside(redirect.target)

    def _changes_folder(self, arguments: list[str]) -> bool:
        """A folder that is not there shows that the command began somewhere else than the host said."""
        if len(arguments) != 1 or not self._is_inside(arguments[0]):
            return False
        self._folder = os.path.join(self._folder, arguments[0])
        return os.path.isdir(self._folder)

    def _stays_inside(self, stage: Stage, words: list[str]) -> bool:
        """Of all the paths that it names, only those of installed programs and of variables may lead elsewhere."""
        values = [word.value for word in stage.words]
        before_the_program = values[: -len(words)]
        named = [*(value for value in before_the_program if value.startswith("-")), *words]
        return all(self._is_inside(re.sub(r"^(?:--?[\w.-]+=|\w+=|-[A-Za-z])", "", word)) for word in named)

    def _is_inside(self, path: str) -> bool:
        if path.startswith("~") or re.search(r"\$[\w{]", path):  # There is no telling where it leads.
            return False
        real = os.path.realpath(os.path.join(self._folder, path))
        return f"{real}/".startswith(f"{self._root}/")

    def _has_a_script_with_an_effect(self, words: list[str]) -> bool:
        """As when `npm test` has a `posttest` that uploads something."""
        manifest = f"{self._folder}/package.json"
        if words[0] not in _SCRIPT_RUNNERS or not os.path.isfile(manifest):
            return False
        try:
            with open(manifest, "rb") as file:
                scripts = dict(json.load(file)["scripts"])
        except (OSError, ValueError, LookupError, TypeError):
            return False
        names = [f"{stage}{word}" for word in words[1:] for stage in ("pre", "", "post")]
        return any(re.search(_EFFECT_IN_A_SCRIPT, str(scripts.get(name, ""))) for name in names)


def _program_words(stage: Stage) -> list[str]:
    """The program that does the work, and its arguments."""
    words = arguments_of(stage)
    while launched := _after(_LAUNCHER, words):
        words = launched
    return words


def _is_a_check(words: list[str]) -> bool:
    if not words:
        return False
    if _after(_CHECKER, words) is not None:
        return True
    arguments = _after(_TASK_RUNNER, words)
    if arguments is not None:
        return _has_only_checks_as_targets(words[0], arguments)
    script = _after(_INTERPRETER, words)
    if script is None and re.search("[./]", words[0]):  # A path, or a module.
        script = words
    if not script or script[0].startswith("-"):
        return False
    name = re.sub(r"/(?:run|main|index|all)\.\w+$", "", script[0])  # In tests/run.py, the folder's name tells.
    name = os.path.basename(name)
    is_plain = re.fullmatch(r"[\w.-]+", name) is not None
    return is_plain and _names_a_check(name) and not any(map(_names_an_effect, script[1:]))


def _has_only_checks_as_targets(program: str, arguments: list[str]) -> bool:
    if any(_names_an_effect(word) for word in arguments if "/" not in word):
        return False
    targets = []
    for previous, word in zip(["", *arguments], arguments, strict=False):
        if word == "--" and program in ("tox", "nox"):  # The rest is for the tests.
            break
        is_an_option = word.startswith("-") or "=" in word or word.isdecimal() or previous in _TAKES_A_VALUE
        if not is_an_option:
            targets.append(word)
    if program in _SCRIPT_RUNNERS:
        targets = targets[:1]
    if not targets:  # By convention, only these then do no more than build or test.
        return program in ("make", "gmake", "ninja", "cmake", "tox")
    return all(re.fullmatch(_NAMES_A_BUILD, target) or _names_a_check(target) for target in targets)


def _asks_for_an_effect(word: str) -> bool:
    """As the option `--upload=coverage` does. A test's own name, as in `-k deploy`, does not."""
    return word.startswith("--") and _names_an_effect(word) and _names_an_effect(word.partition("=")[0])


def _names_a_check(name: str) -> bool:
    return any(re.fullmatch(_NAMES_A_CHECK, part) for part in _parts(name)) and not _names_an_effect(name)


def _names_an_effect(name: str) -> bool:
    if re.fullmatch(_SWITCHES_OFF, name):
        return False
    return any(re.fullmatch(_NAMES_AN_EFFECT, part) for part in _parts(name))


def _parts(name: str) -> list[str]:
    return [part.lower() for part in re.findall(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+\d*", name)]


def _after(pattern: str, words: list[str]) -> list[str] | None:
    """The words that follow those which `pattern` matches. None if it does not match their start."""
    joined = "".join(re.sub(r"\s", "_", word) + " " for word in words)
    match = re.match(f"(?:{pattern}) ", joined)
    if not match:
        return None
    return words[match[0].count(" ") :]
