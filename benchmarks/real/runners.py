"""What a careful user knows of each test runner. The peers' script is made from this, and from none of the product."""

import json
import re
import shlex
from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple


class Test(NamedTuple):
    """One test, or without a name a whole file that could not be loaded."""

    file: str
    name: str = ""


@dataclass(frozen=True)
class Runner:
    """How to learn which tests fail, and to run one of them."""

    listing: str  # Added to the whole suite's command, for output that `failing` reads.
    failing: Callable[[str], list[Test]]
    only: Callable[[Test], list[str]]
    passed: str  # For `grep -E`. A filter that matches no test may exit 0 too.
    error: str  # Its group is the text that tells one way of failing from another.

    def command(self, test):
        return shlex.join(self.only(test))


def _literal_in_javascript(text):
    return re.sub(r"[\\^$.*+?()[\]{}|/]", r"\\\g<0>", text)


def _pytest_failing(output):
    found = re.findall(r"^(?:FAILED|ERROR) (\S+?\.py)(?:::(.+?))?(?: - .*)?$", output, re.MULTILINE)
    return [Test(*each) for each in found]


def _pytest_only(test):
    return [".venv/bin/pytest", "-q", "::".join(filter(None, test))]


def _unittest_failing(output):
    return [Test("", name) for name in re.findall(r"^(?:FAIL|ERROR): \S+ \(([\w.]+)\)", output, re.MULTILINE)]


def _unittest_only(test):
    return [".venv/bin/python", "-m", "unittest", test.name.removeprefix("unittest.loader._FailedTest.")]


def _mocha_failing(output):
    start = output.find('{\n  "stats"')
    if start < 0:
        return []
    report = json.JSONDecoder().raw_decode(output, start)[0]
    return [Test(failure["file"], failure["fullTitle"]) for failure in report["failures"]]


def _mocha_only(test):
    return ["node_modules/.bin/mocha", test.file, "--grep", f"^{_literal_in_javascript(test.name)}$"]


def _jest_failing(output):
    tests = []
    for section in re.split(r"^FAIL ", output, flags=re.MULTILINE)[1:]:
        for title in re.findall(r"^  ● (.+)$", section, re.MULTILINE):
            name = "" if title == "Test suite failed to run" else title.replace(" › ", " ")
            tests.append(Test(section.split()[0], name))
    return tests


def _jest_only(test):
    command = ["node_modules/.bin/jest", "--coverage=false", test.file]
    if test.name:
        command += ["-t", f"^{_literal_in_javascript(test.name)}$"]
    return command


def _node_failing(output):
    found = re.findall(r"^not ok \d+ - (.+)\n(?:  .*\n)*?  location: '(.+?):\d+:\d+'", output, re.MULTILINE)
    # A file that could not be loaded is reported under its own path.
    return [Test(file, "" if name == file else re.sub(r"\\(.)", r"\1", name)) for name, file in found]


def _node_only(test):
    command = ["node", "--test", "--test-reporter=spec"]
    if test.name:
        command.append(f"--test-name-pattern=^{_literal_in_javascript(test.name)}$")
    return [*command, test.file]


NAMED_ERROR = r"^ *([\w.]*(?:Error|Exception)\b.*)"
PYTEST_ERROR = r"^E +(assert .*|[\w.]+(?::.*)?)$"

PYTEST = Runner("--tb=no", _pytest_failing, _pytest_only, "[0-9] passed", PYTEST_ERROR)
UNITTEST = Runner("", _unittest_failing, _unittest_only, "^OK", NAMED_ERROR)
MOCHA = Runner("-- --reporter json", _mocha_failing, _mocha_only, " [1-9][0-9]* passing", NAMED_ERROR)
JEST = Runner("--coverage=false", _jest_failing, _jest_only, "^Tests:.* passed", r"^  ● .+\n\n +(.+)")
NODE = Runner("--test-reporter=tap", _node_failing, _node_only, " pass [1-9]", NAMED_ERROR)
