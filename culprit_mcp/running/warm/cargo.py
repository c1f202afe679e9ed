"""Cargo's target folder.

Crates from a registry or from git are the same in every state, and stay built. The project's own stay built only from
one state to another that differs in edits to Rust files. Otherwise they are built again, with the help of the
compiler's incremental cache, which goes by content.
"""

import os
import re
import tomllib
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from culprit_mcp.running.isolation.cargo import CONFIG_FILES
from culprit_mcp.running.isolation.cloning import clone_or_copy
from culprit_mcp.running.supplies.kinds import CARGO_MARKER
from culprit_mcp.running.supplies.scanning import entries_of, files_below, fits_limits
from culprit_mcp.running.warm.pruning import keep_only
from culprit_mcp.running.warm.step import Step
from culprit_mcp.workspace.scratch import remove

# Each holds files or folders with the hash of one unit of work in their name. A fingerprint vouches for the others.
_PARTS = (".fingerprint", "build", "deps", "examples")
_HASH = re.compile(r"-([0-9a-f]{16})(?:\.|$)")


def cool(target: Path, step: Step) -> bool:
    """Remove from `target` all that the next state cannot trust. Returns whether the rest may stay."""
    if not (target / CARGO_MARKER).exists() or any(_may_change_foreign_crates(change.path) for change in step.changes):
        return False
    manifest_goes = any(change.path.endswith("Cargo.toml") and not change.new for change in step.changes)
    if manifest_goes or not (target.parent / "Cargo.toml").exists():  # Its folder would outlive the crate.
        return False
    foreign = _foreign_crates(target.parent)
    only_edits_rust = step.only_edits_code and all(change.path.endswith(".rs") for change in step.changes)
    # A build script may read any file without saying so.
    has_build_script = any(
        _crate_of(entry.name) not in foreign
        for profile in _profiles(target)
        for entry in entries_of(f"{profile}/build")
    )
    crates = None if only_edits_rust and not has_build_script else foreign
    kept = [*_units(target, crates), *(f"{profile}/incremental" for profile in _profiles(target))]
    keep_only(str(target), [CARGO_MARKER, "CACHEDIR.TAG", *(os.path.relpath(path, target) for path in kept)], ["tmp"])
    return True


def seed(live: Path, target: Path) -> None:
    """Start `target` with the foreign crates that the user has built in `live`, unless they are too much to copy."""
    files = [file for unit in _units(live, _foreign_crates(live.parent)) for file in files_below(unit)]
    if not files or not fits_limits(sum(status.st_size for _, status in files), len(files)):
        return
    try:
        # The fingerprints come first, so that none vouches for a file which the user's Cargo is still writing.
        for file, status in files:
            copy = target / os.path.relpath(file, live)
            copy.parent.mkdir(parents=True, exist_ok=True)
            if os.path.islink(file):
                raise OSError(f"{file} may lead to the user's files")
            clone_or_copy(file, str(copy), status)
    except OSError:
        remove(target)


def _may_change_foreign_crates(path: str) -> bool:
    """Cargo takes vendored sources for unchangeable."""
    return path.endswith(CONFIG_FILES) or "rust-toolchain" in path or "vendor" in path or ".cargo-checksum" in path


def _foreign_crates(workspace: Path) -> set[str]:
    with suppress(OSError, ValueError, KeyError, TypeError):
        packages = tomllib.loads((workspace / "Cargo.lock").read_text())["package"]
        own = {package["name"] for package in packages if "source" not in package}
        return {package["name"] for package in packages} - own
    return set()


def _profiles(target: Path) -> list[Path]:
    """Such as debug, or wasm32-wasip1/release."""
    found = [*target.glob("*/.fingerprint"), *target.glob("*/*/.fingerprint")]
    return [fingerprints.parent for fingerprints in found]


def _units(target: Path, crates: set[str] | None) -> Iterator[str]:
    """The files and folders that were built for those crates, or for any."""
    for profile in _profiles(target):
        names = [entry.name for entry in entries_of(f"{profile}/.fingerprint")]
        hashes = {name.rpartition("-")[2] for name in names if crates is None or _crate_of(name) in crates}
        for part in _PARTS:
            for entry in entries_of(f"{profile}/{part}"):
                match = _HASH.search(entry.name)
                if match and match[1] in hashes:
                    yield entry.path


def _crate_of(unit: str) -> str:
    return unit.rpartition("-")[0]
