"""The paths that a shell command may name. Every word is taken for one, and callers keep those that exist."""

import re
import shlex
from posixpath import expanduser, join, normpath

_LONGEST_PATH = 1024  # macOS's limit. Asking the disk about a longer word would raise an error.
_ATTACHED_OPTION = re.compile(r"^-[A-Z](?=.)")  # As in -Iinclude or -Cbuild.


def words_of(command: str) -> list[str]:
    lexer = shlex.shlex(command, posix=True, punctuation_chars=True)
    lexer.whitespace_split = True
    try:
        return list(lexer)
    except ValueError:  # An open quote, which the shell will complain of.
        return command.split()


def named_paths(command: str, folder: str, root: str) -> list[str]:
    """Every word of `command` as a path from the root, were it a path or a Python module. It starts in `folder`."""
    found = []
    previous = ""
    for word in words_of(command):
        written = _without_option(word).partition("::")[0]  # What follows :: is the name of a test.
        if written.startswith(f"{root}/"):
            path = normpath(written.removeprefix(f"{root}/"))
        else:
            path = normpath(join(folder, written))
        if previous == "cd":
            folder = "." if path == root else path
        elif not path.startswith(("/", "..", "-")) and path != "." and "\0" not in path:
            found.append(path)
            found += _module_files(word, folder)
        previous = word
    return found


def places_named(command: str, folder: str) -> list[str]:
    """Every word of `command` as an absolute path, were it one. `folder` is absolute too."""
    found = []
    previous = ""
    for word in words_of(command):
        written = _ATTACHED_OPTION.sub("", _without_option(word))
        path = normpath(join(folder, expanduser(written)))
        if previous == "cd":
            folder = path
        if "\0" not in path and len(path) < _LONGEST_PATH:
            found.append(path)
        previous = word
    return found


def _without_option(word: str) -> str:
    """`path` for --option=path or NAME=path."""
    return word.rpartition("=")[2]


def _module_files(word: str, folder: str) -> list[str]:
    """a.py, a/b.py and a/b/c.py for `a.b.c`, whose last parts may be a class and a method."""
    if not word.replace(".", "").isidentifier():
        return []
    parts = word.split(".")
    return [normpath(join(folder, *parts[:end])) + ".py" for end in range(1, len(parts) + 1)]
