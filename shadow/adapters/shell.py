"""Tells a command whose exit code judges the code from one that looks around, moves files or installs."""

import re
import shlex

_NOT_CHECKS = (
    r"[ef]?grep|rg|ag|ack|find|fd|ls|tree|cat|head|tail|less|more|wc|sort|uniq|cut|tr|tee|sed|awk|jq|diff|cmp|stat|file"
    r"|du|df|which|type|command|pwd|echo|printf|true|:|test|\[\[?|cd|pushd|popd|export|set|unset|source|\.|sleep|date"
    r"|mkdir|rmdir|rm|mv|cp|ln|touch|chmod|chown|patch|tar|unzip|git|gh|ps|pgrep|kill|pkill|lsof|curl|wget|ssh|scp"
    r"|rsync|sudo|apt|apt-get|brew|pip3?|culprit-mcp"
)
_MANAGERS = ("npm", "pnpm", "yarn", "bun", "uv", "poetry", "cargo", "go", "bundle", "gem", "composer")
_CHORES = ("install", "i", "ci", "add", "remove", "uninstall", "update", "sync", "pip", "get", "publish", "view", "ls")
_PREFIX = r"\w+=.*|env|time|timeout|nice|exec|[\d.]+[smh]?|-.*|[({!]"


def is_check(command: str) -> bool:
    """Whether the exit code can come from a program that may run the project's code."""
    lexer = shlex.shlex(command.replace("\\\n", " ").strip(), posix=True, punctuation_chars="();<>|&\n")
    lexer.whitespace, lexer.whitespace_split, lexer.commenters = " \t\r", True, ""
    try:
        words = list(lexer)
    except ValueError:
        return False
    # A here-document is nearly always a script that edits, and a final & reports only the launch.
    if not words or "<<" in words or words[-1] == "&":
        return False
    pipelines: list[list[list[str]]] = [[[]]]
    for word in words:
        operator = word.strip("()\n")
        if operator in ("|", "|&"):
            pipelines[-1].append([])
        elif operator in ("&&", "||", ";", "&") or (not operator and "\n" in word):
            overrules = operator not in ("&&", "||") and not re.search(r"\bset -\w*e", command)
            pipelines = [[[]]] if overrules else [*pipelines, [[]]]
        else:
            pipelines[-1][-1].append(word)
    return any(_decides(stages, "pipefail" in words) for stages in pipelines)


def _decides(stages: list[list[str]], pipefail: bool) -> bool:
    """`pytest | tail` exits as tail does, while `./report | grep -q total` is a test of ./report."""
    last = stages[-1]
    asserts = last[:1] in (["diff"], ["cmp"]) or (last[:1] == ["grep"] and any(re.match(r"-\w*q", w) for w in last))
    return any(map(_may_run_code, stages if pipefail or asserts else [last]))


def _may_run_code(words: list[str]) -> bool:
    start = next((index for index, word in enumerate(words) if not re.fullmatch(_PREFIX, word)), None)
    if start is None:
        return False
    program, arguments = re.sub(r"^.*/bin/", "", words[start]), words[start + 1 :]
    is_chore = (program in _MANAGERS and arguments and arguments[0] in _CHORES) or arguments[:2] == ["-m", "pip"]
    return not is_chore and not re.fullmatch(_NOT_CHECKS, program)
