"""Takes away from a command whatever only trims or hides its result.

    pytest 2>&1 | tail -20            pytest
    npm test > log; tail log          npm test
    make check || true; echo done     make check
    ./report | grep -q total          unchanged: the pipe is the test

The parts are cut out of the text as it was typed, so all else keeps its spelling.
A "chain" is a list of pipelines that `&&` and `||` join.
"""

import re
import shlex
from typing import NamedTuple

from shadow.shell.programs import GREPS, arguments_of, builds, program_of, role_of, role_of_pipeline
from shadow.shell.syntax import Pipeline, Stage, Unparsable, Word, parse, stages_of

_STATUS = "culprit_status"  # The shell variable in which a rewritten command keeps the check's exit code.
# A grep for these looks at a result. One for anything else may be the test itself.
_ABOUT_RESULTS = r"(?i)fail|error|pass|\bok\b|warn|assert|panic|exception|traceback|tests?\b|summary|✗|✕|×|●"


class Unwrapped(NamedTuple):
    """A command without what only trims or hides its result."""

    command: str  # What to run.
    hid_exit_code: bool  # The typed command's exit code was not the check's own.
    still_hides: bool  # Even `command` hides it, as with a pipe inside a loop, so only the output can tell.
    taken_away: list[Stage]
    says_on_failure: str | None  # What `|| echo` printed in place of the exit code.
    alternatives: list[str]  # Other readings of what was meant, for when `command` passes.


def unwrap(command: str) -> Unwrapped:
    try:
        cutter = _Cutter(command, every_check=False)
        alternatives = [_Cutter(command, every_check=True).result()]
    except Unparsable:
        return Unwrapped(
            command, hid_exit_code=False, still_hides=False, taken_away=[], says_on_failure=None, alternatives=[]
        )
    if cutter.may_have_been_the_test:
        alternatives.append(command)
    bare = cutter.result()
    return Unwrapped(
        bare,
        hid_exit_code=cutter.hid_exit_code or cutter.still_hides,
        still_hides=cutter.still_hides,
        taken_away=cutter.taken_away,
        says_on_failure=cutter.says_on_failure,
        alternatives=[other for other in dict.fromkeys(alternatives) if other != bare],
    )


def build_part(command: str) -> str | None:
    """The command up to its last build step, or None if it has none."""
    try:
        building = [pipeline for pipeline in parse(command) if _builds(pipeline)]
        if not building:
            return None
        return _Cutter(command[: building[-1].end], every_check=False).result()
    except Unparsable:
        return None


