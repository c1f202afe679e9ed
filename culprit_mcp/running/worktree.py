"""One reusable checkout. Before each run it holds exactly a state, and nothing of the run before."""

import os
import shutil
import stat
import subprocess
import tempfile
import time
from collections.abc import Collection, Container
from contextlib import suppress
from pathlib import Path

from culprit_mcp.running import cargo
from culprit_mcp.running.compose import ComposeProject
from culprit_mcp.running.environment import Surroundings, variables_for
from culprit_mcp.running.layers import entries_of
from culprit_mcp.running.layout import Layout
from culprit_mcp.running.mirror import Mirror
from culprit_mcp.running.outward import Outward
from culprit_mcp.running.redirects import Redirects
from culprit_mcp.running.supplies import is_by_product
from culprit_mcp.trees.objects import LINK, FileChange, Objects, is_within, lend
from culprit_mcp.workspace.scratch import make_folder, remove
from shadow.errors import GitError
from shadow.git import PrivateGit, lay_out_repository, split
from shadow.listing import glob_escaped

# The index goes into the worktree's repository, where libraries read it that know no newer form.
_PLAIN_INDEX = {
    "GIT_INDEX_VERSION": "2",
    "GIT_CONFIG_COUNT": "1",
    "GIT_CONFIG_KEY_0": "index.skipHash",
    "GIT_CONFIG_VALUE_0": "false",
}


def _holder(path: str, places: Container[str]) -> str:
    """The one of `places` in which `path` lies, or else nothing."""
    while path and path not in places:
        path = path.rpartition("/")[0]
    return path


def _names_in(folder: Path) -> set[str]:
    return {entry.name for entry in entries_of(str(folder))}


def _is_socket(path: str) -> bool:
    with suppress(OSError):
        return stat.S_ISSOCK(os.lstat(path).st_mode)
    return False


