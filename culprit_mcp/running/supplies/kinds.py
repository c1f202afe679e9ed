"""Tells what an unrecorded file or folder is, by its name or by a marker in it."""

import os
from pathlib import Path

from shadow.listing import CACHE_FOLDERS, DEPENDENCY_FOLDERS

CARGO_MARKER = ".rustc_info.json"  # In a folder in which Cargo has built.
_BUILD_OUTPUT = {
    *("dist", "build", "target", "out", "obj", "_build", ".build"),
    *(".next", ".nuxt", ".svelte-kit", ".output"),
}
_CACHES = {*CACHE_FOLDERS, ".tox", ".nox", ".cache", ".vite", ".turbo", ".parcel-cache", ".gradle", ".nyc_output"}
_CACHES_IN_NODE_MODULES = (".cache", ".vite", ".vite-temp", ".vitest")
_LEFT_BY_TOOLS = {"coverage", "htmlcov", ".coverage", ".eslintcache", ".DS_Store", ".idea", ".vscode", ".git"}
_AGENT_FOLDERS = {".claude", ".codex", ".gemini", ".pi", ".opencode", ".cursor"}
_BY_PRODUCT_NAMES = _CACHES | _LEFT_BY_TOOLS | _AGENT_FOLDERS
_BY_PRODUCT_ENDINGS = (".pyc", ".o", ".obj", ".class", ".tsbuildinfo", ".log", ".pid", ".swp")


def is_build_output(path: str) -> bool:
    return os.path.basename(path) in _BUILD_OUTPUT


def is_by_product(path: str) -> bool:
    """A cache, a log or an editor's settings: something that tools leave behind, and that no check should need."""
    return path.endswith(_BY_PRODUCT_ENDINGS) or not _BY_PRODUCT_NAMES.isdisjoint(path.split("/"))


def is_cache(folder: str, name: str) -> bool:
    """Within a supplied folder, what tools write as they run and must not carry from today to an older state."""
    if name == "target":  # Cargo's, in a sibling folder.
        return os.path.exists(f"{folder}/target/CACHEDIR.TAG")
    return name in _CACHES_IN_NODE_MODULES and folder.endswith("/node_modules")


def is_copied(folder: str, name: str) -> bool:
    """Within a supplied folder. A `.git` file points back into the user's repository."""
    return name != ".git" and not is_cache(folder, name)


def is_dependency(folder: str) -> bool:
    return os.path.basename(folder) in (*DEPENDENCY_FOLDERS, "vendor") or is_python_environment(folder)


def is_python_environment(folder: str) -> bool:
    return os.path.exists(f"{folder}/pyvenv.cfg") or os.path.isdir(f"{folder}/conda-meta")


def site_packages(environment: str) -> list[Path]:
    """A Python environment's folders of packages. Most have one."""
    return sorted(Path(environment).glob("lib/*/site-packages"))


def is_git_work_tree(folder: str) -> bool:
    return os.path.isfile(f"{folder}/.git")
