"""A history of real commits, as the search sees it."""

from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from culprit_mcp.histories.commits import CommitHistory, Repository
from culprit_mcp.histories.shape import Shape
from culprit_mcp.histories.space import GitSpace
from culprit_mcp.trees.objects import Objects
from shadow.project import find_project


@contextmanager
def space_of_commits(root, good, bad="HEAD"):
    project = find_project(str(root))
    with TemporaryDirectory() as folder:
        repository = Repository(project)
        repository.lend_to(Objects(Path(folder), project.object_format, []))
        yield GitSpace(repository.objects, CommitHistory(repository, *repository.ends(good, bad)), Shape())
