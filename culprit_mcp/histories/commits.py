"""The user's own commits, as a history. Their repository is only ever read."""

import os
import shutil
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

import git

from culprit_mcp.histories.checkout import Checkout
from culprit_mcp.histories.history import History, Node
from culprit_mcp.results import Change
from culprit_mcp.trees.objects import Objects
from shadow.errors import UserError
from shadow.git import NO_HOOKS, scrubbed
from shadow.project import Project
from shadow.redact import excerpt

MAX_COMMITS = 50_000  # The search keeps every commit of the range, with its changes, in memory.
_LONGEST_MESSAGE = 2000  # Characters.
_SUGGESTED_STEP_BACK = 20  # Commits.


class Repository:
    """The user's git repository.

    Only GitPython's command layer is used: its object layer cannot read SHA-256 or reftable repositories.
    """

    objects: Objects  # The scratch repository, once `lend_to` has been called.

    def __init__(self, project: Project) -> None:
        self.project = project
        # GitPython hands the process's GIT_* variables on and has no way to unset one, so env(1) does that.
        self._git = ["env"]
        for name in os.environ.keys() - scrubbed(os.environ).keys():
            self._git += ["-u", name]
        self._git += ["GIT_OPTIONAL_LOCKS=0", "git", *NO_HOOKS, "-c", "log.showSignature=false"]

    def ask(self, *args: str) -> str:
        """Git's output, or "" if it fails."""
        status, output, _ = git.Git(self.project.root).execute(
            [*self._git, *args], with_extended_output=True, with_exceptions=False
        )
        return "" if status else str(output)

    @property
    def is_shallow(self) -> bool:
        return self.ask("rev-parse", "--is-shallow-repository") == "true"

    @property
    def head(self) -> str | None:
        return self.ask("rev-parse", "--verify", "--quiet", "HEAD") or None

    @property
    def branch(self) -> str | None:
        """The full name of the branch that is checked out."""
        return self.ask("symbolic-ref", "--quiet", "HEAD") or None

    def has(self, commit: str) -> bool:
        return bool(self.ask("rev-parse", "--verify", "--quiet", f"{commit}^{{commit}}"))

    def outside_sparse_checkout(self) -> list[str]:
        entries = self.ask("ls-files", "-t", "-z").split("\0")
        return [entry.removeprefix("S ") for entry in entries if entry.startswith("S ")]

    def resolve(self, revision: str) -> str:
        commit = self.ask("rev-parse", "--verify", "--quiet", "--end-of-options", f"{revision}^{{commit}}")
        if commit:
            return commit
        if self.is_shallow:
            raise UserError(f"{revision!r} is not in this shallow clone; run `git fetch --unshallow` and try again.")
        raise UserError(f"{revision!r} is not a commit in this repository; check the name with `git log --oneline`.")

    def ends(self, good: str, bad: str) -> tuple[str, str]:
        """The two commits to search between. If `good` is on another branch, the search begins where they forked."""
        old = self.resolve(good)
        new = self.resolve(bad)
        if old == new:
            raise UserError(f"{good!r} and {bad!r} are the same commit; give --good an older one that passed.")
        fork = self.ask("merge-base", old, new)
        if fork == new:
            raise UserError(f"{good!r} is newer than {bad!r}; swap --good and --bad.")
        if not fork and self.is_shallow:
            raise UserError("This shallow clone lacks the commits between the ends; run `git fetch --unshallow`.")
        if not fork:
            raise UserError(f"{good!r} and {bad!r} have no history in common; give --good an ancestor of --bad.")
        return fork, new

    def object_folders(self) -> list[str]:
        """Where the objects of the repository and of its submodules lie."""
        common = Path(self.project.common_dir)
        folders = [common / "objects"]
        for modules in {common / "modules", Path(self.project.git_dir, "modules")}:
            for folder, subfolders, files in os.walk(modules):
                if "HEAD" in files and "objects" in subfolders:
                    folders.append(Path(folder, "objects"))
                    # Within a git directory, walk on only to its own submodules.
                    subfolders[:] = [name for name in subfolders if name == "modules"]
        return [str(folder) for folder in folders]

    def lend_to(self, objects: Objects) -> None:
        """Take `objects` as the scratch repository, and leave the user's tags and branches there for its worktrees."""
        self.objects = objects
        refs = self.ask("for-each-ref", "--format=%(objectname) %(refname)", "refs/heads", "refs/remotes", "refs/tags")
        (objects.folder / "packed-refs").write_bytes(os.fsencode("".join(f"{line}\n" for line in refs.splitlines())))
        if self.is_shallow:
            shutil.copy(f"{self.project.common_dir}/shallow", objects.folder)

    @cached_property
    def checkout(self) -> Checkout:
        # The user's objects are borrowed no sooner than they are needed, since git then touches their times.
        self.objects.borrow(self.object_folders())
        return Checkout(self.objects, self.project.root)

    def node(self, commit: str) -> Node:
        """One commit by itself, outside any history."""
        tree, *parents = self.ask("log", "-1", "--format=%T %P", commit).split()
        if not parents:
            raise UserError(f"Commit {commit[:8]} has no parent here, so it has no change to undo; name another.")
        return Node(commit, tree, (), parents[0], checkout=self.checkout)

    def describe(self, commit: str) -> Change:
        author, date, message = self.ask("log", "-1", "--format=%an%x00%aI%x00%B", commit).split("\0", 2)
        return Change(commit=commit, author=author, date=date, time=date, message=excerpt(message, _LONGEST_MESSAGE))