class _Cutter:
    """Works out the cuts in one command.

    The last check in the command decides its exit code. With `every_check`, so does each earlier one whose result
    was shown.
    """

    def __init__(self, text: str, *, every_check: bool) -> None:
        self.text = text
        self.every_check = every_check
        self.hid_exit_code = False
        self.still_hides = False
        self.may_have_been_the_test = False  # A grep that was cut may have been the point of the command.
        self.taken_away: list[Stage] = []
        self.says_on_failure: str | None = None
        self._changes: dict[tuple[int, int], str] = {}  # What replaces the text from a start to an end.
        self._checks: list[Pipeline] = []  # The pipelines whose filters and redirects are still to be cut.
        self._pipelines = parse(text)
        self._cut_list(self._pipelines)
        for pipeline in self._checks:
            self._cut_pipeline(pipeline)

    def result(self) -> str:
        if not self._changes:
            return self.text
        pieces = []
        position = 0
        for (start, end), replacement in sorted(self._changes.items()):
            pieces += [self.text[position:start].rstrip(" \t"), replacement]
            position = max(position, end)
        pieces.append(self.text[position:])
        return "".join(pieces).strip()

    def _cut_list(self, pipelines: list[Pipeline]) -> None:
        chains = _chains(pipelines)
        deciding = [index for index, chain in enumerate(chains) if _decides(chain) and not _only_exits(chain)]
        if not deciding:
            return
        last = chains[deciding[-1]]
        after = chains[deciding[-1] + 1 :]
        if self._works_out_its_own_exit_code(last, after):
            return
        self._cut_chain(last)
        check_ends = []
        if _runs(last[-1]):
            for index in deciding[:-1]:
                if self._cut_earlier_check(chains[index], chains[index + 1]):
                    check_ends.append(chains[index][-1].end)
        check_ends.append(last[-1].end)
        final = last  # The last chain that stays.
        for chain in after:
            self.hid_exit_code = True
            if _only_exits(chain) or all(map(_only_shows, chain)):
                self._drop_all(chain)
            else:
                final = chain
        if final is not last or len(check_ends) > 1:
            self._keep_status(check_ends, pipelines[0].start, final[-1].end)

    def _works_out_its_own_exit_code(self, last: list[Pipeline], after: list[list[Pipeline]]) -> bool:
        """Whether an `exit` after the last check does anything other than pass the check's exit code on."""
        exits = [self._text(chain[0]) for chain in after if _only_exits(chain)]
        if not exits:
            return False
        return not _runs(last[-1]) or not all(map(self._passes_a_status_on, exits))

    def _passes_a_status_on(self, leaving: str) -> bool:
        """As `exit $?` does, and `exit $code` after `code=$?`."""
        variable = re.sub(r"\W", "", leaving.removeprefix("exit"))
        kept_status = rf'\b{variable}="?\$(?:\?|{{?(?i:pipestatus))'
        return bool(re.search(r"\$\?|(?i:pipestatus)", leaving) or re.search(kept_status, self.text))

    def _cut_earlier_check(self, chain: list[Pipeline], following: list[Pipeline]) -> bool:
        """Cut a chain before the last check, if its result was shown. Returns whether its exit code must be kept."""
        status_is_read = "$?" in self._text(following[0])
        is_shown = status_is_read or any(map(_filters_of, chain))
        if not is_shown or not _runs(chain[-1]):
            return False
        if _builds(chain[-1]) and not status_is_read:
            self._cut_chain(chain)
            self._append(chain[-1].end, " || exit")  # Otherwise the tests would run what an earlier build left.
            return False
        if self.every_check:
            self._cut_chain(chain)
        return self.every_check

    def _keep_status(self, endings: list[int], start: int, end: int) -> None:
        """Make the text from `start` to `end` exit as its last failing check did. The checks end at `endings`."""
        if any(stage.has_a_here_document for stage in stages_of(self._pipelines)):
            self.still_hides = True
            return
        if len(endings) == 1:
            self._append(endings[0], f"; {_STATUS}=$?")
        else:
            self._changes[start, start] = f"{_STATUS}=0; "
            for ending in endings:
                self._append(ending, f" || {_STATUS}=$?")
        self._append(end, f"; (exit ${_STATUS})")

    def _cut_chain(self, chain: list[Pipeline]) -> None:
        """Within `a && b || c`, drop what only reports the result, as `|| true` and `&& echo ok || echo no` do."""
        last = max(index for index, pipeline in enumerate(chain) if _decides([pipeline]))
        self._checks += [pipeline for pipeline in chain[: last + 1] if _runs(pipeline) or _builds(pipeline)]
        check = chain[last]
        rest = chain[last + 1 :]
        swallows_failure = any(pipeline.joint == "||" for pipeline in rest)
        if not swallows_failure and not self._names_the_log(check, rest):
            return
        if not all(map(_only_shows, rest)):
            self.still_hides = True
            return
        self._drop_all(rest)
        words = arguments_of(rest[-1].stages[0])
        if rest[-1].joint == "||" and words[:1] == ["echo"] and not _filters_of(check):
            fixed_text = " ".join(words[1:]).partition("$")[0].strip()
            self.says_on_failure = fixed_text or None

    def _names_the_log(self, check: Pipeline, rest: list[Pipeline]) -> bool:
        """Whether `rest` names a file that the check wrote to, as in `pytest > log && tail log`."""
        logs = [redirect.target for stage in check.stages for redirect in stage.redirects if redirect.writes_a_file]
        return any(log in self._text(pipeline) for log in logs for pipeline in rest)

    def _drop_all(self, pipelines: list[Pipeline]) -> None:
        for pipeline in pipelines:
            self._drop(pipeline)

    def _drop(self, pipeline: Pipeline) -> None:
        if pipeline.joint in ("\n", "&"):
            # The joint stays: a here-document may lie behind a line break, and & belongs to the pipeline before.
            self._changes[pipeline.start, pipeline.end] = ""
            if self.text[pipeline.end :].lstrip(" \t").startswith(";"):
                self._changes[pipeline.start, self.text.index(";", pipeline.end) + 1] = ""
        else:
            self._changes[pipeline.joint_start, pipeline.end] = ""
        self._note_taken(list(stages_of([pipeline])))

    def _note_taken(self, stages: list[Stage]) -> None:
        self.hid_exit_code = True
        self.taken_away += stages
        if stages and _may_be_a_test(stages[-1]):
            self.may_have_been_the_test = True

    def _cut_pipeline(self, pipeline: Pipeline) -> None:
        """Cut the filters and the output redirects from a check, unless a later part reads what they write."""
        stages = pipeline.stages
        filters = _filters_of(pipeline)
        if any(self._is_needed(file, pipeline) for stage in filters for file in _files_written(stage)):
            if "pipefail" not in self.text:
                self.still_hides = True
            return
        if filters:
            stages = stages[: -len(filters)]
            self._changes[stages[-1].end, pipeline.end] = ""
            self._note_taken(filters)
        last = stages[-1]
        if role_of(last) == "asserts":
            return
        if not any(self._is_needed(file, pipeline) for file in _files_written(last)):
            for redirect in last.redirects:
                if ">" in redirect.operator and redirect.operator[0] in ">&12":
                    self._changes[redirect.start, redirect.end] = ""
        self._look_inside(last)

    def _look_inside(self, stage: Stage) -> None:
        """Cut within a group, within `out=$(…)`, or within the script of `sh -c`."""
        if stage.opener in ("(", "{"):
            self._cut_list(list(stage.body))
            return
        if stage.opener:  # A loop or a condition is left as it is.
            if any(map(_filters_of, stage.body)) or (stage.body and _only_shows(stage.body[-1])):
                self.still_hides = True
            return
        captured = _captured(stage)
        if captured and not self._is_needed(f"${captured['variable']}", stage):
            self._changes[stage.start, stage.end] = f" ({self._cut_script(captured['check'])})"
        elif re.fullmatch(r"(?:ba|z|da)?sh -\w*c", " ".join(arguments_of(stage)[:-1])):
            self._cut_quoted_script(stage.words[-1])

    def _cut_quoted_script(self, script: Word) -> None:
        if not script.text.startswith("'") and re.search("[$`]", script.text):
            return  # The outer shell expands a part of it, which new quotes would prevent.
        bare = self._cut_script(script.value)
        if bare != script.value:
            self._changes[script.start, script.end] = f" {shlex.quote(bare)}"

    def _cut_script(self, script: str) -> str:
        inner = _Cutter(script, every_check=self.every_check)
        self.hid_exit_code |= inner.hid_exit_code
        self.still_hides |= inner.still_hides
        self.taken_away += inner.taken_away
        return inner.result()

    def _is_needed(self, name: str, writer: Pipeline | Stage) -> bool:
        """Whether a later part that stays names this file or variable, as in `./report > out; diff out expected`."""
        if name == "/dev/null":
            return False
        later = (stage for stage in stages_of(self._pipelines) if stage.start >= writer.end)
        kept = (stage for stage in later if stage not in self.taken_away)
        # A program may read a file without naming it.
        return any(name in self._text(stage).replace("{", "") or role_of(stage) == "runs" for stage in kept)

    def _append(self, at: int, text: str) -> None:
        self._changes[at, at] = self._changes.get((at, at), "") + text

    def _text(self, part: Pipeline | Stage) -> str:
        return self.text[part.start : part.end]


