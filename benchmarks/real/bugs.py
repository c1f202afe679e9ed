"""Finds a seeded bug that the suite catches. The product has no part in the choice."""

import json
import random
import re
import shlex
import tempfile
from dataclasses import dataclass
from functools import cache, cached_property

from benchmarks.real.cache import cached, release
from benchmarks.real.mutants import mutants_of
from benchmarks.real.mutants.mutant import KINDS, Mutant
from benchmarks.real.project import UNLUCKY, RealProject
from benchmarks.real.replay import Replay, is_test, replay

TRIES_OF_A_KIND = 5  # Some packages have no constant that a test depends on, so the next kind then gets its turn.
ROUNDS = 3
TESTS_TRIED = 3
ORDERS_TRIED = 6
MAX_CPU_SECONDS = 40  # Ends a mutant's endless loop. The slowest suite needs a third of it.
GOOD, BAD = 0, 1

SCRIPT = """\
output=$({command} 2>&1)
if [ $? = 0 ]; then
    printf '%s\\n' "$output" | grep -qE -- {passed} && exit 0
else
    printf '%s\\n' "$output" | grep -qF -- {error} && exit 1
fi
exit 125
"""


@dataclass(frozen=True)
class Bug:
    """A mutant that the suite catches, in a history."""

    mutant: Mutant
    history: Replay  # With the bug.
    line: int  # For a deleted line, the one that followed.
    failing_tests: int
    script: str  # For `git bisect run`. It runs one failing test, and skips a state that fails in another way.
    # That test passes at the start and just before the change, and with the change it fails as it does in the end.
    is_steady: bool


def find_bug(package, seed, mode):
    """The first of the seed's mutants that suits the mode."""
    with tempfile.TemporaryDirectory() as folder:
        finder = _Finder(package, seed, folder)
        for mutant in finder.candidates():
            if bug := finder.bug_from(mutant, mode):
                return bug
    raise LookupError(f"No bug was found for {package.name}, seed {seed}, as {mode}.")


class _Finder:
    """Tries mutants out. Each of its runs is cached, so it seldom needs to set a project up."""

    def __init__(self, package, seed, folder):
        self.package = package
        self.seed = seed
        self.folder = folder
        self.old = release(package, package.old)
        self.new = release(package, package.new)

    def candidates(self):
        """The seed says which kind comes first. Each changed module is as likely as any other."""
        dice = random.Random(f"bugs {self.package.name} {self.seed}")
        changed = sorted(path for path in self.new if self.new[path] != self.old.get(path))
        modules = list(filter(self.package.is_source, changed))
        first = self.seed + len(self.package.name)  # So that a seed does not mean the same kind in every package.
        for turn in range(ROUNDS * len(KINDS)):
            kind = KINDS[(first + turn) % len(KINDS)]
            for _ in range(TRIES_OF_A_KIND):
                for path in dice.sample(modules, len(modules)):
                    if mutants := [mutant for mutant in _mutants(self.package, path) if mutant.kind == kind]:
                        yield dice.choice(mutants)
                        break

    def bug_from(self, mutant, mode):
        """Edits come in the seed's own order. A peer needs a steady regression, so other orders may be tried for it."""
        content = self.new[mutant.path]
        broken = self.new | {mutant.path: mutant.planted_in(content)}
        failing = self._failing_tests(broken)
        script = self._best_script(failing, broken)
        if not script:
            return None
        planted = mutant.planted_in(content, flaky=mode == "flaky")
        if mode == "flaky" and not self._fails_only_when_unlucky(script, self.new | {mutant.path: planted}):
            return None

        for attempt in range(ORDERS_TRIED):
            history = replay(self.package, f"{self.seed}.{attempt}").ending_with(mutant.path, broken[mutant.path])
            culprit = history.number_of(mutant.path)
            is_steady = self._is_steady(script, history, culprit)
            if mode == "edits" and not is_steady and self._is_woken_later(script, history, culprit):
                return None
            if mode == "edits" or is_steady:
                history = history.ending_with(mutant.path, planted)
                return Bug(mutant, history, mutant.line(content), len(failing), script, is_steady)
        return None

    def _failing_tests(self, files):
        runner = self.package.runner
        return list(dict.fromkeys(runner.failing(self._run(f"{self.package.command} {runner.listing}", files)[1])))

    def _best_script(self, failing, files):
        """That of a test which only the bug fails. One that the old release passed too is better than a new one."""
        of_new_tests = []
        for test in failing[:TESTS_TRIED]:
            script = self._script(test, files)
            if script and self._verdict(script, self.new) == GOOD:
                if self._verdict(script, self.old) == GOOD:
                    return script
                of_new_tests.append(script)
        return of_new_tests[0] if of_new_tests else None

    def _script(self, test, files):
        """None if the test does not fail by itself."""
        runner = self.package.runner
        code, output = self._run(runner.command(test), files)
        error = re.search(runner.error, output, re.MULTILINE)
        if code == 0 or not error:
            return None
        # Addresses, paths and line numbers differ from run to run, or from state to state.
        lasting = re.split(r"0x|\S*/\S*\.(?:py|js)|, line \d", error[1])[0]
        quoted = {"passed": shlex.quote(runner.passed), "error": shlex.quote(lasting)}
        return SCRIPT.format(command=runner.command(test), **quoted)

    def _fails_only_when_unlucky(self, script, files):
        return self._verdict(script, files) == GOOD and self._verdict(f"export {UNLUCKY}=1\n{script}", files) == BAD

    def _is_steady(self, script, history, culprit):
        expected = [(0, GOOD), (culprit, BAD), (culprit - 1, GOOD)]
        return all(self._verdict(script, history.state(number)) == verdict for number, verdict in expected)

    def _is_woken_later(self, script, history, culprit):
        """If only a later change to the code brings the bug out, one could as well blame that change."""
        todays_tests = {path: content for path, content in self.new.items() if is_test(path)}
        return self._verdict(script, history.state(culprit) | todays_tests) == GOOD

    def _verdict(self, script, files):
        return self._run(script, files)[0]

    def _run(self, script, files):
        """The exit code and the output. A run that does not end has no output."""

        def run(folder):
            self._project.become(files)
            done = self._project.timed("sh", "-c", f"ulimit -t {MAX_CPU_SECONDS}\n{script}")
            output = (done.stdout + done.stderr).replace(f"{self._project.root}/", "")
            if done.cpu_seconds >= MAX_CPU_SECONDS:
                output = ""
            (folder / "run.json").write_text(json.dumps([done.code, output]))

        inputs = (self.package.needs, script, sorted(files.items()))
        return json.loads((cached(f"runs/{self.package.name}", inputs, run) / "run.json").read_text())

    @cached_property
    def _project(self):
        return RealProject(self.folder, self.package)


@cache
def _mutants(package, path):
    return mutants_of(path, release(package, package.new)[path])
