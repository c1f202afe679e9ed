"""Takes away from a command whatever only trims or hides its result.

    pytest 2>&1 | tail -20            pytest
    npm test > log; tail log          npm test
    make check || true; echo done     make check
    ./report | grep -q total          unchanged: the pipe is the test

The parts are cut out of the text as it was typed, so all else keeps its spelling.
"""

import re
import shlex
from typing import NamedTuple

from shadow.shell.programs import GREPS, arguments_of, builds, program_of, role_of, role_of_pipeline
from shadow.shell.syntax import Pipeline, Stage, Unparsable, parse, stages_of

_STATUS = "culprit_status"
# A grep for these looks at a result. One for anything else may be the test itself.
_ABOUT_RESULTS = r"(?i)fail|error|pass|\bok\b|warn|assert|panic|exception|traceback|tests?\b|summary|✗|✕|×|●"


class Unwrapped(NamedTuple):
    command: str  # What to run.
    hid: bool  # The typed command's exit code was not the check's own.
    still_hides: bool  # Nor is this one's, as with a pipe inside a loop, so only its output can tell.
    taken_away: list[Stage]
    says_on_failure: str | None  # What `|| echo` printed in place of the exit code.
    alternatives: list[str]  # Other readings of what was meant, for when `command` passes.


def unwrap(command: str) -> Unwrapped:
    try:
        cutter = _Cutter(command, every_check=False)
        alternatives = [_Cutter(command, every_check=True).result()]
    except Unparsable:
        return Unwrapped(command, False, False, [], None, [])
    if cutter.may_have_been_the_test:
        alternatives.append(command)
    bare = cutter.result()
    others = [other for other in dict.fromkeys(alternatives) if other != bare]
    hid = cutter.hid or cutter.still_hides
    return Unwrapped(bare, hid, cutter.still_hides, cutter.taken_away, cutter.says_on_failure, others)


def build_part(command: str) -> str | None:
    """The command up to its last build step, or None if it has none."""
    try:
        building = [pipeline for pipeline in parse(command) if any(map(builds, pipeline.stages))]
        return _Cutter(command[: building[-1].end], every_check=False).result() if building else None
    except Unparsable:
        return None


