"""Tells a reasoning model's answer from its thinking."""

import re

_TAGS = "think|thinking|thought|reasoning"
_OPENING = re.compile(rf"(?i)<(?:{_TAGS})>|\[THINK\]")
_CLOSING = re.compile(rf"(?i)</(?:{_TAGS})>|\[/THINK\]")


def without_thinking(reply: str) -> str:
    """Thinking comes first. Some chat templates open it themselves, so a reply may only close it."""
    opening, closing = _OPENING.search(reply), _CLOSING.search(reply)
    opens_later = opening and reply[: opening.start()].strip() and not (closing and closing.start() < opening.start())
    if opens_later or not (opening or closing):
        return reply
    if not closing:
        return ""
    answer = reply[closing.end() :].lstrip()
    return without_thinking(answer) if _OPENING.match(answer) else answer


def last_words(reply: str) -> str:
    """What follows all thinking, wherever that stands. Nothing if it is unfinished."""
    rest = _CLOSING.split(reply)[-1]
    return "" if _OPENING.search(rest) else rest


def speaks_of_thinking(text: str) -> bool:
    return bool(_OPENING.search(text) or _CLOSING.search(text))
