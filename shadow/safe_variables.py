"""Which variables are known to be safe to store: by their name and their value's shape, both."""

import os
import re

from shadow.known_secrets import hidden
from shadow.redact import redact
from shadow.secret_shapes import is_secret_name

# Patterns are compiled on first use. The environment seldom changes, so most hook calls never reach them.
_TOOLCHAIN = (
    r"\w*PATH|\w*HOME|\w*_(?:ROOT|DIRS?|PREFIX|VERSION|TOOLCHAIN)|\w*FLAGS|\w*_OPT(?:ION)?S"
    r"|USER|LOGNAME|HOSTNAME|SHELL|CLAUDE_CODE_SHELL|TERM|EDITOR|VISUAL|PAGER|LANG|LANGUAGE|TZ|TMPDIR|TE?MP|DISPLAY"
    r"|CC|CXX|CPP|FC|AR|AS|LD|LIBS|LDLIBS|RANLIB|SDKROOT|DEVELOPER_DIR|MACOSX_DEPLOYMENT_TARGET|SOURCE_DATE_EPOCH"
    r"|GO(?:ROOT|BIN|OS|ARCH|ARM|AMD64|ENV|WORK|DEBUG|PROXY|PRIVATE|NOPROXY|SUMDB|NOSUMDB|INSECURE|EXPERIMENT)"
    r"|GO(?:CACHE|MODCACHE|TMPDIR|TOOLCHAIN|MAXPROCS|MEMLIMIT|GC|111MODULE)|(?:HTTPS?|ALL|NO)_PROXY"
    r"|(?:PYTHON|RUBY|PERL|RUST)\w*|VIRTUAL_ENV\w*|DJANGO_SETTINGS_MODULE|FLASK_APP|DOCKER_(?:HOST|CONTEXT)"
    r"|(?:LC|XDG|CONDA|MAMBA|PYENV|PIP|PIPENV|UV|POETRY|PDM|PYTEST|TOX|NVM|FNM|VOLTA|NODE|NPM_CONFIG|PNPM|YARN|BUN"
    r"|DENO|COREPACK|CARGO|CGO|JAVA|JDK|GRADLE|MAVEN|SDKMAN|ANDROID|DOTNET|GEM|RBENV|ASDF|MISE|NIX|HOMEBREW|CMAKE"
    r"|CCACHE|SCCACHE|PKG_CONFIG|LD|DYLD|CUDA|OMP|MKL)_\w+"
    r"|\w*_(?:ENV|MODE|LOG_LEVEL|REGION|PROFILE|HOST|PORT|BASE_URL|MODEL)|LOG_LEVEL|HOST|PORT|PG(?:HOST|PORT|DATABASE)"
)
# These belong to one terminal or one session, and no check needs them.
_INCIDENTAL = (
    r"_.*|(?:OLD)?PWD|SHLVL|PS\d|R?PROMPT\w*|LESS\w*|LS_?COLORS|HIST\w+|MAIL|NAME|BASH_FUNC_.*|COLOR\w+|WINDOWID|STY"
    r"|(?:TERM_|TMUX|ITERM|KITTY|VSCODE|DBUS|XPC_|DIRENV_|STARSHIP_|SSH_C|SSH_TTY).*|.*_(?:SESSION|THREAD)_ID"
)
_SWITCH = r"(?i)|\d{1,2}|true|false|yes|no|on|off|auto|always|never|none|test|dev|development|production|debug|local"
_HINT_OF_A_SECRET = r"(?i:pass|pwd|secret|token|key|auth|cred|licen[sc]e)"
_URL = r"[a-z][a-z0-9+]*://(?P<host>[a-z0-9.-]*)(?::\d+)?(?:/[a-z_.-]{0,20}\d{0,2})*"
_WORD = r"[\w.+*()/:~-]{0,60}"
# A run of characters that a program made up, as in a key or a UUID.
_GENERATED = r"(?=[A-Za-z]*\d)[A-Za-z\d]{12,}|[A-Za-z]{32,}|[\da-f]{8}-[\da-f]{4}-"
_LOGIN = r"^\w+:[A-Za-z]"
_MAX_VALUE = 20_000  # Characters. A longer value is not examined, and so is not safe.


def is_incidental(name: str) -> bool:
    return bool(re.fullmatch(_INCIDENTAL, name))


def is_safe(name: str, value: str) -> bool:
    if len(value) > _MAX_VALUE or is_secret_name(name) or hidden(value) != value:
        return False
    if name == "PATH" or re.fullmatch(_SWITCH, value) or _is_on_disk(value):
        return True
    if re.fullmatch(_TOOLCHAIN, name.upper()) and not re.search(_HINT_OF_A_SECRET, name):
        return _is_plain_setting(name, value)
    # A service on this machine, such as a test database.
    url = re.fullmatch(_URL, value)
    return bool(url and url["host"] in ("", "localhost", "127.0.0.1"))


def _is_plain_setting(name: str, value: str) -> bool:
    if _are_paths(value):
        return True
    separator = ":" if name.endswith("PATH") else r"[\s,|=]+"
    return redact(value) == value and all(map(_is_plain, re.split(separator, value)))


def _is_on_disk(path: str) -> bool:
    return path.startswith("/") and os.path.exists(path)


def _are_paths(value: str) -> bool:
    """A list of folders, which need not all exist."""
    return all(_is_on_disk(path) or _is_plain_path(path) for path in value.split(":") if path)


def _is_plain_path(word: str) -> bool:
    return bool(re.fullmatch(r"(?:/(?!/)|~|\.)[\w.@ /-]*", word)) and not re.search(_GENERATED, word)


def _is_plain(word: str) -> bool:
    """A name, a version, an option, a path, or a URL that carries nothing."""
    if _is_on_disk(re.sub(r"^-[A-Za-z]", "", word)) or _is_plain_path(word):
        return True
    if "://" in word:
        return bool(re.fullmatch(_URL, word))
    return bool(re.fullmatch(_WORD, word)) and not re.search(f"{_GENERATED}|{_LOGIN}|{_HINT_OF_A_SECRET}", word)
