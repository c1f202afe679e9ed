"""Tells the words of code from what a formatter may change: white space, quotes and signs that mean nothing."""

import re
from collections.abc import Sequence

# A number, a name, an operator of several signs, or one sign. So `<` is no part of `<=`, nor `2` of `2.5`.
WORD = re.compile(
    rb"\d\w*(?:\.\d\w*)+|[\w\x80-\xff]+|[<>=!]=+|[-+*/%&|^]=|<<|>>|&&|\|\||\*\*|\+\+|--|->|=>|\?\?|[^\w\s]"
)
# One that ends in its line. A quote after a word is an apostrophe, unless that word is a prefix such as `f` or `rb`.
_STRING = re.compile(rb""""(?:\\.|[^"\\\n]){0,400}"|(?<!\w{3})(?<![^\WfrbuFRBU])'(?:\\.|[^'\\\n]){0,400}\'""")
_SPACE_IN_A_STRING = b"\x01"
BEGINS_A_COMMENT = (b"#", b"/")
_CLOSING = (b")", b"]", b"}")
# Parentheses between one of the first and one of the second hold a whole expression, so they change nothing.
_BEFORE_AN_EXPRESSION = frozenset(b"= += -= => -> : return assert if elif while in with import yield".split())
_AFTER_AN_EXPRESSION = frozenset(b": ; , ) #".split())


def words_in(text: bytes) -> list[re.Match[bytes]]:
    """Both kinds of quote are one. A space within a string is a word, since no formatter touches it."""
    marked = _STRING.sub(lambda string: string[0].replace(b" ", _SPACE_IN_A_STRING), text)
    return list(WORD.finditer(marked.replace(b"'", b'"')))


def optional_signs(text: bytes, words: Sequence[re.Match[bytes]]) -> set[int]:
    """Which of the text's `words` a formatter may add or remove."""
    optional = set()
    opened = []
    for index, word in enumerate(words):
        sign = word[0]
        if sign == b"(":
            opened.append(index)
        if sign not in (b";", b",", b")", b"\\"):
            continue
        following = words[index + 1] if index + 1 < len(words) else None
        next_word = following[0] if following else b""
        ends_a_line = not following or b"\n" in text[word.end() : following.start()]
        if sign == b";":
            is_optional = ends_a_line or next_word in (b"}", *BEGINS_A_COMMENT)
        elif sign == b",":  # Within a line it may make a tuple.
            is_optional = ends_a_line and next_word in _CLOSING
        elif sign == b"\\":
            is_optional = ends_a_line
        elif opened:
            start = opened.pop()
            holds_one_parameter = next_word == b"=>" and index == start + 2
            opens_an_expression = start > 0 and words[start - 1][0] in _BEFORE_AN_EXPRESSION and index > start + 1
            is_optional = holds_one_parameter or (
                opens_an_expression and (ends_a_line or next_word in _AFTER_AN_EXPRESSION)
            )
            if is_optional:
                optional.add(start)
        else:
            is_optional = False
        if is_optional:
            optional.add(index)
    return optional
