"""Finds, among the agent's own commands, one that tests more than the check that was bisected."""

import re
import shlex
from dataclasses import dataclass
from posixpath import join, relpath

from culprit_mcp.checks.runners.registry import INVOCATION
from culprit_mcp.histories.command_paths import words_of
from culprit_mcp.histories.testfiles import is_named_like_a_check
from shadow.redact import MASK
from shadow.shell.programs import arguments_of
from shadow.shell.syntax import Stage, Unparsable, parse, stages_of
from shadow.sightings import Sighting

_TEST_RUNNER = re.compile(
    r"(?:(?:uv|poetry|pdm|pipenv) run |npx |(?:pnpm|bundle) exec |python[\d.]*(?: -[BSu])* -m "
    r"|(?:pnpm|yarn) (?=jest|vitest|mocha))*"
    rf"(?P<runner>{INVOCATION})(?: |$)"
)
# These change only what is printed, how fast it goes, or that everything is included.
_PLAIN_OPTION = re.compile(
    r"--?|-[qvsx]+|-r[a-zA-Z]+|-[nj]\d+|--(?:quiet|verbose|silent|no-header|no-color|no-fail-fast|workspace|all|run"
    r"|locked|offline|runInBand|ci|output-on-failure|nocapture|disable-warnings)|--?(?:race|count=1)"
)
_PLAIN_WITH_A_VALUE = ("-n", "-j", "-p", "--tb", "--maxfail", "--timeout", "--reporter", "--color", "--test-dir")
_FILTERS = ("-k", "-m", "-t", "-g", "-R", "-E", "-run", "--grep", "--test-name-pattern", "--testNamePattern")
_PLAIN_VARIABLES = ("CI", "NO_COLOR", "FORCE_COLOR", "PYTHONPATH", "PYTHONDONTWRITEBYTECODE", "RUST_BACKTRACE")
_SHELL_SYNTAX = re.compile(r"[$`<>|;\n]|(?<!&)&(?!&)")  # Anything beyond words and `&&`.
_ACTIVATION = re.compile(r"(?:source|\.) \S+/bin/activate")


@dataclass(frozen=True)
class WiderCheck:
    """A command of the agent's, and the folder in which it ran."""

    command: str
    folder: str
    is_plain: bool  # It is a known test runner and nothing else, so it is safe to run unasked.

    @property
    def from_the_root(self) -> str:
        return self.command if self.folder == "." else f"cd {shlex.quote(self.folder)} && {self.command}"


@dataclass(frozen=True)
class _Reach:
    """Which tests a command runs."""

    runner: str | None
    targets: tuple[str, ...]  # Paths from the root, or names.
    filters: frozenset[str] = frozenset()
    extras: frozenset[str] = frozenset()  # Whatever else it says, and whose effect is not known.

    def exceeds(self, other: "_Reach") -> bool:
        return self._covers(other) and not other._covers(self)

    def _covers(self, other: "_Reach") -> bool:
        def is_inside(target: str) -> bool:
            return any(own == "." or re.match(rf"{re.escape(own)}(?:$|[/.:\[])", target) for own in self.targets)

        return self.filters <= other.filters and all(map(is_inside, other.targets))


def wider_check(seen: list[Sighting], bisected: str | None, folder: str, root: str) -> WiderCheck | None:
    """The widest, and of those the latest. `seen` are the session's checks, latest first."""
    own = _Reach(None, (folder,))
    if bisected:
        own = _reach(bisected, folder, root) or own
    found: dict[WiderCheck, _Reach] = {}
    for command, place in dict.fromkeys((sighting.check, sighting.folder) for sighting in seen):
        if MASK in command or place.startswith("..") or (command, place) == (bisected, folder):
            continue
        reach = _reach(command, place, root)
        if reach and _is_wider(reach, own, command):
            # What the search itself was told to run is known to be wanted.
            is_plain = bool(reach.runner) and reach.extras <= own.extras
            found[WiderCheck(command, place, is_plain)] = reach
    found = {check: reach for check, reach in found.items() if check.is_plain} or found
    for check, reach in found.items():
        if not any(other.exceeds(reach) for other in found.values()):
            return check
    return None


def _is_wider(reach: _Reach, own: _Reach, command: str) -> bool:
    if not reach.runner:  # A script, of which only the name tells anything.
        names = [word.rpartition("/")[2] for word in words_of(command)]
        return any(is_named_like_a_check(name) and re.search(r"(?:^|[_-])(?:all|tests)\b|^all", name) for name in names)
    if reach.runner == own.runner:
        return reach.exceeds(own)
    # Another runner's reach cannot be compared, so it must name no single file.
    return not reach.filters and not any(re.search(r"\w\.\w+(?:$|:)", target) for target in reach.targets)


def _reach(command: str, folder: str, root: str) -> _Reach | None:
    try:
        stages = list(stages_of(parse(command)))
    except Unparsable:
        return None
    extras = {command} if _SHELL_SYNTAX.search(command) else set()
    found = _Reach(None, (folder,))
    for stage in stages:
        words = arguments_of(stage)
        text = " ".join(words)
        if words[:1] == ["cd"] and len(words) == 2 and not words[1].startswith(("~", "-")):
            folder = relpath(join(root, folder, words[1]), root)
        elif not found.runner and (start := _TEST_RUNNER.match(text)):
            found = _read_arguments(start["runner"], words[len(start[0].split()) :], folder, root)
            extras |= _odd_variables(stage)
        elif not _ACTIVATION.fullmatch(text):
            extras.add(text)
    extras |= {place for place in (folder, *found.targets) if place.startswith("..")}
    return _Reach(found.runner, found.targets, found.filters, found.extras | extras)


def _read_arguments(runner: str, arguments: list[str], folder: str, root: str) -> _Reach:
    targets = []
    filters = set()
    extras = set()
    words = iter(arguments)
    for word in words:
        option, has_value, value = word.partition("=")
        if option in (*_FILTERS, *_PLAIN_WITH_A_VALUE) and not has_value:
            value = next(words, "")
        if option in _FILTERS or (option == "-p" and runner.startswith("cargo")):
            filters.add(f"{option} {value}")
        elif not word.startswith("-"):
            targets.append(relpath(join(root, folder, word.removesuffix("...")), root))
            if runner.startswith("make"):  # It would take the word for another thing to make.
                extras.add(word)
        elif option not in _PLAIN_WITH_A_VALUE and not _PLAIN_OPTION.fullmatch(word):
            extras.add(word)
    return _Reach(runner, tuple(targets or [folder]), frozenset(filters), frozenset(extras))


def _odd_variables(stage: Stage) -> set[str]:
    prefix = stage.words[: len(stage.words) - len(arguments_of(stage))]
    return {word.text for word in prefix if "=" in word.text and word.text.partition("=")[0] not in _PLAIN_VARIABLES}
