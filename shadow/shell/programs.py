"""What a program in a command is there for: to run the project's code, to assert, to show, or to do a chore."""

import re
from typing import Literal

from shadow.shell.syntax import Pipeline, Stage

# "shows" only prints or trims, "asserts" compares, and "runs" is anything that may run the project's code.
Role = Literal["shows", "chore", "asserts", "runs"]
_STRENGTH: list[Role] = ["shows", "chore", "asserts", "runs"]

GREPS = ("grep", "egrep", "fgrep", "rg", "ag", "ack")
_SHOWS = (
    r"cat|bat|head|tail|less|more|wc|sort|uniq|cut|tr|tee|sed|g?awk|jq|column|nl|tac|fold|ts|strings|ansifilter"
    r"|xcpretty|echo|printf|print|true|:|ls|pwd|date"
)
_ASSERTS = r"test|\[|\[\[.*|\(\(.*|diff|cmp|false|(?:sha\d*|md5)sum"
_CHORES = (
    r"find|fd|tree|stat|file|du|df|which|type|command|cd|pushd|popd|export|set|unset|source|\.|sleep|yes|seq|trap"
    r"|mkdir|rmdir|rm|mv|cp|ln|touch|chmod|chown|patch|tar|unzip|git|gh|ps|pgrep|kill|pkill|lsof|curl|wget|ssh|scp"
    r"|rsync|sudo|apt|apt-get|brew|pip3?|deactivate|culprit-mcp"
)
_MANAGERS = ("npm", "pnpm", "yarn", "bun", "uv", "poetry", "cargo", "go", "bundle", "gem", "composer")
_MANAGING = r"install|i|ci|add|remove|uninstall|update|sync|pip|get|publish|view|ls"
_PREFIX = r"(?s)\w+=.*|env|time|timeout|nice|exec|stdbuf|[\d.]+[smh]?|-.*|!"
_BUILDS = (
    r"(?:g?make|ninja)(?!.* (?:test|check|lint|clean|f(?:or)?ma?t)\S*(?: |$))(?: .*)?"
    r"|cmake (?!.*(?:--target|-t) test\b).*--build.*|meson compile.*"
    r"|(?:npm|pnpm|yarn|bun|npx|turbo|nx|lerna|just|task)(?: \S+)* (?:build|compile|generate|codegen)(?:[: ].*)?"
    r"|(?:(?:npx|pnpm(?: exec)?|yarn) )?(?:tsc(?!.*--noEmit)|tsup|webpack|rollup|esbuild|vite build|prisma generate).*"
    r"|(?:cargo|go|dotnet|swift|zig|buf) (?:build|generate).*|(?:mvnw?|gradlew?) .*(?:compile|assemble).*"
    r"|.*\b(?:setup\.py (?:build|develop)|maturin develop|protoc\b|cythonize\b).*"
    r"|.*\bpip3? install(?: \S+)* \.(?:[/\[ ].*)?|uv sync.*--reinstall.*"
    r"|(?:cc|c\+\+|gcc|g\+\+|clang|clang\+\+|javac|rustc) .*"
    r"|(?:(?:ba|z)?sh |python[\d.]* |node )?(?:\S*/)?(?:build|gen|generate|codegen)(?:[_.-]\S*)?(?: .*)?"
)
_BUILD_WORDS = 40  # Only a command's first words are matched, which bounds the time that the pattern takes.
_MOVES_FILES = ("stash", "checkout", "switch", "restore", "reset", "pull", "merge", "rebase", "cherry-pick")


def arguments_of(stage: Stage) -> list[str]:
    """The program's name and its arguments, without variables and wrappers such as `timeout 60`."""
    words = [word.value for word in stage.words]
    for index, word in enumerate(words):
        if not re.fullmatch(_PREFIX, word):
            program = re.sub(r"^.*/\.?bin/", "", word)
            return [program, *words[index + 1 :]]
    return []


def program_of(stage: Stage) -> str:
    words = arguments_of(stage)
    return words[0] if words else ""


