"""The sections under pytest's FAILURES and ERRORS, in any style of traceback."""

import re
from dataclasses import dataclass

from culprit_mcp.checks.normalise import kind_of
from culprit_mcp.checks.runners.scanning import blocks, matches

BANNER = re.compile(r"=+ (.+) =+")
_HEADING = re.compile(
    r"=+ (?P<banner>.+) =+"
    # `_ _ _ _` separates the frames of one traceback.
    r"|_+ (?!_ )(?:ERROR (?:at )?(?P<phase>setup|teardown|collecting)(?: of)? )?(?:\[doctest\] )?(?P<title>.+) _+"
)
_CAPTURED = re.compile(r"-+ (?:Captured|generated|coverage).* -+")
_LOCATION = re.compile(r"(?!E  )([^\s>][^:]*\.\w+):\d+:(?: in (\S+)| \w*)?")
_NATIVE_FRAME = re.compile(r'  File "(.+)", line \d+, in (\S+)')
_ROOT = re.compile(r"rootdir: (.+?)(?:, \w+: .*)?")


@dataclass(frozen=True, eq=False)
class FailureSection:
    """What pytest printed about one failure."""

    title: str  # `TestCart.test_total[a]`, with no file.
    phase: str  # "call", "setup", "teardown" or "collecting".
    file: str  # As far as the traceback tells.
    error: str

    @property
    def outcome(self) -> str:
        return "FAILED" if self.phase == "call" else "ERROR"


def read_sections(lines: list[str]) -> list[FailureSection]:
    roots = matches(_ROOT, lines)
    root = f"{roots[0][1]}/" if roots else ""
    sections = []
    banner = ""
    for heading, body in blocks(_HEADING, lines):
        if heading["banner"]:
            banner = heading["banner"]
            continue
        traceback = _before_captured_output(body)
        file = _test_file(traceback, heading["title"]).removeprefix(root)
        section = FailureSection(heading["title"], heading["phase"] or "call", file, _error(traceback))
        # Passes have sections too, and other programs underline titles, so the banner above must tell.
        # If that was cut off, a section must at least look like a failure.
        if banner in ("FAILURES", "ERRORS") or (not banner and section.file and section.error):
            sections.append(section)
    return sections


def _before_captured_output(body: list[str]) -> list[str]:
    for index, line in enumerate(body):
        if _CAPTURED.fullmatch(line):
            return body[:index]
    return body


def _test_file(traceback: list[str], title: str) -> str:
    function = title.partition("[")[0].rpartition(".")[2]
    locations = matches(_LOCATION, traceback)
    for frame in locations + matches(_NATIVE_FRAME, traceback):
        if frame[2] == function:
            return frame[1]
    # Of chained errors the last is the one that reached the test, and its first frame is the test's.
    for index in reversed(range(len(traceback))):
        if traceback[index].startswith(("During handling of the above", "The above exception was")):
            locations = matches(_LOCATION, traceback[index:]) or locations
            break
    return locations[0][1] if locations else ""


def _error(traceback: list[str]) -> str:
    """The first line of the last error."""
    error = ""
    for previous, line in zip(["", *traceback], traceback, strict=False):
        if not line.startswith("E  "):
            continue
        continues_an_error = previous.startswith("E ") and bool(kind_of(error))
        if not continues_an_error:
            error = line[1:]
    return error or _native_error(traceback)


def _native_error(traceback: list[str]) -> str:
    """The last error in a traceback of Python's own style: the first line after a frame that is not indented."""
    error = ""
    for _, after_frame in blocks(_NATIVE_FRAME, traceback):
        for line in after_frame:
            if line and not line.startswith(" "):
                error = line
                break
    return error
