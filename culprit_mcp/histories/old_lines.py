"""The commits that wrote the lines which no recorded edit did, as `git blame` tells them."""

import re
from collections.abc import Collection
from datetime import UTC, datetime
from difflib import SequenceMatcher

from culprit_mcp.results import Change
from shadow.blame.patches import roughly
from shadow.errors import GitError
from shadow.git import Git
from shadow.redact import excerpt

# A partial clone must not fetch for this, and none of the user's conversion programs must run.
_BLAME = ("-c", "protocol.allow=never", "blame", "--incremental", "--no-textconv", "-w", "-M", "-C")
_ENTRY = re.compile(r"^([0-9a-f]{40,64}) \d+ (\d+) (\d+)\n((?:.*\n)*?)filename ", re.MULTILINE)


def commits_of(git: Git, head: str, path: str, content: bytes, lines: Collection[int]) -> dict[int, Change]:
    """For those `lines` of `content`, from 0, that the commit `head` has too. Raises GitError if git cannot tell."""
    if not git("ls-tree", "--full-tree", head, "--", f":(literal){path}"):
        return {}
    in_head = _same_lines(content, git("cat-file", "blob", f"{head}:{path}"))
    wanted = [in_head[line] for line in lines if line in in_head]
    if not wanted:
        return {}
    output = git(*_BLAME, f"-L{min(wanted) + 1},{max(wanted) + 1}", head, "--", path).decode(errors="replace")
    commits: dict[str, Change] = {}
    by_line: dict[int, Change] = {}
    for commit, start, count, details in _ENTRY.findall(output):
        if commit not in commits:  # Git describes each commit only once.
            commits[commit] = _described(commit, details)
        by_line |= dict.fromkeys(range(int(start) - 1, int(start) - 1 + int(count)), commits[commit])
    if not by_line:
        raise GitError("git blame named no commit")
    return {line: by_line[in_head[line]] for line in lines if line in in_head}


def _same_lines(content: bytes, committed: bytes) -> dict[int, int]:
    own, theirs = ([roughly(line) for line in text.removesuffix(b"\n").split(b"\n")] for text in (content, committed))
    if own == theirs:
        return {line: line for line in range(len(own))}
    blocks = SequenceMatcher(None, own, theirs).get_matching_blocks()
    return {start + offset: other + offset for start, other, size in blocks for offset in range(size)}


def _described(commit: str, details: str) -> Change:
    fields = {name: value for name, _, value in (line.partition(" ") for line in details.split("\n"))}
    date = datetime.fromtimestamp(int(fields["author-time"]), UTC).isoformat(timespec="seconds")
    return Change(commit=commit, author=fields["author"], date=date, time=date, message=excerpt(fields["summary"]))
