"""Rewrites a command so that it runs only some tests.

    cd api && CI=1 uv run pytest -n 4      cd api && CI=1 uv run pytest tests/test_cart.py::test_total
    ruff check . && pytest && ./e2e.sh     pytest tests/test_cart.py::test_total
    npm test                               (PATH="$PWD/node_modules/.bin:$PATH"; tsc && jest cart.test.js -t …)
    make test                              PYTEST_ADDOPTS=… make test

Only a runner's arguments change. Other checks are left out, and so is all that waits for the tests to pass.
The rest stays as it was typed.
"""

import re
import shlex
from dataclasses import dataclass
from itertools import takewhile

from culprit_mcp.checks.command.narrowing.scripts import Script, script_started_by
from culprit_mcp.checks.command.narrowing.steps import (
    ASSIGNMENT,
    may_ship,
    name_of,
    only_checks,
    plain_launchers,
    program_places,
)
from culprit_mcp.checks.runners.files import Files
from culprit_mcp.checks.runners.narrowing import Call
from culprit_mcp.checks.runners.registry import NARROWERS
from culprit_mcp.ledger.plans import Selection
from shadow.shell.programs import arguments_of, role_of, role_of_pipeline
from shadow.shell.syntax import Pipeline, Stage, Unparsable, Word, parse, stages_of

_MAX_DEPTH = 6  # Of scripts within scripts, which may call each other in a circle.
_ELSEWHERE = ("docker", "docker-compose", "podman", "kubectl", "ssh", "sudo")  # No variable reaches what these start.
_SHELL_WITH_A_SCRIPT = re.compile(r"(?:ba|z|da)?sh -\w*c")


@dataclass
class NarrowedCommand:
    """A narrower command, and what rewriting it showed."""

    text: str = ""
    # When the whole command fails in these tests, it may never reach some others, or some later step.
    hides_failures: bool = False
    lacks_the_tests: bool = False  # If it passes, that is because this state has none of them.
    id_prefix: str = ""  # What the whole command puts before their ids, and this one does not.


def narrow(command: str, selection: Selection, files: Files) -> NarrowedCommand | None:
    """None if no way is known to narrow it."""
    result = NarrowedCommand()
    rewriter = _Rewriter(selection, result)
    text = rewriter.rewrite(command, files, depth=0) or _by_variables(command, selection, files)
    if text is None:
        return None
    result.text = text
    return result


class _Rewriter:
    """Each of its methods gives the new text of a part of the command, or None if that runs none of the tests."""

    def __init__(self, selection: Selection, result: NarrowedCommand, package: str | None = None) -> None:
        """`package` is the folder of the one whose script this is."""
        self._package = package
        self._selection = selection
        self._result = result

    def rewrite(self, text: str, files: Files, depth: int) -> str | None:
        pipelines = _pipelines_of(text) if depth < _MAX_DEPTH else []
        folders = _folders_of(pipelines, files)
        narrowed = {}
        for index, pipeline in enumerate(pipelines):
            if new := self._pipeline(pipeline, text, folders[index], depth):
                narrowed[index] = new
        if not narrowed:
            return None
        if any(role_of_pipeline(pipelines[index]) in ("runs", "asserts") for index in _gated(pipelines, min(narrowed))):
            self._result.hides_failures = True
        # A few tests may pass where all would not, so their passing must not set anything off, such as `&& git push`.
        left_out = _gated(pipelines, max(narrowed))
        pieces: list[str] = []
        for index, pipeline in enumerate(pipelines):
            own = narrowed.get(index, text[pipeline.start : pipeline.end])
            joint = text[pipelines[index - 1].end : pipeline.start] if index else ""
            if index in left_out:
                continue
            is_spared = index < max(narrowed) and index not in narrowed and _gates_the_next(pipelines, index)
            if is_spared and _only_checks(pipeline, folders[index], depth):
                own = ""
            # The step after one that is left out takes that one's place.
            pieces += [own] if pieces and not pieces[-1] else [joint, own]
        return "".join(pieces)

    def _pipeline(self, pipeline: Pipeline, text: str, files: Files, depth: int) -> str | None:
        first, *readers = pipeline.stages
        if pipeline.in_background or any(role_of(stage) != "shows" for stage in readers):
            return None  # What reads its output may want all of it.
        if first.opener in ("(", "{") and first.body:
            start, end = first.body[0].start, first.body[-1].end
            new = self.rewrite(text[start:end], files, depth + 1)
            new = new and _apart(new)
        elif first.words:
            start, end = first.start, first.end
            new = self._program(first, files, depth)
            if new:
                new = " ".join([new, *(text[redirect.start : redirect.end] for redirect in first.redirects)])
        else:
            return None
        return new and text[pipeline.start : start] + new + text[end : pipeline.end]

    def _program(self, stage: Stage, files: Files, depth: int) -> str | None:
        words = stage.words
        if _SHELL_WITH_A_SCRIPT.fullmatch(" ".join(arguments_of(stage)[:-1])):
            return self._quoted_script(words, files, depth)
        for place in program_places(words):
            if script := script_started_by(words[place:], files, self._selection.tests):
                return self._script(script, words[:place], files, depth)
            if runner := self._runner(words[place:], files):
                return " ".join([*plain_launchers(words[:place], files), *runner])
        return None

    def _runner(self, words: list[Word], files: Files) -> list[str] | None:
        call = Call(words[0].value, words[1:], self._selection.tests, self._selection.by_name, files)
        for narrower in NARROWERS:
            if re.fullmatch(narrower.program, name_of(words[0])) and (narrowed := narrower.narrow(call)):
                self._result.hides_failures |= narrowed.stops_early
                self._result.lacks_the_tests |= narrowed.lacks_the_tests
                return [words[0].text, *narrowed.words]
        return None

    def _quoted_script(self, words: list[Word], files: Files, depth: int) -> str | None:
        *shell, script = words
        if not script.text.startswith("'") and re.search("[$`]", script.text):
            return None  # The outer shell expands a part of it, which new quotes would prevent.
        new = self.rewrite(script.value, files, depth + 1)
        return new and " ".join([*(word.text for word in shell), shlex.quote(new)])

    def _script(self, script: Script, launchers: list[Word], files: Files, depth: int) -> str | None:
        tests = [test.removeprefix(script.id_prefix) for test in self._selection.tests]
        inner = _Rewriter(Selection(tests=tests, by_name=self._selection.by_name), self._result, script.files.folder)
        new = inner.rewrite(script.text, script.files, depth + 1)
        if new is None:
            return None
        self._result.id_prefix = script.id_prefix + self._result.id_prefix
        prefix = [word for word in plain_launchers(launchers, files) if word not in ("npx", "corepack")]
        if prefix and not _can_follow_a_launcher(new, script.text):
            new = f"sh -c {shlex.quote(new)}"
        command = " ".join([*prefix, new])
        if not self._package == files.folder == script.files.folder:
            return script.in_a_subshell(command, files)
        return command if len(_pipelines_of(command)) == 1 else f"({_apart(command)})"


