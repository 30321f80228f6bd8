import pytest

from tests.inbox.harness import Box


@pytest.fixture
def box(project):
    return Box(project)
