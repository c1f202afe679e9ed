"""Finds the work tree that a folder belongs to."""

import os
from typing import NamedTuple

from shadow.errors import GitError, UserError
from shadow.git import Git


class Project(NamedTuple):
    root: str
    git_dir: str
    object_format: str

    @property
    def state_dir(self) -> str:
        return f"{self.git_dir}/culprit-mcp"

    @property
    def common_dir(self) -> str:
        """The git directory that all work trees of the repository share."""
        if not is_linked_worktree(self.git_dir):
            return self.git_dir
        with open(f"{self.git_dir}/commondir", "rb") as file:
            return os.path.realpath(os.path.join(self.git_dir, os.fsdecode(file.read().removesuffix(b"\n"))))

    def operation_under_way(self) -> str | None:
        """The git operation whose half-finished state is on disk, if any."""
        markers = {"MERGE_HEAD": "merge", "rebase-merge": "rebase", "rebase-apply": "rebase"}
        markers |= {"CHERRY_PICK_HEAD": "cherry-pick", "REVERT_HEAD": "revert"}
        return next((name for marker, name in markers.items() if os.path.exists(f"{self.git_dir}/{marker}")), None)


def find_project(folder: str) -> Project:
    """The work tree around `folder`. A nested repository belongs to an outer tree that already records it."""
    project = outer = _nearest(folder)
    while not os.path.isdir(outer.state_dir):
        try:
            outer = _nearest(os.path.dirname(outer.root)) if outer.root != "/" else project
        except UserError:
            return project
        if outer == project:
            return project
    return outer if outer == project or _records(outer, project) else project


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
