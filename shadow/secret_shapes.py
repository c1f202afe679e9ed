"""Tells a secret by its name, by its look, or by its place in a command."""

import os
import re
from collections.abc import Iterator

# Patterns are compiled on first use, which most hook calls never reach.
PRIVATE_KEY = r"-----BEGIN [A-Z ]{0,40}PRIVATE KEY-----[\s\S]*?(?:-----END [A-Z ]{0,40}PRIVATE KEY-----|\Z)"
ISSUED_TOKEN = (
    r"\b(?:sk|rk)[-_][\w-]{16,}|\b(?:gh[pousr]|github_pat|hf|npm)_\w{20,}|\b(?:glpat|pypi|xox[abprs])-[\w-]{10,}"
    r"|\b(?:AKIA|ASIA)[A-Z0-9]{16}\b|\bAIza[\w-]{30,}|(?<![\w-])eyJ[\w-]{8,}\.[\w-]{8,}\.[\w-]{8,}"
)
# The second group of each is the secret.
URL_PASSWORD = r"(://[^\s/:@]{0,80}:)([^\s/@]{1,200})(?=@)"
URL_TOKEN = r"(://)([\w.~%-]{20,200})(?=:?@)"
AUTHORIZATION = r"(?i)(\b(?:bearer|authorization: *(?:basic|token)) +)([\w.~+/=-]{12,})"
_IN_A_COMMAND = (
    r"""((?<!\S)(?:-u|--user)[ =]["']?[\w.@-]{1,80}:)([^\s"'$`;&|<>()]+)""",
    r"""(\b(?:mysql\w*|mariadb) [^\n;&|]{0,200}?(?<= )-p["']?|\bsshpass -p ?["']?)([^\s"'$`;&|<>()]+)""",
    r"""(?i)((?<![\w-])(?:[a-z-]{0,30}(?:api-?key|token|secret)|cookie): +)([\w.~+/=-]{8,})(?=["'])""",
)
_LABEL = r"(?<![\w.-])(?:([\w.-]{1,80})=|(--[\w-]{1,80}) +(?!-))"
_VALUE = r"""'([^'\n]+)'|"([^"$`\n]+)"|((?:\\.|[^\s"'$`;&|<>()\\])+)"""

_SECRET_NAME = r"SECRET|PASSW(?:OR)?D|PASSPHRASE|PASSCODE|CREDENTIAL|TOKEN(?!S|I[SZ])|(?:API|ACCESS|PRIVATE|AUTH)_?KEY"
_SECRET_ENDING = r"(?:^|_)(?:KEYS?|PASS|PW|PAT|PIN|DSN|AUTH|COOKIE|CREDS|SALT|JWT|SIG|WEBHOOK|WEBHOOK_URL)$|_PWD$"
# These say something about a secret, or are another kind of key.
_NOT_ITSELF = (
    r"_(?:FILE|PATH|DIR|SOCK|ID|NAME|TYPE|TTL|HOST|PORT|USER|USERNAME|HEADER|HELPER|STORE|BACKEND|PROVIDER|ENDPOINT"
    r"|ALGORITHM|LENGTH|LIMIT|TIMEOUT|EXPIRY|SECONDS|MINUTES|REGION|STDIN|(?<!WEBHOOK_)UR[LI])$"
    r"|(?:PUBLIC|PUBLISHABLE|CACHE|SORT|PRIMARY|PARTITION|ROUTING|PROJECT)_KEY$|^(?:NO|WITH|WITHOUT|USE|SKIP)_"
)
# Stand-ins that protect nothing. Hiding them would take ordinary words out of every output.
_COMMON = (
    r"(?:my|your|test|dev|local|fake|dummy|super)?[_-]?(?:pass(?:word|wd)?|secret|token|(?:api|secret)?[_-]?key)"
    r"|test(?:ing|s)?|dummy|example|sample|change[_-]?(?:me|it)|placeholder|unused|default|local(?:host)?"
    r"|development|production|staging|enabled|disabled|required|optional|undefined|passed|failed|error|assert"
    r"|postgres(?:ql)?|mysql|mariadb|mongo(?:db)?|redis|rabbitmq|elastic|minio(?:admin)?|neo4j|docker|django|ollama"
    r"|admin|root|guest|bearer|123456(?:78)?|(.)\1*"
)
_PATH = r"(?:~|\.\.?)?(?:/[a-z_.-][a-z0-9_.-]{0,30})+/?|(?:[\w.-]+/)+[\w.-]+\.[a-z]{1,5}(?:::.*)?"


