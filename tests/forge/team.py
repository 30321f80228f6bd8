"""A project whose remote is a forge with a protected main, and a colleague's clone of it."""

import pytest

from tests.support import Project, wait_for
from tests.swarm.harness import prepare

only_github = pytest.mark.parametrize("forge", ["github"], indirect=True)
only_gitea = pytest.mark.parametrize("forge", ["gitea"], indirect=True)

# It keeps each prompt beside the project, and resolves a conflict by keeping both sides.
AGENT = """
    cat > "$SWAMR_DIR/../../prompt-$SWAMR_TASK_ID-$SWAMR_ATTEMPT"
    if grep -qs '^<<<<<<<' *.txt; then sed -i '/^[<=>|]\\{7\\}/d' *.txt; exit; fi
    echo "$SWAMR_TASK_ID $SWAMR_ATTEMPT" >> "$SWAMR_TASK_ID.txt"
"""


class Team:
    def __init__(self, project, forge):
        self.project, self.forge = project, forge
        self.colleague = Project(project.path.parent / "colleague")

    def settings(self, more=""):
        return f'[forge]\nkind = "{self.forge.kind}"\npoll_seconds = 0.5\n{more}\n'

    def begin(self, needs, agent=AGENT, config=""):
        """`config` continues the [forge] table."""
        prepare(self.project, needs, agent, self.settings(config))
        self.publish()
        return self.project

    def publish(self):
        self.project.git("remote", "add", "origin", self.forge.url)
        self.project.git("push", "-q", self.forge.url_for_people, "main")
        self.project.git("update-ref", "refs/remotes/origin/main", "main")
        self.colleague.git("clone", "-q", self.forge.url_for_people, ".")
        self.forge.protect()

    def run(self, *args, **options):
        done = self.project.swamr("run", "--pr", *args, **options)
        return done.stdout + done.stderr

    def prompt(self, task, attempt=1):
        return (self.project.path.parent / f"prompt-{task}-{attempt}").read_text()

    def tip(self, branch):
        self.colleague.git("fetch", "-q", "origin")
        return self.colleague.git("rev-parse", f"origin/{branch}")

    def files(self, branch):
        """The text files of a branch on the forge."""
        names = self.colleague.git("ls-tree", "--name-only", tip := self.tip(branch)).split()
        return {name[:-4]: self.colleague.git("show", f"{tip}:{name}") for name in names if name.endswith(".txt")}

    def push(self, branch, name, text, start=None):
        """The colleague commits a file. With a `start`, that is a forced push."""
        self.colleague.git("checkout", "-q", "--detach", start or self.tip(branch))
        self.colleague.write(name, text)
        self.colleague.commit(f"Write {name}")
        self.colleague.git("push", "-q", "origin", f"{'+' * bool(start)}HEAD:refs/heads/{branch}")
        return self.colleague.git("rev-parse", "HEAD")

    def move_main(self, name, text):
        """As main is protected, this takes a pull request."""
        self.push("side", name, text, start=self.tip("main"))
        self.forge.merge(self.forge.open("side"))

    def wait(self, process, condition):
        def holds():
            assert process.poll() is None, process.output.read_text()
            return condition()

        return wait_for(holds, 240)
