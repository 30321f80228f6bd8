import subprocess

import pytest

from swamr.landing.queue import Candidate, MergeQueue
from swamr.workspace.pool import WorktreePool
from swamr.workspace.repository import Repository


class Sample:
    """A repository with one commit, and the parts that a run would have for it."""

    def __init__(self, project):
        self.project, self.git, self.write, self.path = project, project.git, project.write, project.path
        project.write("shared.txt", "one\ntwo\nthree\n")
        project.write(".gitignore", "*.log\n.env\n")
        project.write("swamr/state.json", "{}\n")
        project.write("swamr/.local/.gitignore", "*\n")
        project.commit()
        self.restart()

    def restart(self, copy_files=()):
        self.repository = Repository.discover(self.path)
        private = ["swamr/state.json", "swamr/.local"]
        folder = self.path / "swamr/.local/worktrees"
        self.worktrees = WorktreePool(self.repository, folder, private=private, copy_files=copy_files)

    def sh(self, script, cwd=None):
        done = subprocess.run(["sh", "-ec", script], cwd=cwd or self.path, capture_output=True, text=True)
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout.strip()

    def open(self, task="A", slot=0):
        return self.worktrees.open(slot, f"task/{task}", self.repository.tip("main"))

    def attempt(self, script, task="A", slot=0):
        worktree = self.open(task, slot)
        self.sh(script, worktree.path)
        snapshot = worktree.commit("Work")
        worktree.close()
        return snapshot

    def candidate(self, task, script=None):
        head = self.attempt(script or f"echo {task} > {task}.txt", task).head
        return Candidate(task, f"attempt-{task}", f"Do {task}", "", head)

    def land(self, *candidates, check=None, target="main"):
        verdicts = MergeQueue(self.repository, self.worktrees, check=check).land(target, candidates)
        return {verdict.candidate.task_id: verdict for verdict in verdicts}

    def landed(self, target="main"):
        return self.git("log", "--reverse", "--format=%(trailers:key=Swamr-Task,valueonly)", target).split()


@pytest.fixture
def site(project):
    return Sample(project)
