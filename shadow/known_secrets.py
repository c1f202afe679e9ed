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
# A value's start or end is hidden from the first length where it was visibly cut, and from the second anywhere.
_CUT_PIECE, _LONG_PIECE = 6, 12
_MAX_VALUE = 20_000
_CUT_AFTER, _CUT_BEFORE = ("...", "…", "\n[…", "***"), ("...", "…", "…]\n", "***")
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
                if not _is_a_name_here(value):
                    self.learn(value, name)

    def learn_command(self, command: str) -> None:
        for value in secrets_in_command(command[:_MAX_VALUE]):
            self.learn(value)

    def values_in(self, text: str) -> list[str]:
        """The forms that stand whole in `text`."""
        return [form for form in self._all_forms() if any(_whole(form, text))]

    def hidden(self, text: str) -> str:
        present = [form for form in self._all_forms() if form[:_CUT_PIECE] in text or form[-_CUT_PIECE:] in text]
        spans = sorted(span for form in present for span in (*_whole(form, text), *_pieces(form, text)))
        pieces, at = [], 0
        for start, end in spans:
            if start >= at:
                pieces += [text[at:start], MASK]
            at = max(at, end)
        return "".join([*pieces, text[at:]])

    def _all_forms(self) -> set[str]:
        return set[str]().union(*self._forms.values())


@cache
def known() -> Secrets:
    """Those of the environment, and all that were learned since."""
    secrets = Secrets()
    secrets.learn_variables(os.environ)
    return secrets


def hidden(text: str) -> str:
    return known().hidden(text)


def _is_a_name_here(value: str) -> bool:
    """A local database's password is often the user's or the project's name, which every path and test id holds."""
    with suppress(OSError):  # The folder may have been deleted.
        return value in os.getcwd().split("/") or any(map(os.path.exists, (value, f"src/{value}", f"{value}.py")))
    return False


def _forms_of(value: str) -> set[str]:
    forms = {value}
    if len(value) >= _LONG_PIECE:
        forms.add(binascii.b2a_base64(value.encode(errors="replace"), newline=False).decode().rstrip("="))
    if not re.fullmatch(r"[\w.~-]*", value, re.ASCII):
        from urllib.parse import quote, quote_plus, unquote  # Slow to import.

        for plain in {value, unquote(value), re.sub(r"\\(\W)", r"\1", value)}:
            data, in_json = plain.encode(errors="replace"), json.dumps(plain)[1:-1]
            forms |= {plain, quote(data), quote(data, safe=""), quote_plus(data)}
            forms |= {in_json, in_json.replace("/", "\\/"), json.dumps(plain, ensure_ascii=False)[1:-1]}
            forms |= {repr(plain)[1:-1], plain.replace("'", "'\"'\"'"), plain.replace("'", "'\\''")}
        # A diff or a log puts something before each line of a key.
        forms |= set(re.findall(r"(?m)^[\w+/=]{16,}(?=\r?$)", value.replace("\\n", "\n")))
    return {form for form in forms if not is_harmless(form)}


def _whole(form: str, text: str) -> Iterator[Span]:
    for start in _starts(form, text):
        end = start + len(form)
        if not _is_part_of_a_name(form, text[max(start - 1, 0) : start], text[end : end + 2]):
            yield start, end


def _is_part_of_a_name(form: str, before: str, after: str) -> bool:
    """A password that is a plain word or number may also be part of a test's id, a file's name or a commit's."""
    if form.isdigit():
        return before.isalnum() or after[:1].isalnum()
    if form.isalpha() and (form.islower() or form.istitle()) and len(form) < 16:
        return before.isalnum() or before == "_" or bool(re.match(r"[\w/(]|::|\.\w", after))
    return False


def _pieces(form: str, text: str) -> Iterator[Span]:
    """What a cut left of it."""
    for start in _starts(form[:_CUT_PIECE], text):
        end = start + _shared_length(form, text[start : start + len(form)])
        if _gives_it_away(text[start:end], form, is_cut=text.startswith(_CUT_AFTER, end), at_an_edge=end == len(text)):
            yield start, end
    for found in _starts(form[-_CUT_PIECE:], text):
        end = found + min(_CUT_PIECE, len(form))
        start = end - _shared_length(form[::-1], text[max(end - len(form), 0) : end][::-1])
        if _gives_it_away(text[start:end], form, is_cut=text.endswith(_CUT_BEFORE, 0, start), at_an_edge=start == 0):
            yield start, end


def _shared_length(form: str, text: str) -> int:
    return next((index for index, character in enumerate(text) if character != form[index]), len(text))


def _gives_it_away(piece: str, form: str, *, is_cut: bool, at_an_edge: bool) -> bool:
    if piece == form:
        return False
    if is_cut:
        return not is_common(piece)
    # Words that a value begins or ends with, as in `my-project-password`, are in honest text too.
    are_words = re.fullmatch(r"[a-z_.:/@ -]*", piece) and len(piece) < 0.75 * len(form)
    return len(piece) >= (_CUT_PIECE + 2 if at_an_edge else _LONG_PIECE) and not are_words and not is_common(piece)


def _starts(part: str, text: str) -> Iterator[int]:
    start = text.find(part)
    while start >= 0:
        yield start
        start = text.find(part, start + len(part))
