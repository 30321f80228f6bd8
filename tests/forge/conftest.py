import pytest

from tests.forge.gitea import PROGRAM, Gitea
from tests.forge.github import GitHub
from tests.forge.openapi import DESCRIPTION
from tests.forge.team import Team
from tests.support import require
from tests.swarm.conftest import gates  # noqa: F401


@pytest.fixture(scope="session")
def gitea_server():
    require(PROGRAM.exists(), "Gitea is not installed")
    server = Gitea()
    yield server
    server.close()


@pytest.fixture
def gitea(gitea_server):
    return gitea_server.repository()


@pytest.fixture
def github(tmp_path):
    require(DESCRIPTION.exists(), "GitHub's OpenAPI description is not installed")
    forge = GitHub(tmp_path / "github")
    yield forge
    forge.close()
    assert forge.errors == []


@pytest.fixture(params=["gitea", "github"])
def forge(request):
    return request.getfixturevalue(request.param)


@pytest.fixture
def team(project, forge, monkeypatch):
    monkeypatch.setenv("SWAMR_FORGE_TOKEN", forge.token)
    yield Team(project, forge)
    project.end_processes()
