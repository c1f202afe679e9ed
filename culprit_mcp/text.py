"""Keeps users' text as text, and their secrets out of it."""

import json
import re
import sys
from typing import TYPE_CHECKING, Any, TypeVar

from shadow.known_secrets import hidden
from shadow.redact import redact

if TYPE_CHECKING:
    from pydantic import BaseModel

Model = TypeVar("Model", bound="BaseModel")
_ESCAPE_SEQUENCE = re.compile(r"\x1b(?:\[[0-?]*[ -/]*[@-~]|\][^\x07\x1b\n]*(?:\x07|\x1b\\))")
# Control characters, the ones that reorder a line, and the stand-ins for bytes that were not UTF-8.
_UNPRINTABLE = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")
_PROGRESS_DOTS = re.compile(r"(?m)^(?:\S+ )?[.sxXFE]+ +\[ *\d+%\]\n")
_KEPT_OUTPUT = 6000  # Bytes.
# Fields that the program reads back or that hold a file's exact content, and in which hiding would do damage.
_EXACT_FIELDS = {"status", "kind", "outcome", "verdict", "search", "commit", "base", "files", "read", "telling"}
_EXACT_FIELDS |= {"name", "by", "executed", "patch_file"}


def printable(text: str) -> str:
    """Without known secrets, and without anything that a terminal would act on. All cutting comes after this."""
    return _UNPRINTABLE.sub("\ufffd", hidden(_ESCAPE_SEQUENCE.sub("", text).replace("\r\n", "\n")))


def without_secrets(data: Any) -> Any:
    """JSON-like data, with the known secrets hidden in its texts."""
    if isinstance(data, dict):
        return {key: item if key in _EXACT_FIELDS else without_secrets(item) for key, item in data.items()}
    if isinstance(data, list | tuple):
        return [without_secrets(item) for item in data]
    return hidden(data) if isinstance(data, str) else data


def hidden_in(model: Model) -> Model:
    return model.model_validate(without_secrets(model.model_dump()))


def one_line(text: str, limit: int = 300) -> str:
    line = " ".join(printable(text).split())
    return line if len(line) <= limit else line[: limit - 1] + "…"


def last_line(output: str) -> str:
    return one_line(output.strip().rpartition("\n")[2], 200)


def clipped(text: str, limit: int, head_share: float = 0.5) -> str:
    """At most about `limit` bytes of printable text, with the middle cut out."""
    data = printable(text).strip("\n").encode()
    if len(data) > limit:
        head = int(limit * head_share)
        data = data[:head] + f"\n[… {len(data) - limit} bytes cut …]\n".encode() + data[head - limit :]
    return data.decode(errors="ignore")


def kept_output(output: str) -> str:
    """What the ledger keeps of a run's output. The end matters most."""
    output = _PROGRESS_DOTS.sub("", output)
    # Redacting is slow, so most of a long output is cut first. The second cut takes any secret that the first split.
    roughly_cut = clipped(output, 4 * _KEPT_OUTPUT, head_share=0.25)
    return clipped(redact(roughly_cut), _KEPT_OUTPUT, head_share=0.25)


def fenced(text: str, language: str = "text") -> str:
    """A Markdown code block that nothing in `text` can close."""
    text = printable(text).strip("\n")
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", text))])
    return f"{fence}{language}\n{text}\n{fence}"


def inline_code(text: str, limit: int = 1000) -> str:
    text = one_line(text, limit)
    fence = "`" * max([1, *(len(run) + 1 for run in re.findall("`+", text))])
    return f"{fence} {text} {fence}" if "`" in text or not text else f"`{text}`"


def verbatim(text: str) -> str:
    """Uncut inline code. Line breaks and control characters are written out, so that they cannot hide a part of it."""
    text = hidden(text)
    return inline_code(text if text.isprintable() else json.dumps(text), limit=sys.maxsize)


def counted(number: int, noun: str) -> str:
    return f"{number} {noun}" if number == 1 else f"{number} {noun}s"


def listed(items: list[str], limit: int = 12) -> str:
    shown = ", ".join(one_line(item, 120) for item in items[:limit])
    return f"{shown} and {len(items) - limit} more" if len(items) > limit else shown


def with_values(model: Model, **values: object) -> Model:
    """A changed copy. Unlike an assignment, it validates the values, so a file name that is not UTF-8 is made safe."""
    return model.model_validate(model.model_dump() | values)


def percent(share: float) -> str:
    """Never rounded up to certainty."""
    return f"{min(int(share * 1000) / 10, 99.9):g}%"
