"""Narrows Go: `go test ./cart -run '^TestTotal$'`. A package stands for a file, and a test for its subtests."""

import re

from culprit_mcp.checks.runners.files import Files
from culprit_mcp.checks.runners.narrowing import (
    Call,
    Narrowed,
    Narrower,
    added_to_variable,
    any_of,
    options_but,
    quoted,
    values_of,
)

_SWITCHES = r"--?(?:v|x|a|race|msan|asan|short|cover|failfast|json|benchmem|trimpath|fullpath)"
_COVERAGE = r"--?cover(?:mode|pkg)?"  # A later step may read the profile, so that stays.
_RUN = r"--?(?:test\.)?run"
_FAIL_FAST = r"--?failfast"
_ID = re.compile(r"(?P<package>[\w.~/-]+)(?: (?P<test>(?:Test|Example|Fuzz)\w*)(?:/\S*)?)?")


def narrow(call: Call) -> Narrowed | None:
    arguments = call.arguments(_SWITCHES, start=1)
    if not call.words or call.words[0].value != "test" or values_of(arguments, "--?(?:args|C)|--"):
        return None
    given = values_of(arguments, "") or ["."]
    names_by_folder: dict[str, list[str]] = {}
    for test in filter(None, map(_ID.fullmatch, call.tests)):
        folder = _folder_of(test["package"], call.files)
        if folder and any(_includes(pattern, folder, test["package"]) for pattern in given):
            names_by_folder.setdefault(folder, []).append(test["test"] or "")
    if not names_by_folder:
        return None
    folders = call.present(names_by_folder)
    names = [name for folder in folders for name in names_by_folder[folder]]
    dropped = _COVERAGE
    selection = []
    selects_subtests = any("/" in pattern for pattern in values_of(arguments, _RUN))
    if call.by_name and all(names) and not selects_subtests:
        dropped += f"|{_RUN}|{_FAIL_FAST}"
        selection = ["-run", f"^{any_of(names)}$"]
    words = ["test", *quoted(folders), *options_but(arguments, dropped), *quoted(selection)]
    return Narrowed(words, stops_early=bool(values_of(arguments, _FAIL_FAST)))


def by_variables(call: Call) -> list[str] | None:
    """Every package is still built. Go's other commands ignore a flag in `GOFLAGS` that they do not know."""
    tests = [_ID.fullmatch(test) for test in call.tests]
    names = [test["test"] for test in tests if test and test["test"]]
    if not call.by_name or len(names) < len(tests):
        return None
    return [added_to_variable("GOFLAGS", [f"-run=^{any_of(names)}$"])]


def _folder_of(package: str, files: Files) -> str | None:
    """As Go wants it written, if the package is in the module around this folder."""
    for above in files.upwards():
        if module := re.search(r'(?m)^module\s+"?([^\s"]+)', above.read("go.mod")):
            if not f"{package}/".startswith(f"{module[1]}/"):
                return None
            folder = files.path_to(above, f".{package.removeprefix(module[1])}")
            return folder if folder == "." or folder.startswith("..") else f"./{folder}"
    return None


def _includes(pattern: str, folder: str, package: str) -> bool:
    if re.search(r"[$`]", pattern) or pattern == "all":  # As in `$(go list ./...)`.
        return True
    start, dots, _ = pattern.partition("...")
    return any(f"{name}/".startswith(start) if dots else name == start.rstrip("/") for name in (folder, package))


NARROWER = Narrower("go", narrow, by_variables)
