"""Keeps secrets out of what is stored and shown."""

import re

MASK = "[redacted]"
_SECRET_WORD = r"(?:secret|token|passw(?:or)?d|passphrase|credentials?|(?:api|access|private|auth)[_-]?key)"
# Patterns are compiled on first use, which most hook calls never reach.
_WHOLE = (
    r"-----BEGIN [A-Z ]*PRIVATE KEY-----[\s\S]*?(?:-----END [A-Z ]*PRIVATE KEY-----|\Z)"
    r"|\b(?:sk|rk)[-_][\w-]{16,}|\b(?:gh[pousr]|github_pat|hf|npm)_\w{20,}|\b(?:glpat|pypi|xox[abprs])-[\w-]{10,}"
    r"|\b(?:AKIA|ASIA)[A-Z0-9]{16}\b|\bAIza[\w-]{30,}|\beyJ[\w-]{8,}\.[\w-]{8,}\.[\w-]{8,}"
)
_AFTER_A_LABEL = (
    r"(://[^\s/:@]{0,80}:)[^\s/@]{1,200}(?=@)",
    r"(?i)(\b(?:bearer|authorization: *basic) +)[\w.~+/=-]{12,}",
    rf"(?i)({_SECRET_WORD}(?:_key)?[\"']? *[:=] *[\"'])[^\"'\s]{{4,}}(?=[\"'])",
    # Unquoted, a value must not look like code: `token = next_token()` is not a secret.
    rf"(?i)({_SECRET_WORD}(?:_key)?(?: *[:=] *| is | ))(?=[^\s(\[]{{0,80}}\d)[\w!@#$%^&*+/=~-]{{6,}}(?![\w(\[])",
    rf"((?:{_SECRET_WORD.upper()}|_KEY)=)(?!\[redacted)[^\s\"'$]{{4,}}",
)


def redact(text: str) -> str:
    text = re.sub(_WHOLE, MASK, text)
    for pattern in _AFTER_A_LABEL:
        text = re.sub(pattern, rf"\1{MASK}", text)
    return text


def excerpt(text: str, limit: int = 500) -> str:
    """The redacted start of `text`. It is cut after redaction, so that half a secret cannot survive."""
    text = redact(storable(text[: limit + 4000])).strip()
    return text if len(text) <= limit else text[: limit - 1] + "…"


def storable(text: str) -> str:
    """Without the lone surrogates that JSON and file names can carry, and UTF-8 cannot."""
    return text.encode(errors="replace").decode()


def is_secret_variable(name: str, value: str) -> bool:
    return (
        bool(re.search(rf"(?i){_SECRET_WORD}|(?:^|_)(?:key|pass|pat|dsn|auth|cookie)$", name)) or redact(value) != value
    )
