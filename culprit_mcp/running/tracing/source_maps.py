"""Follows a source map from the offsets of transformed code to the lines that it was made from (ECMA-426)."""

import string
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import accumulate
from typing import Any, NamedTuple

_DIGITS = {digit: value for value, digit in enumerate(f"{string.ascii_uppercase}{string.ascii_lowercase}0123456789+/")}
_BITS = 5  # Of a number, in each digit. The bit above them says that more digits follow.
_MORE = 1 << _BITS
_FIELDS_WITH_A_SOURCE = 4


class Origin(NamedTuple):
    """Where the code at one offset came from."""

    offset: int
    source: int  # Its place in the map's `sources`.
    line: int  # From 1.


@dataclass(frozen=True)
class SourceMap:
    """A source map, with the lengths of the transformed code's lines, as Node's coverage gives both."""

    data: dict[str, Any]
    line_lengths: list[int]

    @property
    def length(self) -> int:
        """Of the transformed code."""
        return sum(self.line_lengths) + len(self.line_lengths) - 1

    @property
    def sources(self) -> list[str]:
        """Addresses, which may be relative to that of the code."""
        return [source or "" for source in self.data.get("sources", [])]

    def origins(self) -> Iterator[Origin]:
        """Each field of a segment is the difference from the segment before."""
        starts = accumulate((length + 1 for length in self.line_lengths), initial=0)
        source = 0
        line = 1
        for offset, segments in zip(starts, self.data["mappings"].split(";"), strict=False):
            for segment in filter(None, segments.split(",")):
                fields = _numbers(segment)
                offset += fields[0]
                if len(fields) >= _FIELDS_WITH_A_SOURCE:
                    source += fields[1]
                    line += fields[2]
                    yield Origin(offset, source, line)


def _numbers(segment: str) -> list[int]:
    """The lowest digit comes first, and the lowest bit is the sign."""
    numbers = []
    value = shift = 0
    for digit in segment:
        value |= (_DIGITS[digit] % _MORE) << shift
        shift += _BITS
        if _DIGITS[digit] < _MORE:
            numbers.append(-(value >> 1) if value & 1 else value >> 1)
            value = shift = 0
    return numbers