class _LoggedCommit(NamedTuple):
    """One line of `git log`."""

    oid: str
    tree: str
    parents: list[str]


class CommitHistory(History):
    """The commits from `good` to `bad`, with their merges and side branches."""

    def __init__(self, repository: Repository, good: str, bad: str) -> None:
        self.repository = repository
        checkout = repository.checkout
        commits = _commits_between(repository, good, bad)

        # A branch may have forked before the good end. Its fork is a state to compare with, and no suspect.
        inside = {commit.oid for commit in commits}
        outside = [parent for commit in commits for parent in commit.parents if parent not in inside]
        forks = list(dict.fromkeys([good, *outside]))
        trees = repository.ask("log", "--no-walk=unsorted", "--format=%T", *forks, "--").split()
        self.nodes = [Node(fork, tree, (), None, checkout=checkout) for fork, tree in zip(forks, trees, strict=True)]

        numbers = {fork: number for number, fork in enumerate(forks)}
        numbers |= {commit.oid: number for number, commit in enumerate(commits, len(forks))}
        for commit in commits:
            parents = tuple(numbers[parent] for parent in commit.parents)
            before = commit.parents[0] if commit.parents else None
            self.nodes.append(Node(commit.oid, commit.tree, parents, before, checkout=checkout))

    def describe(self, node: int) -> Change:
        return self.repository.describe(self.nodes[node].commit)

    def label(self, node: int) -> str:
        return f"commit {self.nodes[node].commit[:8]}"

    def further_back(self) -> str:
        good = self.nodes[0].commit
        listing = self.repository.ask("rev-list", "--first-parent", f"--max-count={_SUGGESTED_STEP_BACK + 1}", good)
        older = listing.split()[1:]
        if not older:
            return "There is no earlier commit."
        return f"Try an earlier commit, such as --good {older[-1][:8]}."


def _commits_between(repository: Repository, good: str, bad: str) -> list[_LoggedCommit]:
    """Parents first, and without `good`."""
    options = ["--topo-order", "--reverse", f"--max-count={MAX_COMMITS + 1}", "--format=%H %T %P"]
    commits = []
    for line in repository.ask("log", *options, bad, f"^{good}", "--").splitlines():
        oid, tree, *parents = line.split()
        commits.append(_LoggedCommit(oid, tree, parents))
    if len(commits) > MAX_COMMITS:
        raise UserError(f"More than {MAX_COMMITS:,} commits lie between the ends; give --good a later commit.")
    if not commits and (good != bad or not repository.has(bad)):
        raise UserError(f"The commits up to {bad[:8]} are no longer in the repository; start a new search.")
    if any(not commit.parents for commit in commits) and repository.is_shallow:
        raise UserError("This shallow clone lacks some commits between the ends; run `git fetch --unshallow`.")
    return commits
