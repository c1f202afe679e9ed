"""Sets one run up to be traced, and collects its trace."""

import json
import os
import re
import shutil
from collections.abc import Collection
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from culprit_mcp.histories.outline import is_javascript, is_python
from culprit_mcp.running.process import Command, Exit
from culprit_mcp.running.tracing.node_coverage import NodeCoverage
from culprit_mcp.running.tracing.python_logs import read_logs
from culprit_mcp.running.tracing.trace import Trace
from culprit_mcp.workspace.scratch import remove

_NODE_COVERAGE = "NODE_V8_COVERAGE"
# c8 would take our folder for its own, and the others start and stop V8's counters or cannot write there.
_OWN_COVERAGE = re.compile(r"\b(?:c8|nyc|tap)\b|--[\w-]*(?:coverage|permission|inspect)|NODE_V8_COVERAGE")
_NEED_THE_PRELOAD = ("jest", "vitest")
_SCRIPT_NAME = re.compile(r"[\w:.-]+")


class Tracing:
    """The tracing of one run. `private` is the worker's folder, and `paths` are the files to watch, from `root`."""

    def __init__(self, private: Path, root: Path, paths: Collection[str]) -> None:
        self._folder = private / "trace"
        self._root = root
        code = [path for path in sorted(paths) if is_python(path) or is_javascript(path)]
        # A link would give one file two names.
        files = [path for path in code if os.path.isfile(root / path) and not os.path.islink(root / path)]
        self._watched = {os.path.realpath(root / path): path for path in files}

    def begin(self, command: Command) -> Command:
        """Returns the command with the variables that have it traced."""
        remove(self._folder)
        self._folder.mkdir()
        (self._folder / "watched").write_bytes(os.fsencode("\0".join(self._watched)))
        added = {}
        if any(map(is_python, self._watched)):
            shutil.copyfile(Path(__file__).with_name("tracer.py.in"), self._folder / "tracer.py")
            added["CULPRIT_TRACE"] = str(self._folder)
        if any(map(is_javascript, self._watched)):
            added |= self._variables_for_node(command)
        return replace(command, variables={**command.variables, **added})

    def collect(self, ended: Exit) -> Trace | None:
        """None if no tracer was at work."""
        logs = sorted(self._folder.glob("*.log"))
        reports = sorted(self._folder.glob("node/*.json"))
        try:
            if not logs and not reports:
                return None
            if ended.code == 0:  # Only a failure's lines are a clue.
                return Trace()
            # Node writes its report at the end, so those of a stopped run lack the very process that hung.
            return self._read(logs, [] if ended.code is None else reports)
        except (
            OSError,
            ValueError,
            LookupError,
            TypeError,
            AttributeError,
        ):  # A file is cut off, or not what it seems.
            return Trace()
        finally:
            remove(self._folder)

    def _read(self, logs: list[Path], reports: list[Path]) -> Trace:
        trace = Trace()
        read_logs(logs, list(self._watched.values()), trace)
        NodeCoverage(self._watched, trace).read(reports, sorted(self._folder.glob("*.maps")))
        seen = {path for path, _ in trace.lines()}
        for file, path in self._watched.items():
            if path in seen and is_python(path):  # Only Python's tracer can be cut short.
                with suppress(OSError):
                    trace.lengths[path] = Path(file).read_bytes().count(b"\n") + 1
        return trace

    def _variables_for_node(self, command: Command) -> dict[str, str]:
        folder = command.folder
        options = command.variables.get("NODE_OPTIONS", "")
        started = _with_its_scripts(command.text, folder)
        if _NODE_COVERAGE in command.variables or _OWN_COVERAGE.search(f"{started} {options}"):
            return {}
        added = {_NODE_COVERAGE: str(self._folder / "node")}
        installed = [place / "node_modules" / name for place in (folder, self._root) for name in _NEED_THE_PRELOAD]
        if any(name in started for name in _NEED_THE_PRELOAD) or any(map(os.path.exists, installed)):
            preload = shutil.copy(Path(__file__).with_name("preload.cjs"), self._folder)
            added["NODE_OPTIONS"] = f"--require {json.dumps(str(preload), ensure_ascii=False)} {options}".rstrip()
        return added


def _with_its_scripts(command: str, folder: Path) -> str:
    """The command, with the scripts of package.json that it names, and those that they name."""
    try:
        scripts = dict(json.loads((folder / "package.json").read_bytes())["scripts"])
    except (OSError, ValueError, LookupError, TypeError):
        return command
    texts = [command]
    for text in texts:
        texts += [str(scripts.pop(name)) for name in _SCRIPT_NAME.findall(text) if name in scripts]
    return "\n".join(texts)
