"""Has git ignore the files that are for this user alone, in a marked block of `.git/info/exclude`."""

import os
import re
from pathlib import Path

from shadow.listing import glob_escaped
from shadow.project import Project


def exclude_file(project: Project) -> Path:
    return Path(os.path.realpath(f"{project.common_dir}/info/exclude"))


def with_exclusions(content: bytes, project: Project, files: list[Path]) -> bytes:
    """The block comes first, so that the user's own lines win, and stay as they are to the last byte."""
    # All work trees of a repository share the file, so each has a block of its own.
    opening = os.fsencode(f"# Added by `culprit-mcp install` in {os.path.basename(project.git_dir)!r}\n")
    closing = b"# End of culprit-mcp's lines\n"
    patterns = [os.fsencode(f"/{glob_escaped(str(file.relative_to(project.root)))}\n") for file in files]
    block = b"".join([opening, *patterns, closing]) if patterns else b""
    earlier = re.search(rb"(?s)%b.*?%b" % (re.escape(opening), closing), content)
    after_a_bom = len(content) - len(content.removeprefix(b"\xef\xbb\xbf"))
    start, end = earlier.span() if earlier else (after_a_bom, after_a_bom)
    return content[:start] + block + content[end:]
