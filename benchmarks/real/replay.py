"""The difference between two releases, as a history that changes one file at a time."""

import random
import re
from dataclasses import dataclass
from pathlib import PurePosixPath

from benchmarks.real.cache import release


@dataclass(frozen=True)
class Replay:
    """Change N, counted from 1, gives `order[N - 1]` its new content. No file is changed twice."""

    old: dict[str, bytes]
    new: dict[str, bytes]
    order: list[str]

    def number_of(self, path):
        return self.order.index(path) + 1

    def state(self, number):
        """All files after that many changes."""
        done = set(self.order[:number])
        files = {path: content for path, content in self.old.items() if path not in done}
        return files | {path: content for path, content in self.new.items() if path in done}

    def ending_with(self, path, content):
        return Replay(self.old, self.new | {path: content}, self.order)


def replay(package, seed):
    """A shuffle, but for a developer's habits.

    A new module is written before a module that names it, a module's tests follow it, and files are deleted last.
    """
    old = release(package, package.old)
    new = release(package, package.new)
    written = sorted(path for path in new if old.get(path) != new[path])
    random.Random(f"order {package.name} {seed}").shuffle(written)
    modules = [path for path in written if package.is_source(path)]
    new_modules = [path for path in modules if path not in old]
    tests = [path for path in written if is_test(path)]
    order = []
    begun = set()

    def write(path):
        if path in begun:
            return
        begun.add(path)
        if path in modules:
            for other in new_modules:
                if _names(new[path], other):
                    write(other)
        order.append(path)
        if path in modules:
            for test in tests:
                if _subject(test) == _subject(path):
                    write(test)

    subjects = set(map(_subject, modules))
    for path in written:
        follows_a_module = path in tests and _subject(path) in subjects
        if not follows_a_module:
            write(path)
    return Replay(old, new, order + sorted(old.keys() - new.keys()))


def is_test(path):
    return path.startswith(("test/", "tests/", "__tests__/"))


def _subject(path):
    """What src/lexer.py, lexer/index.js, tests/test_lexer.py and test/lexer.test.js are all about."""
    file = PurePosixPath(path)
    stem = file.name.partition(".")[0].removeprefix("test_").removesuffix("-test")
    return file.parent.name if stem in ("index", "__init__") else stem


def _names(content, module):
    return re.search(rf"[./]{re.escape(_subject(module))}\b".encode(), content)
