"""Keeps secrets out of what is stored and shown: the values that are known, and text that looks like one."""

import re

from shadow.known_secrets import MASK, hidden
from shadow.secret_shapes import AUTHORIZATION, ISSUED_TOKEN, PRIVATE_KEY, URL_PASSWORD, URL_TOKEN, is_path

__all__ = ["MASK", "excerpt", "redact", "storable"]

_SECRET_WORD = r"(?:secret|token|passw(?:or)?d|passphrase|credentials?|(?:api|access|private|auth)[_-]?key)"
# A label, then the secret. Patterns are compiled on first use, which most hook calls never reach.
_AFTER_A_LABEL = (
    URL_PASSWORD,
    URL_TOKEN,
    AUTHORIZATION,
    rf"(?i)({_SECRET_WORD}(?:_key)?[\"']? *[:=] *[\"'])([^\"'\s]{{4,}})(?=[\"'])",
    # Unquoted, a value must not look like code: `token = next_token()` is not a secret.
    rf"(?i)({_SECRET_WORD}(?:_key)?(?: *[:=] *| is | ))(?=[^\s(\[]{{0,80}}\d)([\w!@#$%^&*+/=~-]{{6,}})(?![\w(\[])",
    rf"((?:{_SECRET_WORD.upper()}|_KEY)=)(?!\[redacted)([^\s\"'$]{{4,}})",
)


_REDACTED_PAST_A_CUT = 4000  # Characters. Enough to see the whole of a secret that the cut would split.


def redact(text: str) -> str:
    text = re.sub(f"{PRIVATE_KEY}|{ISSUED_TOKEN}", MASK, hidden(text))
    for pattern in _AFTER_A_LABEL:
        text = re.sub(pattern, _masked_after_label, text)
    return text


def _masked_after_label(match: re.Match[str]) -> str:
    if is_path(match[2]):  # It only says where a secret lies.
        return match[0]
    return match[1] + MASK


def excerpt(text: str, limit: int = 500) -> str:
    """The redacted start of `text`. It is cut after redaction, so that half a secret cannot survive."""
    text = redact(storable(text[: limit + _REDACTED_PAST_A_CUT])).strip()
    if len(text) <= limit:
        return text
    return text[: limit - 1] + "…"


def storable(text: str) -> str:
    """Without the lone surrogates that JSON and file names can carry, and UTF-8 cannot."""
    return text.encode(errors="replace").decode()
