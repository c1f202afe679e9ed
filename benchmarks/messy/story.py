"""Draws one agent's session from a seed: its edits in order, the command that fails at the end, and who is to blame."""

import ast
import copy
import random
import re
import subprocess
import sys
import tempfile
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from benchmarks.messy.codebase import SHARES_ITS_RESULT, Codebase, Test
from benchmarks.messy.library import MODULES, load

_FAILED = re.compile(r"(?m)^(?:FAIL|ERROR): (\w+)")
_OLD_FAILURE = "test_known_problem"


class Unsuitable(Exception):
    """The draw gave a history without one clear culprit, so another is drawn."""


@dataclass(frozen=True)
class Bug:
    function: str
    fault: object
    breaks: frozenset  # The tests that fail when this is the only bug.


@dataclass
class Step:
    time: float
    action: Callable[[], object] = lambda: None
    # How it reaches the hook: "edit", "formatter" or "outside"; or "check", "commit" or "stash", which change no code.
    by: str = "edit"
    writes: Bug | None = None
    mends: Bug | None = None


@dataclass(frozen=True)
class Played:
    by: str
    files: dict
    is_the_culprit: bool


class Story:
    def __init__(self, dice):
        self.dice, self.length = dice, dice.randint(14, 30)
        self.code = Codebase.of(dice.sample(sorted(MODULES), 2))
        self.steps, self.traits, self.reworked = [], set(), set()

        self.main = self._leaky_cache() if self._has("order-dependent tests", 0.15) else self._draw_bug()
        self.bugs = [self.main]
        self.broke_at = dice.uniform(0.15, 0.9) * self.length
        self._write(self.main, self.broke_at)
        self._add_bugs_and_tests()
        self._add_upheavals()
        self._add_routine_work()
        self.command, self.selected = self._draw_command()
        self.start = self.code.files()
        self.played = self._play()

    def _has(self, trait, chance):
        if self.dice.random() >= chance:
            return False
        self.traits.add(trait)
        return True

    def _later(self, time):
        return self.dice.uniform(time, self.length)

    def _add_bugs_and_tests(self):
        dice = self.dice
        if self._has("a late test", 0.25):
            self._hold_back(self.main.breaks, self._later(self.broke_at), in_a_new_file=dice.random() < 0.4)
        elif not self.code.shuffles and self._has("two bugs", 0.3):
            self._write(self._another_bug(), self._later(self.broke_at))
        if self._has("a mended bug", 0.5):
            bug, written = self._another_bug(), dice.uniform(0, self.broke_at)
            mended = self._later(written)
            self.traits |= {"overlapping bugs"} if mended > self.broke_at else set()
            self._write(bug, written, until=mended)
        if self._has("a bug written again", 0.15):
            written, mended = sorted(dice.uniform(0, self.broke_at) for _ in range(2))
            self._write(self.main, written, until=mended)
            if dice.random() < 0.6:
                self._unfinished(dice.choice([mended, self.broke_at]) - dice.uniform(0.1, 2), self.broke_at + 1)
        if self._has("a test that always failed", 0.2):
            name = dice.choice(sorted(self.code.functions))
            file = self.code.functions[name].definition.module
            self.code.tests[_OLD_FAILURE] = Test(name, f"        self.assertIsNone({name})", file)

    def _add_upheavals(self):
        dice = self.dice
        if self._has("a broken stretch", 0.4):
            self._unfinished(*self._stretch())
        if self._has("a move", 0.35):
            dice.choice([self._move_function, self._move_function, self._move_file])(*self._stretch())
        if self._has("a rename", 0.25):
            self._rename_function(*self._stretch())
        if self._has("a formatter", 0.4):
            style = dice.choice([60, 88, 120]), dice.choice(["double", "single"])
            by = dice.choice(["formatter", "outside"])
            self.steps.append(Step(self._later(0), lambda: setattr(self.code, "style", style), by))
        for by, chance in (("stash", 0.1), ("commit", 0.15), ("check", 0.3), ("check", 0.3)):
            if dice.random() < chance:
                self.steps.append(Step(self._later(1), by=by))

    def _add_routine_work(self):
        for number in range(self.length - len(self.steps) // 2):
            self.steps.append(Step(self._later(0), self._harmless_change(number)))
        # Real edits do several things at once.
        for step in [step for step in self.steps if step.writes or step.mends]:
            extra = [self._harmless_change(100 + count) for count in range(self.dice.choice([0, 0, 1, 3]))]
            self.steps += [Step(step.time, action) for action in extra]

    def _harmless_change(self, number):
        dice, code = self.dice, self.code
        beside_a_bug = dice.random() < 0.35
        name = dice.choice([bug.function for bug in self.bugs] if beside_a_bug else sorted(code.functions))
        function, kind = code.functions[name], dice.choice(["local", "local", "comment", "remark", "helper", "notes"])
        definition = function.definition
        if kind == "local" and definition.locals:
            local = dice.choice(sorted(definition.locals))
            return lambda: function.renamed.update({local: f"{local}_{number}"})
        if kind in ("local", "comment"):
            line = dice.choice(definition.statement_ends)
            return lambda: function.comments.update({line: f"checked in review {number}"})
        if kind == "remark":
            return lambda: setattr(function, "remarks", function.remarks + 1)
        if kind == "helper":
            return lambda: code.helpers.append((definition.module, number))
        return lambda: setattr(code, "notes", code.notes + 1)

    def _draw_bug(self, in_function=None):
        tested = sorted({test.function for test in self.code.tests.values()})
        for _ in range(12):
            name = in_function or self.dice.choice(tested)
            function = self.code.functions[name]
            if not function.definition.slips:
                continue
            slip = self.dice.choice(function.definition.slips)
            if breaks := self._failing_with([Bug(name, slip, frozenset())]):
                return Bug(name, slip, breaks)
        raise Unsuitable

    def _another_bug(self):
        """Half of them are in the main bug's function, so that the same test fails in the same way."""
        bug = self._draw_bug(self.main.function if self.dice.random() < 0.5 else None)
        if bug in self.bugs:
            raise Unsuitable
        self.bugs.append(bug)
        return bug

    def _leaky_cache(self):
        """One test empties what a function returned. With the cache, another fails, but only if it runs later."""
        calls = {
            name: (function, load(function.definition.module).containers.get(name))
            for name, function in self.code.functions.items()
        }
        if not (names := sorted(name for name, (_, call) in calls.items() if call)):
            raise Unsuitable
        function, (call, wanted) = calls[name := self.dice.choice(names)]
        file = function.definition.module
        self.code.tests.pop(f"test_{name}_examples", None)
        self.code.tests[f"test_{name}_is_emptied"] = Test(name, f"        {call}.clear()", file)
        self.code.tests[f"test_{name}_is_fresh"] = Test(
            name, f"        self.assertEqual(repr({call}), {wanted!r})", file
        )
        if not (breaks := self._failing_with([Bug(name, SHARES_ITS_RESULT, frozenset())])):
            raise Unsuitable
        self.code.shuffles = self._has("tests in random order", 0.35)
        return Bug(name, SHARES_ITS_RESULT, breaks)

    def _write(self, bug, time, until=None):
        faults = self.code.functions[bug.function].faults
        self.steps.append(Step(time, lambda: faults.append(bug.fault), writes=bug))
        if until is not None:
            self.steps.append(Step(until, lambda: faults.remove(bug.fault), mends=bug))

    def _hold_back(self, names, until, *, in_a_new_file):
        tests = [self.code.tests[name] for name in names]
        for test in tests:
            test.is_written = False
            test.file = "regression" if in_a_new_file and self.main.fault != SHARES_ITS_RESULT else test.file
        self.steps.append(Step(until, lambda: [setattr(test, "is_written", True) for test in tests]))

    def _stretch(self):
        """When some work begins and ends. Half of the time the main bug falls within it."""
        length = self.dice.uniform(1, 6)
        start = self.broke_at - self.dice.random() * length if self.dice.random() < 0.5 else self._later(0)
        return start, start + length

    def _unfinished(self, start, end):
        module, unfinished = self.dice.choice(self.code.modules), self.code.unfinished
        self.steps += [Step(start, lambda: unfinished.add(module)), Step(end, lambda: unfinished.discard(module))]

    def _to_rework(self):
        """A function that nothing else in its file uses: one with a bug, if there is such a one."""
        free = [
            name
            for name, function in self.code.functions.items()
            if name in load(function.definition.module).unused_within and name not in self.reworked
        ]
        with_a_bug = [bug.function for bug in self.bugs if bug.function in free]
        name = self.dice.choice(with_a_bug if with_a_bug and self.dice.random() < 0.7 else free)
        self.reworked.add(name)
        return self.code.functions[name]

    def _move_function(self, start, end):
        function = self._to_rework()
        pasted = self.dice.choice([start, start + 0.01])
        self.steps += [
            Step(start, lambda: setattr(function, "place", None)),
            Step(pasted, lambda: setattr(function, "place", "moved")),
            Step(self.dice.choice([pasted, end]), lambda: setattr(function, "imported_from", "moved")),
        ]

    def _move_file(self, start, end):
        code = self.code
        module = code.functions[self.main.function].definition.module
        self.steps += [
            Step(start, lambda: code.file_names.update({module: f"{module}_core"})),
            Step(self.dice.choice([start, end]), lambda: code.imported_names.update({module: f"{module}_core"})),
        ]

    def _rename_function(self, start, end):
        function = self._to_rework()
        name = f"{function.name}_impl"
        self.steps += [
            Step(start, lambda: setattr(function, "name", name)),
            Step(end, lambda: setattr(function, "imported_as", name)),
        ]

    def _draw_command(self):
        """The command, and the tests that it runs."""
        tests, name = self.code.tests, min(self.main.breaks)
        same_file = {other for other, test in tests.items() if test.file == tests[name].file}
        choices = [
            ("-m unittest", set(tests)),
            ("-m unittest 2>&1 | tail -30", set(tests)),
            (f"-m unittest tests.test_{tests[name].file}", same_file),
        ]
        if not self.code.shuffles:
            choices.append(("-m pytest -q --disable-plugin-autoload", set(tests)))
        if self.main.fault != SHARES_ITS_RESULT:
            choices.append((f"-m unittest -k {name}", {name}))
        if _OLD_FAILURE not in tests:
            choices.append(("-m unittest --failfast", set(tests)))
        arguments, selected = self.dice.choice(choices)
        return f"python {arguments}", selected

    def _play(self):
        """Apply the steps, of which those with one time are one edit. The culprit wrote the oldest bug that is left."""
        times, files = sorted({step.time for step in self.steps}), self.start
        groups = [[step for step in self.steps if step.time == time] for time in times]
        pristine, alive, states = copy.deepcopy(self.code), {}, []
        for index, group in enumerate(groups):
            for step in group:
                self._take(step)
                if step.writes:
                    alive[step.writes] = index
                if step.mends:
                    del alive[step.mends]
            if not self._compiles():
                raise Unsuitable
            files = self.code.files()
            states.append((group[0].by, files, tuple(alive)))
        bug, culprit = min(((bug, at) for bug, at in alive.items() if bug.breaks & self.selected), key=lambda x: x[1])
        # Two bugs may cancel each other out.
        for together in {bugs for _, _, bugs in states[culprit:] if len(bugs) > 1}:
            if not bug.breaks & self.selected & self._failing_with(together, pristine):
                raise Unsuitable
        if _failing(self.code, without_faults=True) != set():
            raise Unsuitable
        return [Played(by, files, index == culprit) for index, (by, files, _) in enumerate(states)]

    def _take(self, step):
        """A bug cannot be written or mended in a line that is not there."""
        bug = step.writes or step.mends
        function = bug and self.code.functions[bug.function]
        before = function and function.text()
        step.action()
        if function and (function.text() == before or (step.writes and function.place is None)):
            raise Unsuitable

    def _compiles(self):
        try:
            for bug in self.bugs:
                ast.parse(self.code.functions[bug.function].text())
        except SyntaxError:
            return False
        return True

    def _failing_with(self, bugs, code=None):
        code = copy.deepcopy(code or self.code)
        for bug in bugs:
            code.functions[bug.function].faults.append(bug.fault)
        return _failing(code) or frozenset()


def _failing(code, *, without_faults=False):
    """The tests that fail, with all of them written and in a fixed order. None if the run does not come to an end."""
    code = copy.deepcopy(code)
    code.shuffles = False
    code.tests.pop(_OLD_FAILURE, None)
    for test in code.tests.values():
        test.is_written = True
    for function in code.functions.values() if without_faults else ():
        function.faults.clear()
    with tempfile.TemporaryDirectory() as folder:
        for path, text in code.files().items():
            Path(folder, path).parent.mkdir(exist_ok=True)
            Path(folder, path).write_text(text)
        done = subprocess.run([sys.executable, "-B", "-m", "unittest"], cwd=folder, capture_output=True, text=True)
    failed = frozenset(_FAILED.findall(done.stderr))
    is_orderly = done.returncode in (0, 1) and "MemoryError" not in done.stderr and failed <= code.tests.keys()
    return failed if is_orderly and "\nRan " in done.stderr else None


def draw(seed):
    dice = random.Random(seed)
    while True:
        try:
            return Story(dice)
        except Unsuitable:
            continue
