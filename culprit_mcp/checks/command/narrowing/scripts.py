"""Writes out what `npm test`, `pnpm run unit` or `yarn test` runs, so that the runner in it can be narrowed."""

import re
import shlex
from fnmatch import fnmatchcase
from typing import NamedTuple

from culprit_mcp.checks.command.narrowing.steps import name_of
from culprit_mcp.checks.runners.files import Files
from shadow.shell.syntax import Word

_FOLDER_OPTIONS = {"npm": ("--prefix",), "pnpm": ("-C", "--dir"), "yarn": ("--cwd",)}
_QUIET = ("-s", "--silent", "--quiet", "--if-present", "--no-color")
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

    def in_a_subshell(self, command: str, caller: Files) -> str:
        """`command`, in the folder and with the programs that the package manager gives a script."""
        packages = [above for above in self.files.upwards() if above.has("package.json")]
        folders = [f"$PWD/{self.files.path_to(package, _BINARIES)}" for package in packages]
        entering = f'PATH="{":".join(folders)}:$PATH"; {command}'
        if self.files.folder == caller.folder:
            return f"({entering})"
        return f"(cd {shlex.quote(caller.path_to(self.files, '.'))} || exit; {entering})"


def script_started_by(words: list[Word], files: Files) -> Script | None:
    """`words` begin with a program's name. None if it starts no script, or has an option that is not understood."""
    manager = name_of(words[0])
    if manager not in (*_FOLDER_OPTIONS, *_SEQUENCERS):
        return None
    rest = words[1:]
    if manager in _SEQUENCERS:
        return _sequence([word.value for word in rest], files)
    rest, files = _after_options(manager, rest, files)
    says_run = bool(rest) and rest[0].value in _RUN
    if says_run:
        rest, files = _after_options(manager, rest[1:], files)
    if not rest:
        return None
    name = "test" if rest[0].value in _TEST and not says_run else rest[0].value
    if manager == "npm" and not says_run and name != "test":
        return None
    arguments = rest[1:]
    if manager == "npm":  # It takes the options before `--` for its own.
        arguments, files = _after_options(manager, arguments, files)
        before_dashes = [word.value for word in arguments]
        if "--" in before_dashes:
            before_dashes = before_dashes[: before_dashes.index("--")]
        if any(word.startswith("-") for word in before_dashes):
            return None
    return _script(manager, name, [word.text for word in arguments if word.value != "--"], files)


def _after_options(manager: str, words: list[Word], files: Files) -> tuple[list[Word], Files]:
    """The words after the package manager's own options, and the folder that those chose."""
    while words:
        option, has_value, value = words[0].value.partition("=")
        if option in _QUIET:
            words = words[1:]
        elif option in _FOLDER_OPTIONS[manager] and has_value:
            words, files = words[1:], files.within(value)
        elif option in _FOLDER_OPTIONS[manager] and len(words) > 1:
            words, files = words[2:], files.within(words[1].value)
        else:
            break
    return words, files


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
