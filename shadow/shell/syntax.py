"""Splits a shell command into pipelines, and remembers where each part lies so that it can be cut out.

The hook uses this, so it cannot load a parsing library. What it does not understand raises `Unparsable`,
and such a command is left as it was typed.
"""

import re
import shlex
from collections.abc import Iterator
from typing import NamedTuple

_SPACE = re.compile(r"(?:[ \t\r]|\\\n)*(?:#[^\n]*)?")
_JOINT = re.compile(r"&&|\|\||;(?!;)|&(?![>|!])|\n")
_PIPE = re.compile(r"\|&|\|(?!\|)")
_REDIRECT = re.compile(r"(?:&>>?|\d*(?:<<<|<<-?|>>|>&|<&|>\||<>|>|<))(?!\()")
_KEYWORD = re.compile(r"(?:time +|! +)?(\((?!\()|(?:\{|if|for|while|until|case|function)(?=\s))")
_INNER_KEYWORD = re.compile(r"(?:then|elif|else|do)(?=\s)")
_CLOSING = re.compile(r"\)|(?:\}|fi|done)(?![^\s;&|)<>])")
_CLOSERS = {"(": ")", "{": "}", "if": "fi", "for": "done", "while": "done", "until": "done"}


class Unparsable(ValueError):
    """The command is incomplete, or uses syntax that is not understood here."""


class Word(NamedTuple):
    """One word of a command, and where it lies in the text."""

    text: str  # As typed, with its quotes.
    start: int
    end: int

    @property
    def value(self) -> str:
        if self.text.isalnum():  # Most words, and shlex is slow.
            return self.text
        try:
            return " ".join(shlex.split(self.text))
        except ValueError:
            return self.text


class Redirect(NamedTuple):
    """A redirection such as `2> log`, and where it lies in the text."""

    operator: str
    target: str
    start: int
    end: int

    @property
    def opens_a_here_document(self) -> bool:
        return self.operator.lstrip("0123456789") in ("<<", "<<-")

    @property
    def writes_a_file(self) -> bool:
        joins_streams = self.operator.endswith("&") and self.target in ("1", "2", "-")  # As `2>&1` does.
        return ">" in self.operator and not joins_streams


class Stage(NamedTuple):
    """One program with its arguments, or a group of pipelines."""

    words: list[Word]
    redirects: list[Redirect]
    start: int
    end: int
    opener: str = ""  # Of a group: a bracket, or a keyword such as `for`.
    body: "tuple[Pipeline, ...]" = ()

    @property
    def has_a_here_document(self) -> bool:
        return any(redirect.opens_a_here_document for redirect in self.redirects)


class Pipeline(NamedTuple):
    """Stages that pipes join, as in `pytest | tail`."""

    stages: list[Stage]
    joint: str  # What joins it to the pipeline before: "&&", "||", ";", "&", a line break, or nothing.
    joint_start: int
    in_background: bool = False

    @property
    def start(self) -> int:
        return self.stages[0].start

    @property
    def end(self) -> int:
        return self.stages[-1].end

    @property
    def is_conditional(self) -> bool:
        return self.joint in ("&&", "||")


def parse(command: str) -> list[Pipeline]:
    try:
        return _Parser(command).pipelines(closer="")
    except RecursionError:
        raise Unparsable from None


def stages_of(pipelines: "list[Pipeline] | tuple[Pipeline, ...]") -> Iterator[Stage]:
    """Every program, also within groups."""
    for pipeline in pipelines:
        for stage in pipeline.stages:
            if stage.opener:
                yield from stages_of(stage.body)
            else:
                yield stage


