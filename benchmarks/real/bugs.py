"""Finds a seeded bug that the suite catches. The product has no part in the choice."""

import json
import random
import re
import shlex
import tempfile
from contextlib import ExitStack
from dataclasses import asdict, dataclass
from functools import cache

from benchmarks.real.cache import cached, release
from benchmarks.real.mutants import mutants_of
from benchmarks.real.mutants.mutant import KINDS, Mutant
from benchmarks.real.project import UNLUCKY, RealProject
from benchmarks.real.replay import is_test, replay
from benchmarks.real.runners import Test

FORMAT = 1  # Of the findings in the cache. Raise it when `_examine` changes.
TRIES_OF_A_KIND = 5  # Some packages have no constant that a test depends on, so the next kind then gets its turn.
ROUNDS = 3
TESTS_TRIED = 3
MAX_CPU_SECONDS = 40  # Ends a mutant's endless loop. The slowest suite needs half of it, with empty caches.
GOOD, BAD, SKIP = 0, 1, 125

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
class Finding:
    """What is known of a mutant that the suite catches."""

    script: str  # For `git bisect run`. It runs one failing test, and skips a state that fails in another way.
    failing_tests: int
    # That test passes at the start and just before the change, and with the change it fails as it does in the end.
    is_steady: bool
    can_flake: bool

    def suits(self, mode):
        return {"edits": True, "commits": self.is_steady, "flaky": self.can_flake}[mode]


@dataclass(frozen=True)
class Bug:
    """A mutant that suits a trial."""

    mutant: Mutant
    finding: Finding


def find_bug(package, seed, mode):
    """The first of the seed's mutants that suits the mode. All that is learnt on the way is cached."""
    history = replay(package, seed)
    with ExitStack() as stack:

        @cache
        def project():
            return RealProject(stack.enter_context(tempfile.TemporaryDirectory()), package)

        hidden = set()
        for mutant in _candidates(package, history, seed):
            if mutant.path in hidden:
                continue
            finding = _finding(package, project, history, mutant)
            if finding and finding.suits(mode):
                return Bug(mutant, finding)
            if finding and not finding.is_steady:  # Its file's other mutants most likely lie among broken states too.
                hidden.add(mutant.path)
    raise LookupError(f"No bug was found for {package.name}, seed {seed}, as {mode}.")


def _candidates(package, history, seed):
    """The seed says which kind comes first. Each changed module is as likely as any other."""
    dice = random.Random(f"bugs {package.name} {seed}")
    modules = [path for path in history.order if package.is_source(path) and path in history.new]
    first = seed + len(package.name)  # So that a seed does not mean the same kind in every package.
    for turn in range(ROUNDS * len(KINDS)):
        kind = KINDS[(first + turn) % len(KINDS)]
        for _ in range(TRIES_OF_A_KIND):
            for path in dice.sample(modules, len(modules)):
                if mutants := [mutant for mutant in _mutants(package, path) if mutant.kind == kind]:
                    yield dice.choice(mutants)
                    break


@cache
def _mutants(package, path):
    return mutants_of(path, release(package, package.new)[path])


def _finding(package, project, history, mutant):
    def examine(folder):
        finding = _examine(project(), history, mutant)
        (folder / "finding.json").write_text(json.dumps(finding and asdict(finding)))

    inputs = (FORMAT, package.old, package.new, package.needs, history.order, mutant)
    fields = json.loads((cached(f"bugs/{package.name}", inputs, examine) / "finding.json").read_text())
    return fields and Finding(**fields)


def _examine(p, history, mutant):
    """None unless a test catches the mutant, and its change is beyond dispute the culprit."""
    content = history.new[mutant.path]
    broken = history.ending_with(mutant.path, mutant.planted_in(content))
    culprit = history.number_of(mutant.path)
    failing = _failing_tests(p, broken.new)
    scripts = []
    for test in failing[:TESTS_TRIED]:
        script = _script(p, test, broken.new)
        if not script or _verdict(p, script, history.new) != GOOD:
            continue
        expected = {culprit: BAD, culprit - 1: GOOD, 0: GOOD}
        if all(_verdict(p, script, broken.state(number)) == verdict for number, verdict in expected.items()):
            flaky = history.new | {mutant.path: mutant.planted_in(content, flaky=True)}
            can_flake = (
                _verdict(p, script, flaky) == GOOD and _verdict(p, f"export {UNLUCKY}=1\n{script}", flaky) == BAD
            )
            return Finding(script, len(failing), is_steady=True, can_flake=can_flake)
        scripts.append(script)
    if not scripts:
        return None
    todays_tests = {path: text for path, text in history.new.items() if is_test(path)}
    if _verdict(p, scripts[0], broken.state(culprit) | todays_tests) == GOOD:
        return None  # Only a later change to the code wakes the bug, and one could as well blame that.
    return Finding(scripts[0], len(failing), is_steady=False, can_flake=False)


def _run(p, script, files):
    p.become(files)
    return p.timed("sh", "-c", f"ulimit -t {MAX_CPU_SECONDS}\n{script}")


def _verdict(p, script, files):
    return _run(p, script, files).code


def _failing_tests(p, files):
    done = _run(p, f"{p.package.command} {p.package.runner.listing}", files)
    if done.cpu_seconds >= MAX_CPU_SECONDS:
        return []
    tests = p.package.runner.failing(done.stdout + done.stderr)
    return list(dict.fromkeys(Test(test.file.removeprefix(f"{p.root}/"), test.name) for test in tests))


def _script(p, test, files):
    """None if the test does not fail by itself."""
    runner = p.package.runner
    done = _run(p, runner.command(test), files)
    error = re.search(runner.error, done.stdout + done.stderr, re.MULTILINE)
    if done.code == 0 or not error:
        return None
    # Addresses, folders and line numbers differ from run to run, or from state to state.
    lasting = re.split(rf"0x|{re.escape(str(p.base))}|:\d+|, line \d", error[1])[0]
    return SCRIPT.format(command=runner.command(test), passed=shlex.quote(runner.passed), error=shlex.quote(lasting))
