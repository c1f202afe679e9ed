"""Recognises documents and images. Unless a program reads such a file, its being there changes nothing."""

import re

_PROSE = re.compile(r"(?i)\.(?:md|rst|adoc|png|jpe?g|gif|svg)$|(?:^|/)docs?/")


def is_prose(path: str) -> bool:
    return bool(_PROSE.search(path))
