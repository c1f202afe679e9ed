"""Each error of a compiler or a type checker is like a failing test: it can come and go on its own."""

import re

from culprit_mcp.checks.normalise import normalised

_ERROR_IN_FILE = re.compile(r"(\S+\.\w+)[:(][\d,:]+\)?:? (?:- )?(?:fatal )?(error\b.*)")
_RUST_ERROR = re.compile(r"error\[E\d+\]: .*")


def read(lines: list[str]) -> dict[str, str]:
    errors = []
    for line in lines:
        if error := _ERROR_IN_FILE.fullmatch(line):
            errors.append(f"{error[1]} {error[2]}")
        elif _RUST_ERROR.fullmatch(line):
            errors.append(line)
    return dict.fromkeys(map(normalised, errors), "")
