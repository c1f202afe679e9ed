"""Fetches the commits that a CI job's checkout lacks. It moves no branch, and touches no file of the work tree."""

from contextlib import suppress

from culprit_mcp.histories.checkout import fetching_git
from culprit_mcp.histories.commits import Repository
from shadow.errors import GitError, UserError

# Most pull requests lie within the first step, and a whole history can be gigabytes.
_STEPS = ("--deepen=64", "--deepen=1024", "--unshallow")
_FETCH = ("-c", "maintenance.auto=false", "-c", "gc.auto=0", "fetch", "--no-tags", "--no-write-fetch-head")
_FETCH_OPTIONS = ("--recurse-submodules=no", "--refmap=")


class Deepener:
    """Finds the base of a range, here or on the remote, and gets the history from there to the head."""

    def __init__(self, repository: Repository) -> None:
        self._repository = repository
        self._git = fetching_git(repository.project.root)
        remotes = repository.ask("remote").split()
        self._remote = "origin" if "origin" in remotes else next(iter(remotes), None)
        self._trouble = "there is no remote"
        self.has_deepened = False

    def base_with_history(self, base: str, head: str) -> str:
        """The commit that `base` names. `head` is a commit's id."""
        repository = self._repository
        wanted = self._local(base) or self._on_the_remote(base)
        if wanted and not repository.has(wanted) and not repository.is_shallow:
            self._fetch([wanted])
        for step in _STEPS:
            commit = self._local(wanted or base)
            if not repository.is_shallow or (commit and self._is_complete(commit, head)):
                break
            # The remote does not know a head that was made here, such as a trial merge.
            tips = [[*filter(None, [wanted]), head], [wanted] if wanted else []]
            if not any(self._fetch(own, step) for own in tips):
                break
            self.has_deepened = True
        commit = self._local(wanted or base)
        if repository.is_shallow and not (commit and self._is_complete(commit, head)):
            raise UserError(
                f"This shallow clone lacks the commits back to {base!r}, and they cannot be fetched ({self._trouble}); "
                "run `git fetch --unshallow`, or check out with `fetch-depth: 0`."
            )
        if not commit:
            raise UserError(
                f"{base!r} is no commit, here or on a remote; give --base a branch, a tag or a commit's id."
            )
        return commit

    def _local(self, revision: str) -> str | None:
        """A checkout in CI mostly has a branch only as the remote's."""
        for name in (revision, f"refs/remotes/{self._remote}/{revision}"):
            if commit := self._repository.ask(
                "rev-parse", "--verify", "--quiet", "--end-of-options", f"{name}^{{commit}}"
            ):
                return commit
        return None

    def _on_the_remote(self, revision: str) -> str | None:
        """The id of what the remote has by that name."""
        if not self._remote:
            return None
        if len(revision) in (40, 64) and not revision.strip("0123456789abcdef"):
            return revision
        name = revision.removeprefix("refs/remotes/").removeprefix(f"{self._remote}/")
        with suppress(GitError):
            refs = [f"refs/heads/{name}", f"refs/tags/{name}", name]
            listing = self._git("ls-remote", "--end-of-options", self._remote, *refs).decode(errors="replace")
            ids = {ref: oid for oid, ref in (line.split("\t") for line in listing.splitlines())}
            return next((ids[ref] for ref in refs if ref in ids), None)
        return None

    def _is_complete(self, base: str, head: str) -> bool:
        """Whether every commit between the two is here with its parents."""
        ask = self._repository.ask
        return bool(ask("merge-base", base, head)) and not ask("rev-list", "--max-parents=0", head, f"^{base}", "--")

    def _fetch(self, commits: list[str], *options: str) -> bool:
        if not self._remote:
            return False
        try:
            self._git(*_FETCH, *_FETCH_OPTIONS, *options, "--end-of-options", self._remote, *(commits or ["HEAD"]))
        except GitError as error:
            self._trouble = str(error)
            return False
        return True