def role_of(stage: Stage) -> Role:
    if stage.opener:
        return strongest([role_of(inner) for pipeline in stage.body for inner in pipeline.stages])
    words = arguments_of(stage)
    if not words:
        return _role_of_assignments(stage)
    program, *arguments = words
    if program in GREPS:
        return _role_of_grep(stage, arguments)
    if program == "exit":
        return "shows" if arguments == ["0"] else "asserts"
    if program == "git":
        return _role_of_git(arguments)
    if re.fullmatch(_SHOWS, program):
        return _role_of_a_text_tool(program, arguments)
    if re.fullmatch(_ASSERTS, program, re.DOTALL):
        return "asserts"
    if _manages_packages(program, arguments) or re.fullmatch(_CHORES, program):
        return "chore"
    return "runs"


def role_of_pipeline(pipeline: Pipeline) -> Role:
    if pipeline.in_background:
        return "chore"
    return strongest([role_of(stage) for stage in pipeline.stages])


def strongest(roles: list[Role]) -> Role:
    return max(roles, key=_STRENGTH.index, default="shows")


def builds(stage: Stage) -> bool:
    """Whether it compiles the project or generates code."""
    if stage.opener:
        return any(builds(inner) for pipeline in stage.body for inner in pipeline.stages)
    words = arguments_of(stage)
    if not words or re.fullmatch(_SHOWS, words[0]) or words[0] in (*GREPS, "git"):
        return False
    command = " ".join([words[0].removeprefix("./"), *words[1:_BUILD_WORDS]])
    return bool(re.fullmatch(_BUILDS, command))


def has_git_move_files(stage: Stage) -> bool:
    """Whether git puts other content in the work tree."""
    words = arguments_of(stage)
    if words[:1] != ["git"]:
        return False
    rest = words[1:]
    while rest and rest[0].startswith("-"):
        option = rest.pop(0)
        if option in ("-C", "-c"):  # These take a value.
            rest = rest[1:]
    if not rest or rest[0] not in _MOVES_FILES:
        return False
    return rest[1:2] not in (["list"], ["show"])  # As in `git stash list`.


def _role_of_grep(stage: Stage, arguments: list[str]) -> Role:
    """A grep whose output nobody sees is there for its exit code."""
    if _has_option(arguments, "q", "--quiet", "--silent"):
        return "asserts"
    for redirect in stage.redirects:
        if redirect.target == "/dev/null" and not redirect.operator.startswith("2"):
            return "asserts"
    return "shows"


def _role_of_git(arguments: list[str]) -> Role:
    if "diff" in arguments and ("--exit-code" in arguments or "--quiet" in arguments):
        return "asserts"
    if arguments and arguments[0] in ("status", "diff", "log"):
        return "shows"
    return "chore"


def _manages_packages(program: str, arguments: list[str]) -> bool:
    if arguments[:2] == ["-m", "pip"]:
        return True
    return program in _MANAGERS and bool(arguments) and bool(re.fullmatch(_MANAGING, arguments[0]))


def _role_of_assignments(stage: Stage) -> Role:
    texts = [word.text for word in stage.words]
    if all(re.fullmatch(r'\w+="?\$(?:\?|\{?(?i:pipestatus)\S*)"?', text) for text in texts):
        return "shows"  # It keeps an exit code, to print it.
    return "chore"


def _role_of_a_text_tool(program: str, arguments: list[str]) -> Role:
    if program == "sed" and _has_option(arguments, "i", "--in-place"):
        return "chore"
    if program == "jq" and _has_option(arguments, "e", "--exit-status"):
        return "asserts"
    if program.endswith("awk") and any(re.search(r"\bexit\b *[^ ;}]", argument) for argument in arguments):
        return "asserts"
    return "shows"


def _has_option(arguments: list[str], letter: str, *names: str) -> bool:
    return any(argument in names or re.match(rf"-[a-zA-Z]*{letter}", argument) for argument in arguments)
