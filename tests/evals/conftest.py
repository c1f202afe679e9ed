import pytest

from tests.support.evals import classifier
from tests.support.provider import Provider


@pytest.fixture
def provider():
    with Provider(classifier) as server:
        yield server
        server.shutdown()
