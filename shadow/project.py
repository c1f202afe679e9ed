"""Finds the work tree that a folder belongs to."""

import os
from typing import NamedTuple

from shadow.errors import GitError, UserError
from shadow.git import Git

# What git leaves in its directory during each operation.
_OPERATION_MARKERS = {
    "MERGE_HEAD": "merge",
    "rebase-merge": "rebase",
    "rebase-apply": "rebase",
    "CHERRY_PICK_HEAD": "cherry-pick",
    "REVERT_HEAD": "revert",
}


class Project(NamedTuple):
    """One of the user's git work trees."""

    root: str
    git_dir: str
    object_format: str  # "sha1" or "sha256".

    @property
    def state_dir(self) -> str:
        """The folder of our store."""
        return f"{self.git_dir}/culprit-mcp"

    @property
    def auto_board(self) -> str:
        """A file that exists only while an automatic search runs, or its answer waits for the agent."""
        return f"{self.state_dir}/auto-board.json"

    @property
    def common_dir(self) -> str:
        """The git directory that all work trees of the repository share."""
        if not is_linked_worktree(self.git_dir):
            return self.git_dir
        with open(f"{self.git_dir}/commondir", "rb") as file:
            return os.path.realpath(os.path.join(self.git_dir, os.fsdecode(file.read().removesuffix(b"\n"))))

    def operation_under_way(self) -> str | None:
        """The git operation whose half-finished state is on disk, if any."""
        for marker, operation in _OPERATION_MARKERS.items():
            if os.path.exists(f"{self.git_dir}/{marker}"):
                return operation
        return None


def find_project(folder: str) -> Project:
    """The work tree around `folder`. A nested repository belongs to an outer tree that already records it."""
    project = _nearest(folder)
    if os.path.isdir(project.state_dir):
        return project
    outer = _outer_tree_with_a_store(project)
    if outer and _records(outer, project):
        return outer
    return project


def _outer_tree_with_a_store(project: Project) -> Project | None:
    outer = project
    while outer.root != "/":
        try:
            outer = _nearest(os.path.dirname(outer.root))
        except UserError:
            return None
        if outer == project:
            return None
        if os.path.isdir(outer.state_dir):
            return outer
    return None


def nearest_root(path: str) -> str | None:
    """The closest folder at or above `path` that has a `.git`. Unlike `find_project`, it starts no process."""
    while not os.path.lexists(f"{path}/.git"):
        if path == os.path.dirname(path):
            return None
        path = os.path.dirname(path)
    return path


def user_receipt() -> str:
    """The file in which `install --user` keeps what it did."""
    state = os.path.expanduser(os.environ.get("XDG_STATE_HOME") or "~/.local/state")
    return os.path.abspath(f"{state}/culprit-mcp/installed.json")


def is_linked_worktree(git_dir: str) -> bool:
    return os.path.exists(f"{git_dir}/commondir")


def _records(outer: Project, inner: Project) -> bool:
    """Whether the snapshots of `outer` hold the files of `inner`."""
    if is_linked_worktree(inner.git_dir) or is_too_broad(outer.root):
        return False
    try:
        Git(outer.root)("check-ignore", "--quiet", inner.root)
    except GitError:  # Exit 1: not ignored.
        return True
    return False


def is_too_broad(root: str) -> bool:
    return root in ("/", os.path.realpath(os.path.expanduser("~")))


def _nearest(folder: str) -> Project:
    """The innermost work tree around `folder`."""
    git = Git(folder)
    questions = ("--show-toplevel", "--absolute-git-dir", "--show-object-format")
    try:
        answers = git.line("rev-parse", *questions).split("\n")
        if len(answers) != len(questions):  # A path holds a line break.
            answers = [git.line("rev-parse", question) for question in questions]
    except GitError as error:
        if "not a git repository" in str(error) or "work tree" in str(error):
            raise UserError(f"{folder} is not in a git work tree; change to your project, or run `git init`.") from None
        raise UserError(f"git cannot open {folder} ({error}); mend that and try again.") from None
    return Project(*answers)