class _Parser:
    """Reads a command from left to right."""

    def __init__(self, text: str) -> None:
        self.text = text
        self.at = 0
        self._open_documents: list[str] = []  # The end markers of here-documents that begin after this line.

    def pipelines(self, closer: str) -> list[Pipeline]:
        """Read up to and past `closer`, which is empty for the end of the text."""
        found: list[Pipeline] = []
        joint = ""
        joint_start = 0
        while True:
            self._take(_SPACE)
            start = self.at
            if self.at == len(self.text) or _CLOSING.match(self.text, self.at):
                if self._take(_CLOSING) != closer or joint in ("&&", "||"):
                    raise Unparsable
                return found
            operator = self._take(_JOINT)
            if operator:
                if operator == "\n":
                    self._skip_documents()
                if operator == "&" and found:
                    found[-1] = found[-1]._replace(in_background=True)
                if not joint:
                    joint = operator
                    joint_start = start
            elif not (closer and self._take(_INNER_KEYWORD)):
                found.append(Pipeline(self._stages(), joint, joint_start))
                joint = ""

    def _stages(self) -> list[Stage]:
        stages = [self._stage()]
        while self._take(_PIPE):
            while self._take(_SPACE) or self.text.startswith("\n", self.at):
                if self.text.startswith("\n", self.at):
                    self.at += 1
                    self._skip_documents()
            stages.append(self._stage())
        return stages

    def _stage(self) -> Stage:
        start = self.at
        opener, body = self._group()
        words = []
        redirects = []
        end = self.at
        while True:
            self._take(_SPACE)
            redirect = self._redirect()
            if redirect:
                redirects.append(redirect)
            elif self.at < len(self.text) and self.text[self.at] not in ";&|)\n" and not opener:
                words.append(self._word())
            else:
                break
            end = self.at
        if end == start:
            raise Unparsable
        return Stage(words, redirects, start, end, opener, tuple(body))

    def _group(self) -> tuple[str, list[Pipeline]]:
        """The opener and the body of the group that begins here. Both are empty if none does."""
        keyword = _KEYWORD.match(self.text, self.at)
        if not keyword:
            return "", []
        opener = keyword[1]
        if opener not in _CLOSERS:
            raise Unparsable
        self.at = keyword.end()
        body = self.pipelines(_CLOSERS[opener])
        if opener == "for":  # Its first part lists values, and runs nothing.
            body = body[1:]
        return opener, body

    def _redirect(self) -> Redirect | None:
        start = self.at
        operator = self._take(_REDIRECT)
        if not operator:
            return None
        self._take(_SPACE)
        target = self._word()
        redirect = Redirect(operator, target.value, start, target.end)
        if redirect.opens_a_here_document:
            self._open_documents.append(target.value)
        return redirect

    def _word(self) -> Word:
        text = self.text
        start = self.at
        if text.startswith("[[ ", start):
            self._skip_past("]]")
        elif text.startswith(("<(", ">("), start):
            self.at += 1
        while self.at < len(text) and text[self.at] not in " \t\r\n;&|<>)":
            self._skip_one()
        if self.at == start:
            raise Unparsable
        return Word(text[start : self.at], start, self.at)

    def _skip_one(self, *, quoted: bool = False) -> None:
        """Move past one character, or past all that it opens."""
        character = self.text[self.at]
        self.at += 1
        if character == "\\":
            self.at = min(self.at + 1, len(self.text))
        elif character == "`" or (character == "'" and not quoted):
            self._skip_past(character)
        elif character == '"':
            self._skip_nested('"')
        elif character == "(" and not quoted:
            self._skip_nested(")")
        elif character == "$" and self.text.startswith(("(", "{"), self.at):
            self.at += 1
            self._skip_nested(_CLOSERS[self.text[self.at - 1]])

    def _skip_nested(self, closer: str) -> None:
        while not self.text.startswith(closer, self.at):
            if self.at == len(self.text):
                raise Unparsable
            self._skip_one(quoted=closer == '"')
        self.at += 1

    def _skip_past(self, closer: str) -> None:
        found = self.text.find(closer, self.at)
        if found < 0:
            raise Unparsable
        self.at = found + len(closer)

    def _skip_documents(self) -> None:
        for marker in self._open_documents:
            end = re.compile(rf"(?m)^\t*{re.escape(marker)}$\n?").search(self.text, self.at)
            self.at = end.end() if end else len(self.text)
        self._open_documents.clear()

    def _take(self, pattern: re.Pattern[str]) -> str:
        """Move past the pattern and return its text, which is empty if it does not match here."""
        match = pattern.match(self.text, self.at)
        if not match:
            return ""
        self.at = match.end()
        return match[0]
