import shutil

import pytest

from tests.agents.real import real  # noqa: F401
from tests.support import require


@pytest.fixture
def bubblewrap():
    require(shutil.which("bwrap"), "bubblewrap is not installed")
