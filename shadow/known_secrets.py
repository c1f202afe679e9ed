"""The secret values that this process has met, so that it can hide them in any text. They are never stored."""

import binascii
import json
import os
import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from functools import cache

from shadow.secret_shapes import is_common, is_harmless, secrets_in_command, secrets_of_variable

MASK = "[redacted]"
# Output often shows only a secret's start or end. Such a piece is hidden once it has this many characters:
_CUT_PIECE = 6  # beside a mark that shows a cut,
_EDGE_PIECE = 8  # at the very start or end of the text, which may have been cut without a mark,
_LONG_PIECE = 12  # or anywhere. Shorter pieces would match ordinary text by chance.
_MARKS_AFTER_A_CUT = ("...", "…", "\n[…", "***")
_MARKS_BEFORE_A_CUT = ("...", "…", "…]\n", "***")
_MOST_OF_A_VALUE = 0.75  # A piece with this share of a secret gives it away, even if it is made of plain words.
_LONG_WORD = 16  # Letters. A word this long is not in a name by chance.
_MAX_VALUE = 20_000  # Characters. It bounds the time spent on one value.
Span = tuple[int, int]


class Secrets:
    """A set of values, each with the forms in which programs print it. Threads may share one."""

    def __init__(self) -> None:
        self._forms: dict[str, set[str]] = {}
        self.by_name: dict[str, str] = {}  # The first secret of each variable that has one.

    def __bool__(self) -> bool:
        return bool(self._forms)

    def learn(self, value: str, name: str | None = None) -> None:
        if name:
            self.by_name.setdefault(name, value)
        if value not in self._forms and len(value) <= _MAX_VALUE:
            self._forms[value] = _forms_of(value)

    def learn_variables(self, variables: Mapping[str, str]) -> None:
        for name, text in variables.items():
            for value in secrets_of_variable(name, text[:_MAX_VALUE]):
                if not _is_a_local_name(value):
                    self.learn(value, name)

    def learn_command(self, command: str) -> None:
        for value in secrets_in_command(command[:_MAX_VALUE]):
            self.learn(value)

    def values_in(self, text: str) -> list[str]:
        """The forms that stand whole in `text`."""
        return [form for form in self._all_forms() if any(_whole_spans(form, text))]

    def hidden(self, text: str) -> str:
        """`text` with a mask in place of each secret, and of each telling piece of one."""
        spans: list[Span] = []
        for form in self._all_forms():
            if form[:_CUT_PIECE] in text or form[-_CUT_PIECE:] in text:
                spans.extend(_whole_spans(form, text))
                spans.extend(_piece_spans(form, text))
        parts = []
        position = 0
        for start, end in sorted(spans):
            if start >= position:  # Spans that overlap share one mask.
                parts += [text[position:start], MASK]
            position = max(position, end)
        parts.append(text[position:])
        return "".join(parts)

    def _all_forms(self) -> set[str]:
        return set[str]().union(*self._forms.values())


@cache
def known() -> Secrets:
    """The secrets in this process's environment, and all that it has learned since."""
    secrets = Secrets()
    secrets.learn_variables(os.environ)
    return secrets


def hidden(text: str) -> str:
    return known().hidden(text)


def _is_a_local_name(value: str) -> bool:
    """A local database's password is often the user's or the project's name, which every path and test id holds."""
    with suppress(OSError):  # The folder may have been deleted.
        return value in os.getcwd().split("/") or any(map(os.path.exists, (value, f"src/{value}", f"{value}.py")))
    return False


def _forms_of(value: str) -> set[str]:
    """The ways in which programs print the value: as it is, in base64, and escaped for a URL, JSON or a shell."""
    forms = {value}
    if len(value) >= _LONG_PIECE:
        forms.add(binascii.b2a_base64(value.encode(errors="replace"), newline=False).decode().rstrip("="))
    if not re.fullmatch(r"[\w.~-]*", value, re.ASCII):
        from urllib.parse import quote, quote_plus, unquote  # Slow to import.

        for plain in {value, unquote(value), re.sub(r"\\(\W)", r"\1", value)}:
            data = plain.encode(errors="replace")
            in_json = json.dumps(plain)[1:-1]
            forms |= {plain, quote(data), quote(data, safe=""), quote_plus(data)}
            forms |= {in_json, in_json.replace("/", "\\/"), json.dumps(plain, ensure_ascii=False)[1:-1]}
            forms |= {repr(plain)[1:-1], plain.replace("'", "'\"'\"'"), plain.replace("'", "'\\''")}
        # Each line of a key counts by itself, since a diff or a log puts something before every line.
        forms |= set(re.findall(r"(?m)^[\w+/=]{16,}(?=\r?$)", value.replace("\\n", "\n")))
    return {form for form in forms if not is_harmless(form)}


def _whole_spans(form: str, text: str) -> Iterator[Span]:
    for start in _starts(form, text):
        end = start + len(form)
        if not _is_part_of_a_name(form, text[max(start - 1, 0) : start], text[end : end + 2]):
            yield start, end


def _is_part_of_a_name(form: str, before: str, after: str) -> bool:
    """A password that is a plain word or number may also be part of a test's id, a file's name or a commit's."""
    if form.isdigit():
        return before.isalnum() or after[:1].isalnum()
    if form.isalpha() and (form.islower() or form.istitle()) and len(form) < _LONG_WORD:
        return before.isalnum() or before == "_" or bool(re.match(r"[\w/(]|::|\.\w", after))
    return False


def _piece_spans(form: str, text: str) -> Iterator[Span]:
    """Where `text` holds only the start or only the end of `form`, and enough of it to matter."""
    for start in _starts(form[:_CUT_PIECE], text):
        end = start + _shared_length(form, text[start : start + len(form)])
        is_cut = text.startswith(_MARKS_AFTER_A_CUT, end)
        if _gives_it_away(text[start:end], form, is_cut=is_cut, at_an_edge=end == len(text)):
            yield start, end
    tail = form[-_CUT_PIECE:]
    for tail_start in _starts(tail, text):
        end = tail_start + len(tail)
        candidate = text[max(end - len(form), 0) : end]
        start = end - _shared_length(form[::-1], candidate[::-1])
        is_cut = text.endswith(_MARKS_BEFORE_A_CUT, 0, start)
        if _gives_it_away(text[start:end], form, is_cut=is_cut, at_an_edge=start == 0):
            yield start, end


def _shared_length(form: str, text: str) -> int:
    """How many characters the two begin with in common. `text` is no longer than `form`."""
    for index, character in enumerate(text):
        if character != form[index]:
            return index
    return len(text)


def _gives_it_away(piece: str, form: str, *, is_cut: bool, at_an_edge: bool) -> bool:
    if piece == form:
        return False
    if is_cut:
        return not is_common(piece)
    if len(piece) < (_EDGE_PIECE if at_an_edge else _LONG_PIECE):
        return False
    # Words that a value begins or ends with, as in `my-project-password`, are in ordinary text too.
    if re.fullmatch(r"[a-z_.:/@ -]*", piece) and len(piece) < _MOST_OF_A_VALUE * len(form):
        return False
    return not is_common(piece)


def _starts(part: str, text: str) -> Iterator[int]:
    start = text.find(part)
    while start >= 0:
        yield start
        start = text.find(part, start + len(part))
