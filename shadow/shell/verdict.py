"""Whether an agent's shell call was a check of the code, and whether it passed."""

import re

from shadow.shell.programs import GREPS, arguments_of, builds, has_git_move_files, role_of, role_of_pipeline
from shadow.shell.syntax import Stage, Unparsable, parse, stages_of
from shadow.shell.unwrapping import Unwrapped

_READ_CHARACTERS = 20_000  # From the output's end, where runners sum up. The agent waits while it is read.
_LAST_LINES = 3  # Where the words of `|| echo` are looked for.
_LINES_OF_HEAD = 10  # What `head` prints by default.
# How test runners and build tools sum up. Patterns are compiled on first use.
_FAILED = (
    r"(?m)(?<![\w.])[1-9]\d* (?:tests? )?(?:failed|failing|failures?|errors?)(?=[,.;|)]| in | out of| \(| \||[^\S\n]*$)"
    r"|^[^\S\n]*(?:\S+ \S+: +)?(?:FAILED|FAIL|--- FAIL:|not ok|\[  FAILED  \])(?=\s|$)"
    r"|test result: FAILED|[#ℹ] fail [1-9]"
    r"|^(?:Fail|Timeout): +[1-9]|BUILD FAIL|^g?make\S*: \*\*\*|^ninja: build stopped|^npm (?:ERR!|error)|ELIFECYCLE"
    r"|ERR_PNPM_|^The following tests FAILED|^error: (?:test|doctest|could not compile)"
)
_PASSED = (
    r"(?m)\b\d+ (?:passed|passing)\b|^OK\b|^ok\s|^PASS\b|test result: ok|[#ℹ] fail 0|100% tests passed|^Fail: +0"
    r"|\b0 failures\b|BUILD SUCCESS|All checks passed|Success: no issues|\[no test files\]|\[  PASSED  \]"
)
# Tests that pass may log these too, so they count only after the last word of success.
_ERROR = (
    r"(?m)^Traceback \(most recent|^E?[^\S\n]*[\w.]*(?:Error|Exception)(?: \[\w+\])?(?::|$)"
    r"|^(?:error|ERROR|panic)[:\[ ]|[:)] (?:- |fatal )?error\b|command not found|Segmentation fault|panicked at"
)
_STATUS = r"\$\?|\$\{?(?i:pipestatus)(?:\[[01]\])?\}?"


def is_check(command: str) -> bool:
    """Whether it may run the project's code, as that code is when the command ends."""
    try:
        pipelines = parse(command)
    except Unparsable:
        return False
    stages = list(stages_of(pipelines))
    # A here-document is nearly always a script that edits, and a final & reports only the launch.
    if not stages or any(stage.has_a_here_document for stage in stages) or pipelines[-1].in_background:
        return False
    last_run = max((stage.start for stage in stages if role_of(stage) == "runs"), default=None)
    if last_run is None or not any(role_of_pipeline(pipeline) == "runs" for pipeline in pipelines):
        return False
    # `git stash; pytest; git stash pop` judges other code than it leaves behind.
    return not any(has_git_move_files(stage) for stage in stages if stage.start > last_run)


def has_a_build_step(command: str) -> bool:
    try:
        return any(map(builds, stages_of(parse(command))))
    except Unparsable:
        return False


def lets_git_move_files(command: str) -> bool:
    try:
        return any(map(has_git_move_files, stages_of(parse(command))))
    except Unparsable:
        return False


def passed_by_output(output: str) -> bool | None:
    """None when the output does not tell."""
    text = re.sub(r"\x1b\[[0-9;?]*[A-Za-z]", "", output[-_READ_CHARACTERS:])
    if re.search(_FAILED, text):
        return False
    successes = list(re.finditer(_PASSED, text))
    if successes:
        text = text[successes[-1].end() :]
    if re.search(_ERROR, text):
        return False
    return True if successes else None


def passed_behind_wrapping(unwrapped: Unwrapped, output: str) -> bool | None:
    """How a check came out whose exit code was hidden, from what was let through."""
    taken = [arguments_of(stage) for stage in unwrapped.taken_away]
    status = _printed_status(unwrapped, output)
    if status is not None:
        return status == 0
    if unwrapped.says_on_failure:
        return not any(line.startswith(unwrapped.says_on_failure) for line in output.splitlines()[-_LAST_LINES:])
    passed = passed_by_output(output)
    if passed is None and not output.strip() and not unwrapped.still_hides:
        # Silence is success, unless a filter would have kept a failure quiet too.
        if all(map(_lets_failures_through, taken)) and any(map(_prints_output, taken)):
            return True
        return None
    if passed and any(_stopped_reading(words, output) for words in taken):
        return None
    return passed


def _printed_status(unwrapped: Unwrapped, output: str) -> int | None:
    """The check's exit code, where the command echoed it."""
    for stage in unwrapped.taken_away:
        words = arguments_of(stage)
        template = " ".join(words[1:])
        if words[:1] == ["echo"] and re.search(_STATUS, template) and _is_the_checks_status(stage, unwrapped):
            pattern = r"(\d+)".join(map(re.escape, re.split(_STATUS, template, maxsplit=1)))
            if found := re.findall(rf"(?m)^{pattern}[^\S\n]*$", output[-_READ_CHARACTERS:]):
                return int(found[-1])
    return None


def _is_the_checks_status(echo: Stage, unwrapped: Unwrapped) -> bool:
    """After a pipe or another program, `$?` is that program's."""
    is_first = all(stage.start >= echo.start for stage in unwrapped.taken_away)
    return is_first or any("pipestatus" in word.text.lower() for word in echo.words)


def _prints_output(words: list[str]) -> bool:
    return bool(words) and words[0] in ("tail", "head", "cat", "tee", *GREPS)


def _lets_failures_through(words: list[str]) -> bool:
    if not words or words[0] not in GREPS:
        return True
    pattern = " ".join(words[1:])
    return bool(re.search(r"(?:^| )-[a-zA-Z]*v|(?i:fail|error)", pattern))


def _stopped_reading(words: list[str], output: str) -> bool:
    """Whether `head` may have cut a failure off."""
    if words[:1] != ["head"]:
        return False
    if "-c" in words:
        return True
    number = re.search(r"\d+", " ".join(words[1:]))
    limit = int(number[0]) if number else _LINES_OF_HEAD
    return len(output.splitlines()) >= limit
