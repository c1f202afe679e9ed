"""Tells tests from the code that they test."""

import re
import shlex
from collections.abc import Iterable
from posixpath import expanduser, join, normpath

from culprit_mcp.trees.hunks import Hunk

_TEST_PATH = re.compile(
    r"(?:^|/)(?:tests?|specs?|__tests__|__snapshots__|testdata|e2e)/"
    r"|(?:^|/)(?:tests?|conftest|test[_-][^/]*|[^/]*[_.-](?:test|spec)s?|[^/]*[a-z0-9]Tests?)\.\w+$"
)
_LONGEST_PATH = 1024
_SKIPS_A_TEST = re.compile(r"(?i)(?:@[\w.]*|#\[|(?:self|pytest|t)\.)(?:skip|xfail|expectedFailure|ignore|disabled)")
# In Rust, what follows `///` may be a test.
_SAYS_NOTHING = re.compile(
    r"\s*(?:$|#|//(?![/!])|/?\*|import\b|from \S+ import\b|pass\s*$|\.\.\.\s*$|[\])}]+[;,]?\s*$)"
)


def is_test_path(path: str) -> bool:
    return bool(_TEST_PATH.search(path))


def is_named_like_a_check(path: str) -> bool:
    """Tells `python check.py` from `python app.py`, where the script is the code under test."""
    return bool(re.search(r"(?i)test|spec|check|repro|verify|smoke|eval|grade|task", path.rpartition("/")[2]))


def words_of(command: str) -> list[str]:
    lexer = shlex.shlex(command, posix=True, punctuation_chars=True)
    lexer.whitespace_split = True
    try:
        return list(lexer)
    except ValueError:  # An open quote, which the shell will complain of.
        return command.split()


def named_paths(command: str, folder: str, root: str) -> list[str]:
    """Every word of `command` as a path from the root, were it a path or a Python module."""
    found, previous = [], ""
    for word in words_of(command):
        path = word.rpartition("=")[2].partition("::")[0]
        path = normpath(path.removeprefix(root + "/") if path.startswith(root + "/") else join(folder, path))
        if previous == "cd":
            folder = "." if path == root else path
        elif not path.startswith(("/", "..", "-")) and path != "." and "\0" not in path:
            parts = word.split(".")
            found += [
                path,
                *(
                    normpath(join(folder, *parts[:end])) + ".py"
                    for end in range(1, len(parts) + 1)
                    if word.replace(".", "").isidentifier()
                ),
            ]
        previous = word
    return found


def places_named(command: str, folder: str) -> list[str]:
    """Every word of `command` as an absolute path, were it one. `folder` is absolute too."""
    found, previous = [], ""
    for word in words_of(command):
        path = normpath(join(folder, expanduser(re.sub(r"^-[A-Z](?=.)", "", word.rpartition("=")[2]))))
        if previous == "cd":
            folder = path
        if "\0" not in path and len(path) < _LONGEST_PATH:
            found.append(path)
        previous = word
    return found


def is_a_skip(line: str) -> bool:
    return bool(_SKIPS_A_TEST.match(line.strip()))


def only_add_tests(hunks: Iterable[Hunk]) -> bool:
    """Whether these hunks of test files bring new checks, rather than alter what an old one expects."""
    added = removed = 0
    for hunk in hunks:
        new, old = ({line.strip() for line in hunk.lines(sign) if not _SAYS_NOTHING.match(line)} for sign in "+-")
        unskipped = {line.strip() for line in hunk.lines("-") if is_a_skip(line)} - new
        added, removed = added + len(new - old) + len(unskipped), removed + len(old - new - unskipped)
    return added > removed
