"""Reads what Node writes for NODE_V8_COVERAGE: for each script, ranges of offsets with how often each ran."""

import json
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any
from urllib.parse import unquote, urljoin

from culprit_mcp.histories.outline import outline_of
from culprit_mcp.running.tracing.source_maps import SourceMap
from culprit_mcp.running.tracing.trace import Line, Trace

Script = dict[str, Any]  # A `ScriptCoverage` of V8's inspector protocol.

_MAX_BYTES = 200 << 20  # Of all reports together. Parsing that much takes about three seconds.
# What became of the code at an offset.
_NOT_RUN, _LOADED, _CALLED = 0, 1, 2
_WRAPPER_START = 100  # A loader wraps a module in a function, which begins within this many characters.
_WORD = re.compile(r"\w+")
_BEYOND_16_BITS = re.compile("[\U00010000-\U0010ffff]")


class NodeCoverage:
    """Adds the reports of a run's Node processes to a trace."""

    def __init__(self, watched: dict[str, str], trace: Trace) -> None:
        """`watched` leads from each file's real path to its path from the root."""
        self._watched = watched
        self._trace = trace
        self._maps: dict[tuple[str, int], SourceMap] = {}  # By the address and the length of the code.

    def read(self, reports: list[Path], saved_maps: list[Path]) -> None:
        """`saved_maps` are the files that `preload.cjs` wrote."""
        if sum(file.stat().st_size for file in [*reports, *saved_maps]) > _MAX_BYTES:
            raise ValueError("The reports are too long.")
        for file in saved_maps:
            for saved in json.loads(file.read_bytes()):
                self._keep(saved["url"], SourceMap(json.loads(saved["data"]), saved["lineLengths"]))
        for file in reports:
            report = json.loads(file.read_bytes())
            for url, cached in report.get("source-map-cache", {}).items():
                if cached.get("data") and cached.get("lineLengths"):
                    self._keep(url, SourceMap(cached["data"], cached["lineLengths"]))
            for script in report["result"]:
                self._add(script)

    def _keep(self, url: str, source_map: SourceMap) -> None:
        self._maps[_file_of(url), source_map.length] = source_map

    def _add(self, script: Script) -> None:
        for line, fate in self._fates(script):
            if fate == _CALLED:
                self._trace.other_processes.ran.add(line)
            elif fate == _LOADED:
                self._trace.loaded.add(line)

    def _fates(self, script: Script) -> Iterator[tuple[Line, int]]:
        """A line may come several times, for its several parts."""
        if not script["functions"]:
            return
        file = _file_of(script["url"])
        length = max(function["ranges"][0]["endOffset"] for function in script["functions"])
        source_map = self._maps.get((file, length))
        if source_map:
            yield from self._by_source_map(script, length, source_map)
        if file not in self._watched:
            return
        path = self._watched[file]
        # V8 counts in UTF-16 units.
        text = _BEYOND_16_BITS.sub("  ", Path(file).read_bytes().decode(errors="replace"))
        if length in (len(text), len(text.removeprefix("\ufeff"))):
            yield from _by_offsets(script, path, text[len(text) - length :])
        elif not source_map:
            yield from _by_function_names(script, path, text)

    def _by_source_map(self, script: Script, length: int, source_map: SourceMap) -> Iterator[tuple[Line, int]]:
        files = [_file_of(urljoin(script["url"], source)) for source in source_map.sources]
        paths = {number: self._watched[file] for number, file in enumerate(files) if file in self._watched}
        if not paths:
            return
        origins = list(source_map.origins())
        offsets = [origin.offset for origin in origins] or [length]
        # A loader may put text of any length before its wrapper, such as the file's path.
        wrappers_start = max(_WRAPPER_START, min(offsets) - 1)
        fates = _fates_by_offset(script, length, wrappers_start, wrappers_reach=max(offsets))
        for offset, source, line in origins:
            if source in paths and offset < length:
                yield (paths[source], line), fates[offset]


def _file_of(url: str) -> str:
    """A loader may add a query, so that a module is loaded anew."""
    if url.startswith("file://"):
        return unquote(url.removeprefix("file://").partition("?")[0])
    return url


def _fates_by_offset(script: Script, length: int, wrappers_start: int, wrappers_reach: int) -> bytearray:
    """Functions and their ranges are listed from the outside in, so each overrules those before it.

    A function that begins by `wrappers_start` and ends beyond `wrappers_reach` is the module itself.
    """
    fates = bytearray(length)
    for function in script["functions"]:
        whole = function["ranges"][0]
        is_the_module = whole["startOffset"] <= wrappers_start and whole["endOffset"] > wrappers_reach
        fate_if_run = _LOADED if is_the_module else _CALLED
        for part in function["ranges"]:
            start, end = part["startOffset"], part["endOffset"]
            fates[start:end] = bytes([fate_if_run if part["count"] else _NOT_RUN]) * (end - start)
    return fates


def _by_offsets(script: Script, path: str, text: str) -> Iterator[tuple[Line, int]]:
    fates = _fates_by_offset(script, len(text), _WRAPPER_START, wrappers_reach=len(text) - 1)
    start = 0
    for number, line in enumerate(text.split("\n"), 1):
        if offsets := [start + word.start() for word in _WORD.finditer(line)]:
            yield (path, number), max(fates[offset] for offset in offsets)
        start += len(line) + 1


def _by_function_names(script: Script, path: str, text: str) -> Iterator[tuple[Line, int]]:
    """For transformed code without a map: all of a function is taken to have run, if one of its name was called."""
    called: dict[str, bool] = {}
    for function in script["functions"]:
        for name in _WORD.findall(function["functionName"])[-1:]:  # As in "get size" and "exports.total".
            called[name] = called.get(name, False) or function["ranges"][0]["count"] > 0
    fates: dict[int, int] = {}  # By each statement's first line.
    for statement in outline_of(path, text).statements:
        fate = fates[statement.parent.lines.start] if statement.parent else _LOADED
        if statement.is_function and fate != _NOT_RUN:
            # One that goes by another name in the transformed code may have run.
            was_called = all(called.get(name, True) for name in statement.defines)
            fate = _CALLED if was_called else _NOT_RUN
        fates[statement.lines.start] = fate
        yield (path, statement.lines.start + 1), fate