class _Cutter:
    """The last check in a command decides. With `every_check`, so does each earlier one whose result was shown."""

    def __init__(self, text: str, *, every_check: bool) -> None:
        self.text, self.every_check = text, every_check
        self.hid = self.still_hides = self.may_have_been_the_test = False
        self.taken_away: list[Stage] = []
        self.says_on_failure: str | None = None
        self._changes: dict[tuple[int, int], str] = {}
        self._checks: list[Pipeline] = []
        self._pipelines = parse(text)
        self._cut_list(self._pipelines)
        for pipeline in self._checks:
            self._cut_pipeline(pipeline)

    def result(self) -> str:
        pieces, at = [], 0
        for (start, end), replacement in sorted(self._changes.items()):
            pieces += [self.text[at:start].rstrip(" \t"), replacement]
            at = max(at, end)
        return "".join([*pieces, self.text[at:]]).strip() if pieces else self.text

    def _cut_list(self, pipelines: list[Pipeline]) -> None:
        lists = _and_or_lists(pipelines)
        deciding = [index for index, chain in enumerate(lists) if _decides(chain) and not _only_exits(chain)]
        if not deciding:
            return
        last, after = lists[deciding[-1]], lists[deciding[-1] + 1 :]
        exits = [self._text(chain[0]) for chain in after if _only_exits(chain)]
        if exits and not (_runs(last[-1]) and all(map(self._passes_a_status_on, exits))):
            return  # It works its exit code out by itself.
        self._cut_chain(last)
        endings = [last[-1].end]
        for index in deciding[:-1] if _runs(last[-1]) else []:
            if self._count_earlier(lists[index], lists[index + 1]):
                endings.insert(-1, lists[index][-1].end)
        kept = [chain for chain in after if not self._drop_if_it_only_shows(chain)]
        self.hid |= bool(after)
        if kept or len(endings) > 1:
            self._keep_status(endings, (kept or [last])[-1][-1].end, pipelines[0].start)

    def _passes_a_status_on(self, leaving: str) -> bool:
        """As `exit $?` does, and `exit $code` after `code=$?`."""
        variable = re.sub(r"\W", "", leaving.removeprefix("exit"))
        kept_status = rf'\b{variable}="?\$(?:\?|{{?(?i:pipestatus))'
        return bool(re.search(r"\$\?|(?i:pipestatus)", leaving) or re.search(kept_status, self.text))

    def _count_earlier(self, chain: list[Pipeline], following: list[Pipeline]) -> bool:
        """Whether the exit code of a check before the last one must be kept. A build's stops the command."""
        is_shown = any(_filters_of(pipeline) for pipeline in chain) or "$?" in self._text(following[0])
        if not (is_shown and _runs(chain[-1])):
            return False
        if any(map(builds, chain[-1].stages)) and "$?" not in self._text(following[0]):
            self._cut_chain(chain)
            self._append(chain[-1].end, " || exit")  # Or the tests would run what an earlier build left.
            return False
        if self.every_check:
            self._cut_chain(chain)
        return self.every_check

    def _keep_status(self, endings: list[int], end: int, start: int) -> None:
        """Exit as the last failing check did, after all that must still run."""
        if any(stage.has_a_document for stage in stages_of(self._pipelines)):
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
        self._checks += [
            pipeline for pipeline in chain[: last + 1] if _runs(pipeline) or any(map(builds, pipeline.stages))
        ]
        rest = chain[last + 1 :]
        logs = {
            redirect.target for stage in chain[last].stages for redirect in stage.redirects if redirect.writes_a_file
        }
        prints_the_log = any(log in self._text(pipeline) for log in logs for pipeline in rest)
        if any(pipeline.joint == "||" for pipeline in rest) or prints_the_log:
            if all(map(_only_shows, rest)):
                for pipeline in rest:
                    self._drop(pipeline)
                words = arguments_of(rest[-1].stages[0])
                if rest[-1].joint == "||" and words[:1] == ["echo"] and not _filters_of(chain[last]):
                    self.says_on_failure = " ".join(words[1:]).partition("$")[0].strip() or None
            else:
                self.still_hides = True

    def _drop_if_it_only_shows(self, chain: list[Pipeline]) -> bool:
        if not (_only_exits(chain) or all(map(_only_shows, chain))):
            return False
        for pipeline in chain:
            self._drop(pipeline)
        return True

    def _drop(self, pipeline: Pipeline) -> None:
        # A here-document may lie behind a line break, so that stays.
        self._changes[pipeline.start if pipeline.joint in ("\n", "&") else pipeline.joint_start, pipeline.end] = ""
        if pipeline.joint in ("\n", "&") and self.text[pipeline.end :].lstrip(" \t").startswith(";"):
            self._changes[pipeline.start, self.text.index(";", pipeline.end) + 1] = ""
        self._note_taken(list(stages_of([pipeline])))

    def _note_taken(self, stages: list[Stage]) -> None:
        self.hid = True
        self.taken_away += stages
        words = arguments_of(stages[-1]) if stages else []
        if words and words[0] in GREPS and not re.search(_ABOUT_RESULTS, " ".join(words[1:])):
            self.may_have_been_the_test |= not any(re.match(r"-[a-zA-Z]*[vABC]", word) for word in words[1:])

    def _cut_pipeline(self, pipeline: Pipeline) -> None:
        stages = pipeline.stages
        filters = _filters_of(pipeline)
        if any(self._is_needed(file, pipeline) for stage in filters for file in _files_written(stage)):
            self.still_hides |= "pipefail" not in self.text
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
        if stage.opener in ("(", "{"):
            self._cut_list(list(stage.body))
        elif stage.opener:
            inner = stage.body
            self.still_hides |= any(map(_filters_of, inner)) or any(map(_only_shows, inner[-1:]))
        elif (captured := _captured(stage)) and not self._is_needed(f"${captured[1]}", stage):
            self._changes[stage.start, stage.end] = f" ({self._cut_script(captured[2])})"
        elif re.fullmatch(r"(?:ba|z|da)?sh -\w*c", " ".join(arguments_of(stage)[:-1])):
            script = stage.words[-1]
            is_expanded_outside = not script.text.startswith("'") and re.search("[$`]", script.text)
            if not is_expanded_outside and (bare := self._cut_script(script.value)) != script.value:
                self._changes[script.start, script.end] = f" {shlex.quote(bare)}"

    def _cut_script(self, script: str) -> str:
        inner = _Cutter(script, every_check=self.every_check)
        self.hid |= inner.hid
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


def _and_or_lists(pipelines: list[Pipeline]) -> list[list[Pipeline]]:
    """`a && b; c` is [[a, b], [c]]."""
    lists: list[list[Pipeline]] = []
    for pipeline in pipelines:
        if pipeline.is_conditional and lists:
            lists[-1].append(pipeline)
        else:
            lists.append([pipeline])
    return lists


def _runs(pipeline: Pipeline) -> bool:
    return role_of_pipeline(pipeline) == "runs" or bool(_captured(pipeline.stages[0]))


def _decides(chain: list[Pipeline]) -> bool:
    if chain[-1].in_background:
        return False
    return any(_runs(step) or role_of_pipeline(step) == "asserts" or any(map(builds, step.stages)) for step in chain)


def _only_shows(pipeline: Pipeline) -> bool:
    writes = any(_files_written(stage) or stage.has_a_document for stage in stages_of([pipeline]))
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
    match = re.fullmatch(r'(?s)(\w+)="?\$\((?!\()(.*)\)"?', stage.words[0].text) if len(stage.words) == 1 else None
    return match if match and any(map(_runs, parse(match[2]))) else None
