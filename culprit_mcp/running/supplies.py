"""What a run needs from the live project that no state holds: dependencies, secrets, generated files, data."""

import hashlib
import os
import stat
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cache, cached_property
from pathlib import Path
from typing import NamedTuple

from culprit_mcp.running.build_folders import BuildFolder, find_build_folders, is_configured
from culprit_mcp.running.generated import Age, Edited, Sources, is_made_by_a_tool
from culprit_mcp.trees.objects import is_within
from shadow.listing import CACHE_FOLDERS, DEPENDENCY_FOLDERS

# Once their sources are edited, these would serve today's code to every state. The command or --setup must make them.
_BUILD_OUTPUT = {
    "dist",
    "build",
    "target",
    "out",
    "obj",
    "_build",
    ".build",
    ".next",
    ".nuxt",
    ".svelte-kit",
    ".output",
}
_CACHES = {*CACHE_FOLDERS, ".tox", ".nox", ".cache", ".vite", ".turbo", ".parcel-cache", ".gradle", ".nyc_output"}
_BY_PRODUCTS = {"coverage", "htmlcov", ".coverage", ".eslintcache", ".DS_Store", ".idea", ".vscode", ".git"}
_AGENT_FOLDERS = {".claude", ".codex", ".gemini", ".pi", ".opencode", ".cursor"}
_BY_PRODUCT_ENDINGS = (".pyc", ".o", ".obj", ".class", ".tsbuildinfo", ".log", ".pid", ".swp")
# For all that is not a dependency.
MAX_BYTES, MAX_FILES = 2 << 30, 50_000
_MAX_GENERATED = 5000


@dataclass
class Supplies:
    """Paths start at the root, unless they are said to be absolute."""

    root: str = ""
    copied: list[str] = field(default_factory=list)
    linked: list[str] = field(default_factory=list)
    siblings: list[str] = field(default_factory=list)  # Absolute. They are copied too.
    configured: list[BuildFolder] = field(default_factory=list)  # Each state configures its own.
    generated: dict[str, Age] = field(default_factory=dict)  # Copied files that hold code which a tool made.
    # Withheld:
    build_output: list[str] = field(default_factory=list)  # Its sources were edited.
    unused_build_folders: list[BuildFolder] = field(default_factory=list)
    too_large: list[str] = field(default_factory=list)
    by_products: list[str] = field(default_factory=list)
    fingerprint: str = ""


@dataclass(frozen=True)
class Needs:
    """What is known of a check before it has run."""

    edited: Edited
    linked: list[str]
    may_build: bool  # The command has a build step, or there is a set-up.
    named: list[str]  # Absolute paths that the check names, runs in, or was found to miss.
    siblings: list[str]


class Size(NamedTuple):
    size: int  # Bytes.
    files: int
    stamp: bytes  # Changes when any file does.
    written: float  # When the newest file was.


class Survey:
    """Sorts the unrecorded paths of a project. It keeps its measurements, for when the range is widened."""

    def __init__(self, root: str, unrecorded: list[str]) -> None:
        self.root, self.paths = root, sorted({path.rstrip("/") for path in unrecorded})
        self._measure = cache(_measure)

    def supplies(self, needs: Needs) -> Supplies:
        supplies = Supplies(self.root, linked=needs.linked)
        self._sort_build_folders(supplies, needs)
        sources = Sources(self.root, needs.edited)
        wanted = [path for path in self.paths if self._is_wanted(path, supplies, sources, needs.may_build)]
        configured = {folder.path for folder in supplies.configured}
        siblings = [path for path in needs.siblings if path not in configured]
        fitting = self._fitting([*wanted, *siblings])
        supplies.too_large = [path for path in (*wanted, *siblings) if path not in fitting]
        supplies.copied = [path for path in wanted if path in fitting]
        supplies.siblings = [path for path in siblings if path in fitting]
        supplies.generated = self._generated(supplies.copied, sources)
        stamps = [self._size(path).stamp for path in sorted({*wanted, *needs.linked, *siblings})]
        stamps += [self._measure(seed, True).stamp for folder in supplies.configured for seed in folder.seeds()[:1]]
        stamps += [os.fsencode(folder.configure_command()) for folder in supplies.configured]
        supplies.fingerprint = hashlib.sha256(b"".join(stamps)).hexdigest()
        return supplies

    def written(self, path: str) -> float:
        return self._size(path).written

    def is_output(self, path: str) -> bool:
        return os.path.basename(path) in _BUILD_OUTPUT

    @cached_property
    def _build_folders(self) -> list[BuildFolder]:
        # Meson ignores its folder from within, so git lists what it holds.
        places = {f"{self.root}/{path}" for path in self.paths if not self._is_dependency(path)}
        holders = {folder for place in places if is_configured(folder := os.path.dirname(place))}
        return find_build_folders(self.root, holders | set(filter(os.path.isdir, places)))

    def _sort_build_folders(self, supplies: Supplies, needs: Needs) -> None:
        outside = (place for path in needs.named for place in (path, *map(str, Path(path).parents)))
        outer = [place for place in outside if not Path(place).is_relative_to(self.root) and is_configured(place)]
        for folder in [*self._build_folders, *find_build_folders(self.root, outer)]:
            if is_within(os.path.relpath(folder.path, self.root), set(needs.linked)):
                continue
            is_needed = any(Path(path).is_relative_to(folder.path) for path in needs.named)
            (supplies.configured if is_needed else supplies.unused_build_folders).append(folder)

    def _is_wanted(self, path: str, supplies: Supplies, sources: Sources, may_build: bool) -> bool:
        """Whether to copy `path`. If not, it is listed with the reason."""
        source = Path(self.root, path)
        if is_within(path, set(supplies.linked)) or _is_work_tree(str(source)):
            return False
        if any(source.is_relative_to(folder.path) for folder in self._build_folders):
            return False
        if is_by_product(path):
            supplies.by_products.append(path)
            return False
        holds_a_build_folder = any(Path(folder.path).is_relative_to(source) for folder in self._build_folders)
        if not (holds_a_build_folder or (self.is_output(path) and source.is_dir())):
            return True
        if os.path.exists(source / "Makefile") and not holds_a_build_folder:
            return True  # The command may start from there, and make renews what is older than the state.
        age = sources.age_of_folder(path, self._size(path).written)
        if holds_a_build_folder or age == "stale" or (age == "behind" and may_build):
            supplies.build_output.append(path)
            return False
        return True

    def _fitting(self, paths: list[str]) -> set[str]:
        """Every dependency, and of the rest the smallest that stay within the limits together."""
        fitting = set(filter(self._is_dependency, paths))
        total_size = total_files = 0
        for path in sorted(set(paths) - fitting, key=lambda path: (self._size(path), path)):
            size, files, _, _ = self._size(path)
            if total_size + size <= MAX_BYTES and total_files + files <= MAX_FILES:
                fitting.add(path)
                total_size, total_files = total_size + size, total_files + files
        return fitting

    def _generated(self, copied: list[str], sources: Sources) -> dict[str, Age]:
        found: dict[str, Age] = {}
        for path in copied:
            source = f"{self.root}/{path}"
            folder_age = sources.age_of_folder(path, self._size(path).written) if self.is_output(path) else None
            for file, status in (
                _own_installed_files(source, self.root) if self._is_dependency(path) else _files(source)
            ):
                name = os.path.relpath(file, self.root)
                is_wanted = len(found) < _MAX_GENERATED and is_made_by_a_tool(name, status.st_mode)
                if is_wanted and (age := folder_age or sources.age_of_file(name, status.st_mtime)):
                    found[name] = age
        return found

    def _size(self, path: str) -> Size:
        source = os.path.join(self.root, path)
        if os.path.islink(source) and not Path(real := os.path.realpath(source)).is_relative_to(self.root):
            source = real  # That is what is copied.
        return self._measure(source, not self._is_dependency(path))

    def _is_dependency(self, path: str) -> bool:
        return _is_dependency(os.path.join(self.root, path))