_MAX_PATH = 1000  # Characters. It bounds the time that the pattern takes.
# Hiding shorter values would mask ordinary text. Mixed characters are rarer there than a word or a number.
_SHORTEST_WORD = 6
_SHORTEST_MIXTURE = 4


def is_secret_name(name: str) -> bool:
    """Whether a variable or an option of this name holds a secret."""
    name = name.upper().replace("-", "_").replace(".", "_").strip("_")
    return bool(re.search(f"{_SECRET_NAME}|{_SECRET_ENDING}", name)) and not re.search(_NOT_ITSELF, name)


def is_harmless(value: str) -> bool:
    """Whether it is too short or too common to be worth hiding, or only says where a secret lies."""
    shortest = _SHORTEST_WORD if value.isalpha() or value.isdigit() else _SHORTEST_MIXTURE
    return len(value) < shortest or is_common(value) or is_path(value) or not any(map(str.isalnum, value))


def is_common(value: str) -> bool:
    return bool(re.fullmatch(_COMMON, value, re.IGNORECASE))


def is_path(value: str) -> bool:
    """Whether it exists or is shaped like a path. A slash is not enough, since a key in base64 may have one."""
    if "/" not in value:
        return False
    return os.path.exists(os.path.expanduser(value)) or bool(re.fullmatch(_PATH, value[:_MAX_PATH]))


def looks_random(value: str) -> bool:
    """Whether it has a long run of digits and letters of both cases. Generated keys do; commit ids and UUIDs do not."""
    if not re.fullmatch(r"[\w+/=.-]+", value) or is_path(value) or value.startswith(("/", ".")):
        return False
    runs = re.findall(r"[A-Za-z0-9]{20,}", value)
    return any(all(re.search(kind, run) for kind in ("[a-z]", "[A-Z]", r"\d\D+\d")) for run in runs)


def secrets_of_variable(name: str, value: str) -> list[str]:
    """The value itself, or those within it, as in a database's URL."""
    value = value.strip()
    if not is_secret_name(name) and not looks_random(value):
        return secrets_in_command(value)
    if is_harmless(value):
        return []
    return [value, *secrets_in_command(value)]


def secrets_in_command(command: str) -> list[str]:
    """The secrets as they are typed, without quotes. What the shell would expand or run is never taken for one."""
    found = [*re.findall(ISSUED_TOKEN, command), *_labelled(command)]
    for pattern in (URL_PASSWORD, URL_TOKEN, AUTHORIZATION, *_IN_A_COMMAND):
        found += [value for _, value in re.findall(pattern, command) if not re.search(r"^\$|\$[({]|[`;|]", value)]
    for key in re.findall(PRIVATE_KEY, command):
        found += re.findall(r"[A-Za-z0-9+/=]{40,}", key)
    return [value for value in dict.fromkeys(found) if not is_harmless(value) and "[redacted" not in value]


def _labelled(command: str) -> Iterator[str]:
    """The values of `PASSWORD=…`, `--token …` and `?api_key=…`."""
    taken_to = 0
    for label in re.finditer(_LABEL, command):
        name = label[1] or label[2]
        if label.start() < taken_to or not is_secret_name(name):
            continue
        value = re.compile(_VALUE).match(command, label.end())
        if not value:
            continue
        taken_to = value.end()
        single_quoted, double_quoted, bare = value.groups()
        if name == "key":  # As in `sorted(rows, key=lambda …)`.
            continue
        if bare and command.endswith(("(", ", "), 0, label.start()):  # As in `connect(password=password)`.
            continue
        yield single_quoted or double_quoted or bare
