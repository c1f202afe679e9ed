"""Writes out what `npm test`, `pnpm run unit` or `yarn test` runs, so that the runner in it can be narrowed."""

import re
import shlex
from fnmatch import fnmatchcase
from posixpath import basename, dirname
from typing import NamedTuple

from culprit_mcp.checks.command.narrowing.steps import name_of
from culprit_mcp.checks.runners.files import Files
from culprit_mcp.checks.runners.narrowing import literal
from shadow.shell.syntax import Word

_FOLDER_OPTIONS = {"npm": ("--prefix",), "pnpm": ("-C", "--dir"), "yarn": ("--cwd",)}
_ONE_MEMBER = {"npm": ("-w", "--workspace"), "pnpm": ("-F", "--filter"), "yarn": ("workspace",)}
_ALL_MEMBERS = ("-r", "--recursive", "-ws", "--ws", "--workspaces")
_QUIET = ("-s", "--silent", "--quiet", "--if-present", "--no-color", "--no-bail", "--stream")
_USUAL_HOMES = (".", "packages", "apps")  # Of a workspace's members. Looking there first spares a search of all files.
_MEMBER_IN_AN_ID = re.compile(r"(?P<member>[\w@./-]+)(?: [\w:-]+)?: ")
_RUN = ("run", "run-script")
_TEST = ("test", "t")
_SEQUENCERS = ("run-s", "npm-run-all")
# With these, a script would not do the same without its package manager.
_MANAGERS_VARIABLE = re.compile(r"\$\{?(?:npm_|INIT_CWD)")
_MANAGERS_SETTING = re.compile(r"(?m)^(?:node-options|script-shell|ignore-scripts|enable-pre-post-scripts) *=")
_BINARIES = "node_modules/.bin"


class Script(NamedTuple):
    """A package's script with its arguments, and with those that run before and after it."""

    text: str
    files: Files  # Seen from the package's folder.
    id_prefix: str = ""  # What names the package in its tests' ids, when its workspace runs it.

    def in_a_subshell(self, command: str, caller: Files) -> str:
        """`command`, in the folder and with the programs that the package manager gives a script."""
        packages = [above for above in self.files.upwards() if above.has("package.json")]
        folders = [f"$PWD/{self.files.path_to(package, _BINARIES)}" for package in packages]
        entering = f'PATH="{":".join(folders)}:$PATH"; {command}'
        if self.files.folder == caller.folder:
            return f"({entering})"
        return f"(cd {shlex.quote(caller.path_to(self.files, '.'))} || exit; {entering})"


class _Invocation:
    """Reads a package manager's words from left to right."""

    def __init__(self, manager: str, words: list[Word], files: Files) -> None:
        self.manager = manager
        self.rest = words
        self.files = files
        self.member: str | None = None  # The workspace's package that it runs the script of. Empty for all.

    def take(self, *choices: str) -> bool:
        """Move past the options that are understood, and then past one of these words, if it comes next."""
        while self.rest:
            option, has_value, value = self.rest[0].value.partition("=")
            takes_a_value = option in (*_FOLDER_OPTIONS[self.manager], *_ONE_MEMBER[self.manager])
            if not takes_a_value and option not in (*_QUIET, *_ALL_MEMBERS):
                break
            self.rest = self.rest[1:]
            if takes_a_value and not has_value and self.rest:
                value, self.rest = self.rest[0].value, self.rest[1:]
            if option in _FOLDER_OPTIONS[self.manager]:
                self.files = self.files.within(value)
            elif option not in _QUIET:
                self.member = value
        if self.rest and self.rest[0].value in choices:
            self.rest = self.rest[1:]
            return True
        return False


def script_started_by(words: list[Word], files: Files, tests: list[str]) -> Script | None:
    """`words` begin with a program's name. None if it starts no script, or has an option that is not understood."""
    manager = name_of(words[0])
    if manager in _SEQUENCERS:
        return _sequence([word.value for word in words[1:]], files)
    if manager not in _FOLDER_OPTIONS:
        return None
    call = _Invocation(manager, words[1:], files)
    if call.take(*_TEST):
        name = "test"
    elif call.take(*_RUN) or manager != "npm":
        call.take()
        if not call.rest:
            return None
        name = call.rest.pop(0).value
    else:
        return None
    # npm takes the options before `--` for its own.
    if manager == "npm" and not call.take("--") and any(word.value.startswith("-") for word in call.rest):
        return None
    arguments = [word.text for word in call.rest if word.value != "--"]
    if call.member is None:
        return _script(manager, name, arguments, call.files)
    prefix = _shared_prefix(tests)
    package = _member_named(prefix["member"] if prefix else call.member, call.files)
    script = _script(manager, name, arguments, package) if package else None
    return script._replace(id_prefix=prefix[0]) if script and prefix else script


def _shared_prefix(tests: list[str]) -> re.Match[str] | None:
    """That of the workspace's package in which all the tests lie, if they do."""
    prefix = _MEMBER_IN_AN_ID.match(tests[0]) if tests else None
    return prefix if prefix and all(test.startswith(prefix[0]) for test in tests) else None


def _member_named(name: str, files: Files) -> Files | None:
    """By its folder or by its name."""
    if not name:
        return None
    if files.has(f"{name}/package.json"):
        return files.within(name)
    for home in _USUAL_HOMES:
        if files.read_json(f"{home}/{basename(name)}/package.json").get("name") == name:
            return files.within(f"{home}/{basename(name)}")
    for path in files.find(f'"name": *"{literal(name)}"', ["/package.json"]):
        if files.read_json(path).get("name") == name:
            return files.within(dirname(path))
    return None


def _script(manager: str, name: str, arguments: list[str], files: Files) -> Script | None:
    scripts, package = _scripts_around(files)
    if name not in scripts or any(_MANAGERS_SETTING.search(above.read(".npmrc")) for above in package.upwards()):
        return None
    parts = [" ".join([scripts[name], *arguments])]
    is_modern_yarn = manager == "yarn" and any(above.has(".yarnrc.yml") for above in package.upwards())
    if not is_modern_yarn:  # That one runs nothing before or after.
        parts = list(filter(None, [scripts.get(f"pre{name}"), *parts, scripts.get(f"post{name}")]))
    if len(parts) > 1:
        parts = [f"({part})" if re.search(r"[;\n]|\|\||\b(?:cd|export|exit)\b", part) else part for part in parts]
    text = " && ".join(parts)
    return None if _MANAGERS_VARIABLE.search(text) else Script(text, package)


def _sequence(patterns: list[str], files: Files) -> Script | None:
    """`run-s lint test:*` runs those scripts one after the other."""
    scripts, package = _scripts_around(files)
    names = []
    for pattern in patterns:
        matching = [name for name in scripts if fnmatchcase(name, pattern) and name.count(":") == pattern.count(":")]
        if not matching or "**" in pattern:
            return None
        names += matching
    return Script(" && ".join(f"npm run {shlex.quote(name)}" for name in names), package) if names else None


def _scripts_around(files: Files) -> tuple[dict[str, str], Files]:
    """Those of the nearest package, and its folder."""
    package = next((above for above in files.upwards() if above.has("package.json")), files)
    scripts = package.read_json("package.json").get("scripts")
    if not isinstance(scripts, dict):
        return {}, package
    return {name: text for name, text in scripts.items() if isinstance(text, str)}, package
