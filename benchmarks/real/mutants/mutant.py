"""One change to one line."""

from dataclasses import dataclass

VALUE = "wrong value"
ERROR = "misspelt name"
MODULE_LEVEL = "module-level constant"
DELETION = "deleted line"
KINDS = (VALUE, ERROR, MODULE_LEVEL, DELETION)


@dataclass(frozen=True)
class Mutant:
    """Replaces the bytes from `start` to `end` of a file."""

    path: str
    kind: str
    start: int
    end: int
    steady: str
    flaky: str  # Does the same in an unlucky run, and what the original did in any other.

    def line(self, content):
        """Counted from 1. After a deletion, it is the number of the line that followed."""
        return content.count(b"\n", 0, self.start) + 1

    def is_on_one_line(self, content):
        if b"\n" in content[self.start : self.end]:
            return False
        if self.kind != DELETION:
            return True
        start, end = self._whole_line(content)
        return content[start:end].strip() == content[self.start : self.end]

    def planted_in(self, content, flaky=False):
        start, end = self.start, self.end
        if self.kind == DELETION and not flaky:
            start, end = self._whole_line(content)
        replacement = self.flaky if flaky else self.steady
        return content[:start] + replacement.encode() + content[end:]

    def _whole_line(self, content):
        return content.rfind(b"\n", 0, self.start) + 1, content.find(b"\n", self.end) + 1


def other_string(literal):
    """The source of a string, with one more character before its closing quotes."""
    body = literal.rstrip(literal[-1])
    return f"{body}_{literal[len(body) :]}"
