"""The copy's own git repository, for checks that ask git or write to it. It is thrown away with each state."""

import os
import shutil
from contextlib import suppress
from pathlib import Path

from culprit_mcp.running.environment.surroundings import Surroundings
from culprit_mcp.trees.objects import Objects, lend
from culprit_mcp.workspace.scratch import remove
from shadow.git import PrivateGit, lay_out_repository

# A check may read the index with a library that knows none of its newer forms.
_PLAIN_INDEX = {
    "GIT_INDEX_VERSION": "2",
    "GIT_CONFIG_COUNT": "1",
    "GIT_CONFIG_KEY_0": "index.skipHash",
    "GIT_CONFIG_VALUE_0": "false",
}


def git_with_index(git_dir: str, root: Path, index: Path) -> PrivateGit:
    git = PrivateGit(git_dir, str(root))
    git.environment |= {"GIT_INDEX_FILE": str(index), **_PLAIN_INDEX}
    return git


def write_repository(
    root: Path, commit: str, *, objects: Objects, surroundings: Surroundings, index: Path, altered: list[str]
) -> None:
    """Make `root`/.git anew, with HEAD at `commit`, a copy of `index`, and the user's tags and branches.

    Git is told to overlook the `altered` files, which differ from the state only in that they lead to stand-ins.
    """
    git_dir = root / ".git"
    remove(git_dir)
    branch = surroundings.branch
    if branch:
        lay_out_repository(str(git_dir), objects.object_format, f"ref: {branch}")
        (git_dir / branch).parent.mkdir(parents=True, exist_ok=True)
        (git_dir / branch).write_text(f"{commit}\n")
    else:
        lay_out_repository(str(git_dir), objects.object_format, commit)

    borrowed = [str(objects.store)]
    if surroundings.user_objects:
        borrowed.append(surroundings.user_objects)
    lend(git_dir / "objects", borrowed)

    shutil.copyfile(index, git_dir / "index")
    if altered:
        git = git_with_index(str(git_dir), root, git_dir / "index")
        git("update-index", "--skip-worktree", "-z", "--stdin", stdin=os.fsencode("\0".join(altered)))
    for name in ("packed-refs", "shallow"):  # `Repository.lend_to` left them there.
        with suppress(FileNotFoundError):
            shutil.copyfile(objects.folder / name, git_dir / name)
