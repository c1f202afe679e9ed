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
_MOVES_FILES = ("stash", "checkout", "switch", "restore", "reset", "pull", "merge", "rebase", "cherry-pick")


def arguments_of(stage: Stage) -> list[str]:
    """The program's name and its arguments, without variables and wrappers such as `timeout 60`."""
    words = [word.value for word in stage.words]
    start = next((index for index, word in enumerate(words) if not re.fullmatch(_PREFIX, word)), len(words))
    return [re.sub(r"^.*/\.?bin/", "", program) for program in words[start : start + 1]] + words[start + 1 :]


def program_of(stage: Stage) -> str:
    return next(iter(arguments_of(stage)), "")


def role_of(stage: Stage) -> Role:
    if stage.opener:
        return strongest([role_of(inner) for pipeline in stage.body for inner in pipeline.stages])
    if not (words := arguments_of(stage)):
        return _role_of_assignments(stage)
    program, arguments = words[0], words[1:]
    if program in GREPS:
        is_silent = _has_option(arguments, "q", "--quiet", "--silent") or any(
            redirect.target == "/dev/null" and not redirect.operator.startswith("2") for redirect in stage.redirects
        )
        return "asserts" if is_silent else "shows"
    if program == "exit":
        return "shows" if arguments == ["0"] else "asserts"
    if program == "git" and {"--exit-code", "--quiet"} & set(arguments) and "diff" in arguments:
        return "asserts"
    if program == "git" and arguments[:1] in (["status"], ["diff"], ["log"]):
        return "shows"
    if re.fullmatch(_SHOWS, program):
        return _role_of_a_text_tool(program, arguments)
    if re.fullmatch(_ASSERTS, program, re.DOTALL):
        return "asserts"
    manages = program in _MANAGERS and arguments and re.fullmatch(_MANAGING, arguments[0])
    return "chore" if manages or arguments[:2] == ["-m", "pip"] or re.fullmatch(_CHORES, program) else "runs"


def role_of_pipeline(pipeline: Pipeline) -> Role:
    return "chore" if pipeline.in_background else strongest([role_of(stage) for stage in pipeline.stages])


def strongest(roles: list[Role]) -> Role:
    return max(roles, key=_STRENGTH.index, default="shows")


def builds(stage: Stage) -> bool:
    """Whether it compiles the project or generates code."""
    if stage.opener:
        return any(builds(inner) for pipeline in stage.body for inner in pipeline.stages)
    words = arguments_of(stage)
    if not words or re.fullmatch(_SHOWS, words[0]) or words[0] in (*GREPS, "git"):
        return False
    return bool(re.fullmatch(_BUILDS, " ".join([words[0].removeprefix("./"), *words[1:40]])))


def has_git_move_files(stage: Stage) -> bool:
    """Whether git puts other content in the work tree."""
    words = arguments_of(stage)
    if words[:1] != ["git"]:
        return False
    rest = words[1:]
    while rest and rest[0].startswith("-"):
        rest = rest[2:] if rest[0] in ("-C", "-c") else rest[1:]
    return bool(rest) and rest[0] in _MOVES_FILES and rest[1:2] not in (["list"], ["show"])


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