def _by_variables(command: str, selection: Selection, files: Files) -> str | None:
    """For a runner that a Makefile, tox or a shell script starts."""
    pipelines = _pipelines_of(command)
    if not pipelines:
        return None
    stages = list(stages_of(pipelines))
    words = [word for stage in stages for word in stage.words]
    files = _folders_of(pipelines, files)[-1]
    if any(name_of(word) in _ELSEWHERE for word in words) or may_ship(words, files):
        return None
    call = Call("", words, selection.tests, selection.by_name, files)
    for narrower in NARROWERS:
        assignments = narrower.by_variables(call) if narrower.by_variables else None
        if not assignments or any(f"{text.partition('=')[0]}=" in command for text in assignments):
            continue
        if len(stages) == 1 and not pipelines[0].stages[0].opener and words[0].value != "time":
            return " ".join([*assignments, command])
        return f"export {' '.join(assignments)}; {command}"
    return None


def _pipelines_of(text: str) -> list[Pipeline]:
    """None at all of a command that cannot be taken apart and put together again."""
    try:
        pipelines = parse(text)
    except Unparsable:
        return []
    if any(stage.has_a_here_document for stage in stages_of(pipelines)) or (pipelines and pipelines[-1].in_background):
        return []
    return pipelines


def _apart(command: str) -> str:
    """For use after an opening bracket, since two in a row begin arithmetic."""
    return f" {command}" if command.startswith("(") else command


def _folders_of(pipelines: list[Pipeline], files: Files) -> list[Files]:
    """The files as each pipeline sees them, after any `cd` before it."""
    folders = []
    for pipeline in pipelines:
        folders.append(files)
        words = arguments_of(pipeline.stages[0])
        if len(words) == 2 and words[0] in ("cd", "pushd"):
            # What the shell works out is nearly always the project's root.
            files = files.within(files.root if re.search(r"^~|[$`]", words[1]) else words[1])
    return folders


def _gated(pipelines: list[Pipeline], by: int) -> list[int]:
    """Those that run only if the pipeline at that index passes."""
    return list(takewhile(lambda index: pipelines[index].joint == "&&", range(by + 1, len(pipelines))))


def _gates_the_next(pipelines: list[Pipeline], index: int) -> bool:
    return pipelines[index].joint != "||" and pipelines[index + 1].joint == "&&"


def _only_checks(pipeline: Pipeline, files: Files, depth: int) -> bool:
    """Whether the tests can do without it."""
    stage = pipeline.stages[0]
    if len(pipeline.stages) > 1 or any(redirect.writes_a_file for redirect in stage.redirects):
        return False
    for place in program_places(stage.words):
        if script := script_started_by(stage.words[place:], files, tests=[]):
            steps = _pipelines_of(script.text) if depth < _MAX_DEPTH else []
            return bool(steps) and all(_only_checks(step, script.files, depth + 1) for step in steps)
        if name_of(stage.words[place]) in ("npm", "pnpm", "yarn") and "test" in arguments_of(stage):
            return False  # A script that could not be read may build too.
    return only_checks(stage.words)


def _can_follow_a_launcher(narrowed: str, script: str) -> bool:
    """Whether it is one plain program, whose words do not depend on variables that the launcher sets."""
    stages = [stage for pipeline in _pipelines_of(narrowed) for stage in pipeline.stages]
    if len(stages) != 1 or stages[0].opener or "$" in script:
        return False
    return not ASSIGNMENT.fullmatch(stages[0].words[0].value)
