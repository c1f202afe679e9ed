import pytest
from hypothesis import settings

from tests.support.project import Project

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")


@pytest.fixture
def p(tmp_path, monkeypatch):
    """A project that is not created yet. Code that runs in this process gets its scratch HOME too."""
    project = Project(tmp_path)
    monkeypatch.setenv("HOME", str(project.home))
    monkeypatch.delenv("XDG_CONFIG_HOME", raising=False)
    return project