def can_be_copied(path: str) -> bool:
    return _is_dependency(path) or is_within_limits(path)


def is_within_limits(path: str) -> bool:
    size = _measure(path, True)
    return size.size <= MAX_BYTES and size.files <= MAX_FILES


def _is_dependency(path: str) -> bool:
    return os.path.basename(path) in (*DEPENDENCY_FOLDERS, "vendor") or is_python_environment(path)


def _own_installed_files(environment: str, root: str) -> Iterator[tuple[str, os.stat_result]]:
    """What an installer built or copied from the project into a Python environment."""
    for origin in Path(environment).glob("lib/*/site-packages/*.dist-info/direct_url.json"):
        with suppress(OSError):
            if Path(root).as_uri() in origin.read_text(errors="replace"):
                for line in (origin.parent / "RECORD").read_text(errors="replace").splitlines():
                    if line and not line.startswith(("..", "/", "__editable__")):
                        yield from _files(f"{origin.parents[1]}/{line.partition(',')[0]}")


def is_python_environment(folder: str) -> bool:
    return os.path.exists(f"{folder}/pyvenv.cfg") or os.path.isdir(f"{folder}/conda-meta")


def is_cache(folder: str, name: str) -> bool:
    """Within a supplied folder, what tools write as they run and must not carry from today to an older state."""
    if name == "target":  # Cargo's, in a sibling folder.
        return os.path.exists(f"{folder}/target/CACHEDIR.TAG")
    return folder.endswith("/node_modules") and name in (".cache", ".vite", ".vite-temp", ".vitest")


def is_by_product(path: str) -> bool:
    parts = set(path.split("/"))
    return path.endswith(_BY_PRODUCT_ENDINGS) or not parts.isdisjoint(_CACHES | _BY_PRODUCTS | _AGENT_FOLDERS)


def _is_work_tree(folder: str) -> bool:
    return os.path.isfile(f"{folder}/.git")


def _measure(path: str, bounded: bool) -> Size:
    size, count, stamp, written = 0, 0, 0, 0.0
    for name, status in _files(path):
        size, count, written = size + status.st_size, count + 1, max(written, status.st_mtime)
        facts = os.fsencode(f"{name} {status.st_size} {status.st_mtime_ns}")
        stamp ^= int.from_bytes(hashlib.blake2b(facts, digest_size=16).digest())
        if bounded and (size > MAX_BYTES or count > MAX_FILES):
            break
    return Size(size, count, stamp.to_bytes(16), written)


def _files(top: str) -> Iterator[tuple[str, os.stat_result]]:
    waiting = [top]
    while waiting:
        path = waiting.pop()
        try:
            status = os.lstat(path)
            names = os.listdir(path) if stat.S_ISDIR(status.st_mode) else None
        except OSError:
            continue
        if names is None:
            yield path, status
        else:
            waiting += [f"{path}/{name}" for name in names if name != "__pycache__" and not is_cache(path, name)]
