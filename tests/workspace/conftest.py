import subprocess

import pytest

from swamr.config.run import Workspace
from swamr.landing.queue import Candidate, MergeQueue
from swamr.workspace.pool import WorkspacePool
from swamr.workspace.repository import Repository
from swamr.workspace.source import Source
from swamr.workspace.workspace import Rules


class Sample:
    """A repository with one commit, and the parts that a run would have for it."""

    def __init__(self, project):
        self.project, self.git, self.write, self.path = project, project.git, project.write, project.path
        self.outside = project.path.parent
        self.patches = self.outside / "patches"
        project.write("shared.txt", "one\ntwo\nthree\n")
        project.write(".gitignore", "*.log\n.env\n")
        project.write("swamr/state.json", "{}\n")
        project.write("swamr/.local/.gitignore", "*\n")
        project.commit()
        self.restart()

    def restart(self, **config):
        self.repository = Repository.discover(self.path)
        rules = Rules(Workspace(**config), ("swamr/state.json", "swamr/.local"))
        self.workspaces = WorkspacePool(Source(self.repository), self.outside / "workspaces", rules)

    def sh(self, script, cwd=None):
        done = subprocess.run(["sh", "-ec", script], cwd=cwd or self.path, capture_output=True, text=True)
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout.strip()

    def open(self, task="A", slot=1):
        return self.workspaces.open(
            slot, f"task/{task}", self.repository.tip("main"), patches=self.patches, target="main"
        )

    def attempt(self, script, task="A", slot=1):
        work = self.open(task, slot)
        self.sh(script, work.path)
        snapshot = work.commit("Work")
        work.close()
        return snapshot

    def candidate(self, task, script=None):
        head = self.attempt(script or f"echo {task} > {task}.txt", task).head
        return Candidate(task, f"attempt-{task}", f"Do {task}", "", head)

    def land(self, *candidates, check=None, target="main"):
        verdicts = MergeQueue(self.repository, self.workspaces, check=check).land(target, candidates)
        return {verdict.candidate.task_id: verdict for verdict in verdicts}

    def landed(self, target="main"):
        return self.git("log", "--reverse", "--format=%(trailers:key=Swamr-Task,valueonly)", target).split()


@pytest.fixture
def site(project):
    return Sample(project)