class Worktree:
    def __init__(self, objects: Objects, surroundings: Surroundings, private: Path) -> None:
        self.objects, self.surroundings, self.private = objects, surroundings, private
        self.layout = layout = Layout(surroundings, private)
        self.root, self.relocation = layout.root, layout.relocation
        self.temporary = Path(tempfile.mkdtemp(prefix="", dir=surroundings.temporary or private))
        self.compose = ComposeProject()
        self._variables = variables_for(surroundings, self.relocation, self.root, private, self.temporary)
        self._variables |= layout.installs.variables(self.relocation) | {"COMPOSE_PROJECT_NAME": self.compose.name}
        self.git = PrivateGit(objects.git.git_dir, str(self.root))
        self.git.environment |= {"GIT_INDEX_FILE": str(private / "index"), **_PLAIN_INDEX}
        self.tree: str | None = None
        live_root, home = surroundings.supplies.root, surroundings.variables.get("HOME", "")
        linked = [f"{live_root}/{path}" for path in surroundings.supplies.linked]
        self._outward = Outward(self.relocation, private / "outward", linked)
        self._mirror = Mirror(self.relocation, self._outward, self.compose)
        self.redirects = Redirects(self.root, live_root, self.relocation, home, self.compose)
        self._sources = {
            f"{self.root}/{path}": f"{surroundings.supplies.root}/{path}" for path in surroundings.supplies.copied
        }
        self._sources |= layout.outer_copies
        self._searched = [str(self.root), *layout.outer_copies, str(layout.installs.folder)]
        self._watched: dict[str, int] = {}  # With the time at which each was last written.
        self._links: dict[str, str] = {}  # The state's symbolic links, with their blobs.
        self._cargo_configs: set[str] = set()  # Of any state so far.
        self._runs = 0  # Since the checkout.
        self._touched: list[str] | None = None
        self._set_up: set[str] | None = None  # Every path that existed when the set-up had run.
        self._set_up_temporary: set[str] = set()  # What it left in TMPDIR.

    def variables_in(self, folder: str) -> dict[str, str]:
        """For a run of the state that is checked out."""
        return self._variables | cargo.own_folders(self.root, folder, self._variables, self._cargo_configs)

    def check_out(self, tree: str, commit: str) -> None:
        try:
            self._check_out(tree)
        except (GitError, OSError):  # The last run left something that cannot be cleaned.
            for place in (*self._searched, *self._outward.copies, f"{self.private}/index"):
                remove(place)
            self.tree, self._links = None, {}
            self._check_out(tree)
        self._write_repository(commit)
        self._seed_build_folders()
        self._set_up, self._runs = None, 0
        remove(self.temporary)
        (self.private / "checked-out").touch()

    def keep_set_up(self) -> None:
        self._set_up = set(self._find())
        self._set_up_temporary = _names_in(self.temporary)

    def forget_set_up(self) -> None:
        self._set_up = None

    def return_to_set_up(self, tree: str) -> bool:
        """Spare a repeat its set-up, if the last run did no more than add files."""
        kept = self._set_up
        if tree != self.tree or kept is None:
            return False
        if any(path in kept and not os.path.isdir(path) for path in self.touched()):
            return False
        present = set(self._find())
        later = (f"{self.temporary}/{name}" for name in _names_in(self.temporary) - self._set_up_temporary)
        for path in [*(present - kept), *later]:
            if not _is_socket(path):  # The set-up's daemon may have made it a moment later.
                remove(path)
        return kept <= present

    def watch(self, watched: Collection[str]) -> None:
        """Set access times back, so that a read moves them."""
        self._watched = {}
        for path in watched:
            with suppress(OSError):
                self._watched[path] = os.lstat(self.root / path).st_mtime_ns
                os.utime(self.root / path, ns=(0, self._watched[path]), follow_symlinks=False)
                if path in self.surroundings.supplies.generated and path.endswith(
                    ".py"
                ):  # Or only its bytecode is read.
                    remove((self.root / path).with_name("__pycache__"))

    def begin_run(self) -> None:
        """Mark the moment from which changes are the run's."""
        self.temporary.mkdir(exist_ok=True)
        # File times move in ticks. Waiting for the next one puts all that follows after the mark.
        begun, tick = self.private / "begun", self.private / "tick"
        begun.touch()
        tick.touch()
        while tick.stat().st_mtime_ns <= begun.stat().st_mtime_ns:
            tick.touch()
        self._touched, self._runs = None, self._runs + 1

    def read_files(self, watched: Collection[str]) -> list[str] | None:
        """Which of `watched` were read. None if none was, since the mount may not keep access times.

        A generated file counts only while it is still today's.
        """
        read = []
        for path in watched:
            with suppress(OSError):
                status = os.lstat(self.root / path)
                was_remade = path in self.surroundings.supplies.generated and status.st_mtime_ns != self._watched.get(
                    path
                )
                if status.st_atime_ns and not was_remade:
                    read.append(path)
        return read or None

    def touched(self) -> list[str]:
        """What the last run created or changed, with the folders in which it created or deleted."""
        if self._touched is None:
            self._touched = sorted(self._find("-cnewer", str(self.private / "begun")))
        return self._touched

    def changed_files(self) -> list[str]:
        """The project's files that the last run touched, made or deleted, from the root."""
        touched = set(self.touched())
        listed = self.git("ls-files", "-z", "--cached", "--others", "--exclude-standard")
        supplied = {*self.surroundings.supplies.copied, *self.surroundings.supplies.linked}
        return [
            path
            for path in dict.fromkeys(map(os.fsdecode, split(listed)))
            if not (is_within(path, supplied) or is_by_product(path))
            and (f"{self.root}/{path}" in touched or not os.path.lexists(self.root / path))
        ]

    def _check_out(self, tree: str) -> None:
        touched = []
        if self.tree and self._runs:
            # With a set-up or a repeat, more has happened since the checkout than the last run.
            touched = (
                self.touched() if self._runs == 1 else sorted(self._find("-cnewer", f"{self.private}/checked-out"))
            )
        self.layout.make_folders()
        installs = self.layout.installs
        elsewhere = [path for path in touched if not f"{path}/".startswith(f"{installs.folder}/")]
        if elsewhere != touched or not self.tree or not installs.folder.is_dir():
            installs.make(self._mirror)
        own = self._restore_supplies(elsewhere)
        for path in own:
            if os.path.islink(path) or not os.path.isdir(path) or path.endswith("/.git"):
                remove(path)
        if own:
            kept = (*self.surroundings.supplies.copied, *self.surroundings.supplies.linked)
            self._clean([f"/{glob_escaped(path)}" for path in kept])
        if touched or tree != self.tree:
            # Told the old tree too, git looks only at the files that differ.
            self.git("read-tree", "--reset", "-u", *([self.tree] if self.tree and not touched else []), tree)
            # Git re-reads every file that is as new as its index. Changed ones are found above, so it need not.
            os.utime(self.private / "index", (time.time() + 5,) * 2)
            changes = self.objects.changes(self.tree or self.objects.empty_tree, tree, renames=False)
            self._cargo_configs |= {file.path for file in changes if file.path.endswith(cargo.CONFIG_FILES)}
            self._repoint_links(changes)
            self.redirects.apply(file.path for file in changes if file.new)
            self._supply(first=self.tree is None)
        self.tree = tree

    def _restore_supplies(self, touched: list[str]) -> list[str]:
        """Returns the rest of `touched`, which is sorted."""
        sources, own = self._sources | self._outward.copies, []
        # The real folders met so far, each with the supply that holds it. Asking afresh for each path is slow at depth.
        folders: dict[str, str] = {}
        for path in touched:
            if (parent := os.path.dirname(path)) not in folders:
                if not os.path.isdir(parent) or os.path.realpath(parent) != parent:
                    continue  # Restoring a folder above has removed it, or put a link in its place.
                folders[parent] = _holder(parent, sources)
            if not (copy := path if path in sources else folders[parent]):
                own.append(path)
            elif "/__pycache__" not in path:
                self._mirror.restore(sources[copy] + path.removeprefix(copy), path)
            if os.path.isdir(path) and not os.path.islink(path):
                folders[path] = copy
        return own

    def _clean(self, kept: list[str]) -> None:
        patterns = self.private / "kept"
        patterns.write_bytes(os.fsencode("".join(f"{pattern}\n" for pattern in kept)))
        for path in split(self.git("ls-files", "-z", "--others", "--directory", f"--exclude-from={patterns}")):
            full = os.path.join(self.root, os.fsdecode(path).rstrip("/"))
            remove(full)  # A supply that goes with its folder is copied again.

    def _supply(self, *, first: bool) -> None:
        supplies = self.surroundings.supplies
        for path in supplies.linked:
            if self._has_a_place(link := self.root / path) and not os.path.lexists(link):
                link.symlink_to(f"{supplies.root}/{path}")
        for copy, source in (self._sources | self._outward.copies).items():
            if (first or not os.path.lexists(copy)) and self._has_a_place(Path(copy)):
                self._mirror.copy(source, copy)

    def _seed_build_folders(self) -> None:
        for folder in self.surroundings.supplies.configured:
            own = self.relocation.text(folder.path)
            if self._has_a_place(Path(own)):
                remove(own)
                for seed in folder.seeds():
                    copy = own + seed.removeprefix(folder.path)
                    os.makedirs(os.path.dirname(copy), exist_ok=True)
                    self._mirror.copy(seed, copy)

    def _has_a_place(self, path: Path) -> bool:
        """Make the folder for `path`, unless this state has a file or a link there."""
        with suppress(OSError):
            if path.parent.resolve() == path.parent:
                make_folder(path.parent)
                return True
        return False

    def _repoint_links(self, changes: list[FileChange]) -> None:
        """A recorded link may lead back into the live tree, or out of the project by a relative path."""
        for file in changes:
            self._links.pop(file.path, None)
            if file.new and file.new.mode == LINK:
                self._links[file.path] = file.new.oid
        for path in self._links if self.surroundings.supplies.root else ():
            link = self.root / path
            if link.is_symlink() and not self._is_turned(link):
                written = os.readlink(link)
                wanted = self._mirror.link_target(f"{self.surroundings.supplies.root}/{path}", written)
                if os.path.normpath(link.parent / written) != wanted:
                    link.unlink()
                    link.symlink_to(wanted)

    def _is_turned(self, link: Path) -> bool:
        return link.is_symlink() and link.readlink().is_relative_to(self.private)

    def _write_repository(self, commit: str) -> None:
        """A throwaway repository with the user's tags and branches, for checks that ask git or write to it."""
        git_dir, branch = self.root / ".git", self.surroundings.branch
        remove(git_dir)
        lay_out_repository(str(git_dir), self.objects.object_format, f"ref: {branch}" if branch else commit)
        if branch:
            (git_dir / branch).parent.mkdir(parents=True, exist_ok=True)
            (git_dir / branch).write_text(f"{commit}\n")
        lend(git_dir / "objects", [self.objects.store, *filter(None, [self.surroundings.user_objects])])
        shutil.copyfile(self.private / "index", git_dir / "index")
        turned = [path for path in self._links if self._is_turned(self.root / path)]
        if hidden := [*self.redirects.rewritten, *turned]:  # To git in the copy, these are as the state has them.
            own = PrivateGit(str(git_dir), str(self.root))
            own.environment |= {"GIT_INDEX_FILE": str(git_dir / "index"), **_PLAIN_INDEX}
            own("update-index", "--skip-worktree", "-z", "--stdin", stdin=os.fsencode("\0".join(hidden)))
        for name in ("packed-refs", "shallow"):
            with suppress(FileNotFoundError):
                shutil.copyfile(self.objects.folder / name, git_dir / name)

    def _find(self, *tests: str) -> list[str]:
        """find(1) walks a large tree several times faster than Python does."""
        places = [*self._searched, str(self._outward.folder)]
        command = ["find", *places, "-path", f"{self.root}/.git", "-prune", "-o", *tests, "-print0"]
        return list(map(os.fsdecode, split(subprocess.run(command, capture_output=True, process_group=0).stdout)))
