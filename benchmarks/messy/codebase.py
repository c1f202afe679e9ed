"""A project's state as plain data, and the files that it gives. Edits change the data, so the truth is always known."""

import subprocess
import sys
from dataclasses import dataclass, field
from functools import lru_cache
from pathlib import Path

from benchmarks.messy.library import Definition, Slip, load

SHARES_ITS_RESULT = "a cache that hands the same list or dict to every caller"
_CACHE = """def remembered(function):
    results = {}

    def wrapper(*args, **kwargs):
        key = repr((args, kwargs))
        if key not in results:
            results[key] = function(*args, **kwargs)
        return results[key]

    return wrapper
"""
# A slip can make a loop endless, and the list that it fills too.
_TEST_PACKAGE = """import resource
import signal
import sys

signal.alarm(10)
if sys.platform == "linux":
    resource.setrlimit(resource.RLIMIT_AS, (1 << 29, 1 << 29))
"""
# The order differs from run to run, and is the same whenever the history is played again.
_SHUFFLE = """

def load_tests(loader, tests, pattern):
    import os, random

    cases = [case for suite in tests for case in suite]
    with open(os.path.expanduser("~/shuffles-" + __name__), "a") as count:
        count.write(".")
        random.Random(count.tell()).shuffle(cases)
    return unittest.TestSuite(cases)
"""


@dataclass
class Function:
    definition: Definition
    name: str
    imported_as: str  # By the package, which lags behind in a rename.
    place: str | None = "home"  # Or "moved", to a file of its own, or None between cutting and pasting.
    imported_from: str = "home"
    faults: list = field(default_factory=list)
    renamed: dict = field(default_factory=dict)
    comments: dict = field(default_factory=dict)
    remarks: int = 0  # Lines added to its docstring.

    def text(self):
        definition = self.definition
        lines = definition.source.splitlines()
        slips = [fault for fault in self.faults if isinstance(fault, Slip)]
        changes = [(slip.line, slip.start, slip.end, slip.text) for slip in slips if slip.text is not None]
        changes += [(*place, new) for old, new in self.renamed.items() for place in definition.locals[old]]
        for line, start, end, text in sorted(changes, reverse=True):
            lines[line] = lines[line][:start] + text + lines[line][end:]
        for line, comment in self.comments.items():
            lines[line] += f"  # {comment}"
        lines[0] = lines[0].replace(f"def {definition.name}(", f"def {self.name}(")
        docstring = definition.node.body[0]
        if docstring.end_lineno > docstring.lineno:
            lines[docstring.lineno - 1] += "".join(f"\n    See note {number}." for number in range(self.remarks))
        lost = {slip.line for slip in slips if slip.text is None}
        decorator = ["@remembered"] if SHARES_ITS_RESULT in self.faults else []
        return "".join(f"{line}\n" for line in [*decorator, *(text for n, text in enumerate(lines) if n not in lost)])


@dataclass
class Test:
    function: str
    body: str
    file: str
    is_written: bool = True


@dataclass
class Codebase:
    modules: list
    functions: dict
    tests: dict
    file_names: dict  # For each module, what its file is called now,
    imported_names: dict  # and what the others take it to be called.
    helpers: list = field(default_factory=list)  # (module, number) for each new function that nothing calls.
    unfinished: set = field(default_factory=set)  # Modules that end in half a statement.
    style: tuple = ()  # The formatter's settings, once it has run.
    notes: int = 0
    shuffles: bool = False

    @classmethod
    def of(cls, names):
        modules, functions, tests = [load(name) for name in names], {}, {}
        for module in modules:
            for definition in module.definitions:
                name = definition.name
                if name not in functions:
                    functions[name] = Function(definition, name, name)
                    if body := module.tests.get(name):
                        tests[f"test_{name}_examples"] = Test(name, body, module.name)
        return cls(list(names), functions, tests, {name: name for name in names}, {name: name for name in names})

    def files(self):
        files = {"lib/__init__.py": self._package(), "lib/caching.py": _CACHE, "tests/__init__.py": _TEST_PACKAGE}
        files |= {f"lib/{self.file_names[name]}.py": self._module(name) for name in self.modules}
        files |= {f"lib/only_{name}.py": self._moved(f) for name, f in self.functions.items() if f.place == "moved"}
        test_files = {test.file for test in self.tests.values() if test.is_written}
        files |= {f"tests/test_{name}.py": self._tests(name) for name in sorted(test_files)}
        if self.style:
            files = {path: _formatted(text, self.style) for path, text in files.items()}
        for name in self.unfinished:
            files[f"lib/{self.file_names[name]}.py"] += "\n\ndef summarise(items,\n"
        readme = "# lib\n" + "".join(f"\nNote {number}.\n" for number in range(self.notes))
        return files | {"README.md": readme, ".gitignore": "__pycache__/\n.pytest_cache/\n"}

    def _own(self, module):
        return [function for function in self.functions.values() if function.definition.module == module]

    def _package(self):
        lines = []
        for name, function in self.functions.items():
            home = self.imported_names[function.definition.module]
            source = home if function.imported_from == "home" else f"only_{name}"
            alias = "" if function.imported_as == name else f" as {name}"
            lines.append(f"from .{source} import {function.imported_as}{alias}\n")
        return "".join(lines)

    def _module(self, name):
        own = {function.definition: function for function in self._own(name)}
        texts = []
        for part in load(name).parts:
            if part not in own:
                texts.append(getattr(part, "source", part))
            elif own[part].place == "home":
                texts.append(own[part].text())
        texts[0] += _import_for(function for function in own.values() if function.place == "home")
        helpers = [number for module, number in self.helpers if module == name]
        return "".join(
            texts + [f"\n\ndef scaled_{number}(value):\n    return value * {number}\n" for number in helpers]
        )

    def _moved(self, function):
        module = load(function.definition.module)
        needed = sorted(function.definition.names_used & module.globals)
        imports = "".join(f"from .{self.imported_names[module.name]} import {name}\n" for name in needed)
        return f"{imports}{_import_for([function])}\n\n{function.text()}"

    def _tests(self, file):
        tests = {name: test for name, test in self.tests.items() if test.file == file and test.is_written}
        imports = "".join(f"from lib import {name}\n" for name in sorted({test.function for test in tests.values()}))
        methods = "\n".join(f"    def {name}(self):\n{test.body}\n" for name, test in tests.items())
        text = f"import unittest\n\n{imports}\n\nclass Tests(unittest.TestCase):\n{methods}"
        return text + _SHUFFLE if self.shuffles else text


def _import_for(functions):
    is_needed = any(SHARES_ITS_RESULT in function.faults for function in functions)
    return "from .caching import remembered\n" if is_needed else ""


@lru_cache(maxsize=256)
def _formatted(text, style):
    width, quotes = style
    ruff = [Path(sys.executable).with_name("ruff"), "format", "--isolated", "--line-length", str(width)]
    command = [*ruff, "--config", f"format.quote-style='{quotes}'", "-"]
    return subprocess.run(command, input=text, capture_output=True, text=True, check=True).stdout
