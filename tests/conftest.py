import gc
import os
import signal
import sys
import tempfile
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

from tests.forking import ForkServer
from tests.support import Project

settings.register_profile(
    "seeded", derandomize=True, deadline=None, database=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")

INHERITED = {"PATH", "LANG", "TMPDIR"}

# Without this cache, each worker rewrites the asserts of every test file on every run.
sys.dont_write_bytecode = False

# `nohup`, or a script's `&`, ignores these. The commands that the tests send them to would inherit that.
for number, handler in {signal.SIGHUP: signal.SIG_DFL, signal.SIGINT: signal.default_int_handler}.items():
    if signal.getsignal(number) is signal.SIG_IGN:
        signal.signal(number, handler)


def pytest_addoption(parser):
    parser.addoption("--executable", action="store_true", help="run every swamr command as the executable, not a fork")


@pytest.hookimpl(wrapper=True, optionalhook=True)
def pytest_xdist_auto_num_workers():
    """One more than there are cores, because tests spend about a quarter of their time waiting."""
    return (yield) + 1


@pytest.hookimpl(wrapper=True)
def pytest_collection():
    """Imports make many objects and no garbage, so the collector is spared them, now and during the tests."""
    gc.disable()
    try:
        return (yield)
    finally:
        gc.freeze()
        gc.set_threshold(50_000)
        gc.enable()


@pytest.fixture(scope="session", autouse=True)
def fork_server(request):
    if not request.config.getoption("executable"):
        Project.forks = ForkServer({name: os.environ[name] for name in INHERITED & os.environ.keys()})
        request.addfinalizer(Project.forks.close)


@pytest.fixture(scope="session")
def homes(tmp_path_factory):
    """They have a folder of their own, because `mktemp` lists all the others each time."""
    return tmp_path_factory.mktemp("homes")


@pytest.fixture(autouse=True)
def scratch_environment(homes, monkeypatch):
    """No test sees this machine's home folder, git settings, keys or model variables."""
    for name in os.environ.keys() - INHERITED:
        if not name.startswith(("PYTEST_", "SWAMR_TEST_")):
            monkeypatch.delenv(name)
    home = Path(tempfile.mkdtemp(dir=homes))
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
