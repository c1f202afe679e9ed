"""What a run needs from the live project that no state holds: dependencies, secrets, generated files, data."""

import hashlib
import os
import stat
from collections.abc import Iterator
from dataclasses import dataclass, field

from culprit_mcp.histories.objects import is_within
from shadow.listing import CACHE_FOLDERS, DEPENDENCY_FOLDERS

# Shared, these would serve today's code to every state. The command or --setup must make them.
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


@dataclass
class Supplies:
    root: str = ""
    copied: list[str] = field(default_factory=list)  # Paths from the root.
    linked: list[str] = field(default_factory=list)
    build_output: list[str] = field(default_factory=list)  # Withheld.
    too_large: list[str] = field(default_factory=list)  # Withheld.
    fingerprint: str = ""


def survey(root: str, unrecorded: list[str], linked: list[str]) -> Supplies:
    supplies, digest = Supplies(root, linked=linked), hashlib.sha256()
    measured = []
    for path in sorted({path.rstrip("/") for path in unrecorded} | set(linked)):
        source, name = f"{root}/{path}", os.path.basename(path)
        if path in linked:
            digest.update(_measure(source, bounded=True)[2])
        elif name in _BUILD_OUTPUT and os.path.isdir(source):
            supplies.build_output.append(path)
        elif not (is_within(path, set(linked)) or is_by_product(path) or _is_work_tree(source)):
            is_dependency = name in (*DEPENDENCY_FOLDERS, "vendor") or is_python_environment(source)
            size, count, stamp = _measure(source, bounded=not is_dependency)
            digest.update(stamp)
            measured.append((0, 0, path) if is_dependency else (size, count, path))
    total_size = total_count = 0
    for size, count, path in sorted(measured):
        fits = total_size + size <= MAX_BYTES and total_count + count <= MAX_FILES
        (supplies.copied if fits else supplies.too_large).append(path)
        total_size, total_count = total_size + size * fits, total_count + count * fits
    supplies.fingerprint = digest.hexdigest()
    return supplies


def is_python_environment(folder: str) -> bool:
    return os.path.exists(f"{folder}/pyvenv.cfg") or os.path.isdir(f"{folder}/conda-meta")


def is_cache(folder: str, name: str) -> bool:
    """Within a supplied folder, what tools write as they run and must not carry from today to an older state."""
    return folder.endswith("/node_modules") and name in (".cache", ".vite", ".vite-temp", ".vitest")


def is_by_product(path: str) -> bool:
    parts = set(path.split("/"))
    return path.endswith(_BY_PRODUCT_ENDINGS) or not parts.isdisjoint(_CACHES | _BY_PRODUCTS | _AGENT_FOLDERS)


def _is_work_tree(folder: str) -> bool:
    return os.path.isfile(f"{folder}/.git")


def _measure(path: str, *, bounded: bool) -> tuple[int, int, bytes]:
    """Bytes, files, and a digest that changes when any file does."""
    size, count, stamp = 0, 0, 0
    for name, status in _files(path):
        size, count = size + status.st_size, count + 1
        facts = os.fsencode(f"{name} {status.st_size} {status.st_mtime_ns}")
        stamp ^= int.from_bytes(hashlib.blake2b(facts, digest_size=16).digest())
        if bounded and (size > MAX_BYTES or count > MAX_FILES):
            break
    return size, count, stamp.to_bytes(16)


def _files(path: str) -> Iterator[tuple[str, os.stat_result]]:
    try:
        status = os.lstat(path)
        names = os.listdir(path) if stat.S_ISDIR(status.st_mode) else None
    except OSError:
        return
    if names is None:
        yield path, status
    for name in names or ():
        if name != "__pycache__" and not is_cache(path, name):
            yield from _files(f"{path}/{name}")