def _chains(pipelines: list[Pipeline]) -> list[list[Pipeline]]:
    """`a && b; c` is [[a, b], [c]]."""
    chains: list[list[Pipeline]] = []
    for pipeline in pipelines:
        if pipeline.is_conditional and chains:
            chains[-1].append(pipeline)
        else:
            chains.append([pipeline])
    return chains


def _runs(pipeline: Pipeline) -> bool:
    return role_of_pipeline(pipeline) == "runs" or bool(_captured(pipeline.stages[0]))


def _builds(pipeline: Pipeline) -> bool:
    return any(map(builds, pipeline.stages))


def _decides(chain: list[Pipeline]) -> bool:
    """Whether the chain's exit code says something about the project."""
    if chain[-1].in_background:
        return False
    return any(_runs(pipeline) or role_of_pipeline(pipeline) == "asserts" or _builds(pipeline) for pipeline in chain)


def _may_be_a_test(stage: Stage) -> bool:
    """Whether it is a grep that may assert something, rather than pick lines from a test run's output."""
    words = arguments_of(stage)
    if not words or words[0] not in GREPS:
        return False
    if re.search(_ABOUT_RESULTS, " ".join(words[1:])):
        return False
    # Leaving lines out, or showing their context, is for a reader.
    return not any(re.match(r"-[a-zA-Z]*[vABC]", word) for word in words[1:])


def _only_shows(pipeline: Pipeline) -> bool:
    writes = any(_files_written(stage) or stage.has_a_here_document for stage in stages_of([pipeline]))
    return role_of_pipeline(pipeline) == "shows" and not writes and not _runs(pipeline)


def _only_exits(chain: list[Pipeline]) -> bool:
    stages = chain[0].stages
    return len(chain) == len(stages) == 1 and program_of(stages[0]) == "exit" and role_of(stages[0]) == "asserts"


def _filters_of(pipeline: Pipeline) -> list[Stage]:
    """The stages at its end that only trim or copy the output."""
    kept = len(pipeline.stages)
    while kept > 1 and role_of(pipeline.stages[kept - 1]) == "shows":
        kept -= 1
    return pipeline.stages[kept:]


def _files_written(stage: Stage) -> list[str]:
    files = [redirect.target for redirect in stage.redirects if redirect.writes_a_file]
    if program_of(stage) == "tee":
        files += [word for word in arguments_of(stage)[1:] if not word.startswith("-")]
    return [file for file in files if file != "/dev/null"]


def _captured(stage: Stage) -> re.Match[str] | None:
    """The variable and the check of `out=$(pytest 2>&1)`."""
    if len(stage.words) != 1:
        return None
    match = re.fullmatch(r'(?s)(?P<variable>\w+)="?\$\((?!\()(?P<check>.*)\)"?', stage.words[0].text)
    if match and any(map(_runs, parse(match["check"]))):
        return match
    return None
