import os

import pytest
from hypothesis import HealthCheck, settings

from tests.forking import ForkServer
from tests.support import Project

settings.register_profile(
    "seeded", derandomize=True, deadline=None, database=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")

INHERITED = {"PATH", "LANG", "TMPDIR"}


def pytest_addoption(parser):
    parser.addoption("--executable", action="store_true", help="run every swamr command as the executable, not a fork")


@pytest.fixture(scope="session", autouse=True)
def fork_server(request):
    if not request.config.getoption("executable"):
        Project.forks = ForkServer({name: os.environ[name] for name in INHERITED & os.environ.keys()})
        request.addfinalizer(Project.forks.close)


@pytest.fixture(autouse=True)
def scratch_environment(tmp_path_factory, monkeypatch):
    """No test sees this machine's home folder, git settings, keys or model variables."""
    for name in os.environ.keys() - INHERITED:
        if not name.startswith(("PYTEST_", "SWAMR_TEST_")):
            monkeypatch.delenv(name)
    home = tmp_path_factory.mktemp("home")
    (home / ".gitconfig").write_text(
        "[user]\nname = Test\nemail = test@example.invalid\n[init]\ndefaultBranch = main\n"
    )
    monkeypatch.setenv("HOME", str(home))
    monkeypatch.setenv("GIT_CONFIG_NOSYSTEM", "1")
    monkeypatch.setenv("PATH", Project.PATH)


@pytest.fixture
def project(tmp_path):
    """An empty folder to run the real command in."""
    made = Project(tmp_path / "project")
    yield made
    made.end_processes()
