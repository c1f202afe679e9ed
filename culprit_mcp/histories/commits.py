"""The user's own commits, as a history. Their repository is only ever read."""

import os
import shutil
from functools import cached_property
from pathlib import Path

import git

from culprit_mcp.histories.checkout import Checkout
from culprit_mcp.histories.history import History, Node
from culprit_mcp.results import Change
from culprit_mcp.trees.objects import Objects
from shadow.errors import UserError
from shadow.git import NO_HOOKS, scrubbed
from shadow.project import Project
from shadow.redact import excerpt

MAX_COMMITS = 50_000


class Repository:
    """GitPython's command layer: its object layer cannot read SHA-256 or reftable repositories."""

    objects: Objects  # The scratch repository, once `lend_to` has been called.

    def __init__(self, project: Project) -> None:
        self.project = project
        # GitPython hands the process's GIT_* variables on, and has no way to unset one.
        unset = [word for name in os.environ.keys() - scrubbed(os.environ).keys() for word in ("-u", name)]
        self._git = ["env", *unset, "GIT_OPTIONAL_LOCKS=0", "git", *NO_HOOKS, "-c", "log.showSignature=false"]

    def ask(self, *args: str) -> str:
        """Git's answer, or nothing when it has none."""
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
        return [entry[2:] for entry in entries if entry.startswith("S ")]

    def resolve(self, revision: str) -> str:
        if commit := self.ask("rev-parse", "--verify", "--quiet", "--end-of-options", f"{revision}^{{commit}}"):
            return commit
        if self.is_shallow:
            raise UserError(f"{revision!r} is not in this shallow clone; run `git fetch --unshallow` and try again.")
        raise UserError(f"{revision!r} is not a commit in this repository; check the name with `git log --oneline`.")

    def ends(self, good: str, bad: str) -> tuple[str, str]:
        """The two commits to search between. A good commit on another branch stands for the fork."""
        old, new = self.resolve(good), self.resolve(bad)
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
            for folder, inner, files in os.walk(modules):
                if "HEAD" in files and "objects" in inner:
                    folders.append(Path(folder, "objects"))
                    inner[:] = {"modules"} & set(inner)
        return list(map(str, folders))

    def lend_to(self, objects: Objects) -> None:
        """Give a scratch repository's worktrees the names of tags and branches."""
        self.objects = objects
        refs = self.ask("for-each-ref", "--format=%(objectname) %(refname)", "refs/heads", "refs/remotes", "refs/tags")
        (objects.folder / "packed-refs").write_bytes(os.fsencode("".join(f"{line}\n" for line in refs.splitlines())))
        if self.is_shallow:
            shutil.copy(f"{self.project.common_dir}/shallow", objects.folder)

    @cached_property
    def checkout(self) -> Checkout:
        """Only from here on does the scratch repository read the user's objects, since git touches their times."""
        self.objects.borrow(self.object_folders())
        return Checkout(self.objects, self.project.root)

    def node(self, commit: str) -> Node:
        tree, *parents = self.ask("log", "-1", "--format=%T %P", commit).split()
        if not parents:
            raise UserError(f"Commit {commit[:8]} has no parent here, so it has no change to undo; name another.")
        return Node(commit, tree, (), parents[0], checkout=self.checkout)

    def describe(self, commit: str) -> Change:
        author, date, message = self.ask("log", "-1", "--format=%an%x00%aI%x00%B", commit).split("\0", 2)
        return Change(commit=commit, author=author, date=date, time=date, message=excerpt(message, 2000))


class CommitHistory(History):
    def __init__(self, repository: Repository, good: str, bad: str) -> None:
        self.repository, checkout = repository, repository.checkout
        options = ["--topo-order", "--reverse", f"--max-count={MAX_COMMITS + 1}", "--format=%H %T %P"]
        rows = [line.split() for line in repository.ask("log", *options, bad, f"^{good}", "--").splitlines()]
        if len(rows) > MAX_COMMITS:
            raise UserError(f"More than {MAX_COMMITS:,} commits lie between the ends; give --good a later commit.")
        if not rows and (good != bad or not repository.has(bad)):
            raise UserError(f"The commits up to {bad[:8]} are no longer in the repository; start a new search.")
        if any(len(row) == 2 for row in rows) and repository.is_shallow:
            raise UserError("This shallow clone lacks some commits between the ends; run `git fetch --unshallow`.")
        # A branch may have forked before the good end. Its fork is a state to compare with, and no suspect.
        inside = {row[0] for row in rows}
        forks = list(dict.fromkeys([good, *(parent for row in rows for parent in row[2:] if parent not in inside)]))
        trees = repository.ask("log", "--no-walk=unsorted", "--format=%T", *forks, "--").split()
        self.nodes = [
            Node(commit, tree, (), None, checkout=checkout) for commit, tree in zip(forks, trees, strict=True)
        ]
        index = {commit: number for number, commit in enumerate([*forks, *(row[0] for row in rows)])}
        for commit, tree, *parents in rows:
            above = tuple(index[parent] for parent in parents)
            self.nodes.append(Node(commit, tree, above, parents[0] if parents else None, checkout=checkout))

    def describe(self, node: int) -> Change:
        return self.repository.describe(self.nodes[node].commit)

    def label(self, node: int) -> str:
        return f"commit {self.nodes[node].commit[:8]}"

    def further_back(self) -> str:
        good = self.nodes[0].commit
        older = self.repository.ask("rev-list", "--first-parent", "--max-count=21", good).split()[1:]
        return f"Try an earlier commit, such as --good {older[-1][:8]}." if older else "There is no earlier commit."
