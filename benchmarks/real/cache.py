"""What is downloaded, installed or found once, and then shared by all trials."""

import fcntl
import hashlib
import os
import shutil
import subprocess
import sys
import tarfile
from functools import cache
from pathlib import Path


def _main_work_tree():
    """So that all work trees of the repository share one cache."""
    root = Path(__file__).parents[2]
    asked = subprocess.run(["git", "rev-parse", "--git-common-dir"], cwd=root, capture_output=True, text=True)
    return (root / (asked.stdout.strip() or ".git")).parent


CACHE = Path(os.environ.get("BENCHMARK_CACHE") or _main_work_tree() / ".cache/real").resolve()


def cached(name, inputs, fill):
    """The folder that `fill` makes for these inputs. Of several processes, one fills it while the others wait."""
    digest = hashlib.sha256(repr(inputs).encode()).hexdigest()[:12]
    folder = CACHE / f"{name}-{digest}"
    folder.parent.mkdir(parents=True, exist_ok=True)
    with open(f"{folder}.lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not folder.exists():
            draft = Path(f"{folder}.draft")
            shutil.rmtree(draft, ignore_errors=True)
            draft.mkdir()
            fill(draft)
            draft.rename(folder)
    return folder


def run_tool(*argv, cwd):
    """Run a package manager with the user's own settings, which say where the registries are."""
    done = subprocess.run(list(map(str, argv)), cwd=cwd, capture_output=True, text=True)
    if done.returncode:
        raise RuntimeError(f"{done.args} failed:\n{done.stderr}")


@cache
def release(package, version):
    """The bytes of each of a release's files, without those that packaging made."""

    def download(folder):
        if package.registry == "npm":
            run_tool("npm", "pack", f"{package.name}@{version}", cwd=folder)
        else:
            source_only = ["--no-deps", "--no-binary", package.name]
            run_tool(sys.executable, "-m", "pip", "download", *source_only, f"{package.name}=={version}", cwd=folder)

    (archive,) = cached(f"releases/{package.name}", version, download).iterdir()
    files = {}
    with tarfile.open(archive) as members:
        for member in members:
            path = member.name.partition("/")[2]
            is_made = path == "PKG-INFO" or ".egg-info/" in path or path.startswith(package.built)
            if member.isfile() and not is_made:
                files[path] = members.extractfile(member).read()
    return files


def node_modules(name, needs):
    def install(folder):
        (folder / "package.json").write_text("{}")
        run_tool("npm", "install", "--ignore-scripts", "--no-audit", "--no-fund", *needs, cwd=folder)

    return cached(f"installed/{name}", needs, install) / "node_modules"
