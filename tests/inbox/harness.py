"""A project with a drop folder, served by the real command or, for breadth, by a run in this process."""

import json

from swamr.cli.init import init_inbox
from swamr.pipeline.api import Pipeline
from swamr.runner.context import Context, Options
from swamr.runner.hooks import LocalBackend
from swamr.wiring import build_run

SAY_DONE = """echo '{"status": "succeeded"}' > "$ALLUVIUM_AGENT_DIR/result.json"\n"""
# Lands a copy of the item's files, as one file that is named for the task.
COPY = 'find "$SWAMR_TASK_DIR" -maxdepth 1 -type f -exec cat {} + > "$SWAMR_TASK_ID.txt"\n'


class Box:
    def __init__(self, project):
        self.project = project
        self.tasks = project.path / "swamr" / "tasks"
        self.inbox = self.tasks / "inbox"
        self.said = []

    def set_up(self, agent=None, config="", inbox="inbox_settle_seconds = 0", git=True):
        self.project.configure(f"{config}\n[inbox]\n{inbox}\n", agent)
        init_inbox(self.project.path / "swamr", force=False)
        if git:
            self.project.write(".gitignore", "swamr/state.json\n")
            self.project.commit()
        return self

    def put(self, name, text="Please do this.\n"):
        draft = self.inbox / ".draft.tmp"
        draft.write_text(text)
        draft.rename(self.inbox / name)

    def drain(self, backend=LocalBackend):
        pipeline = Pipeline(self.project.path / "swamr")
        options = Options(inbox_settle_seconds=pipeline.config.inbox.inbox_settle_seconds)
        return build_run(Context(pipeline, options, self.said.append), backend=backend).execute()

    def held(self, place):
        """The folders in a place, by name."""
        return sorted(path for path in (self.tasks / place).iterdir() if path.is_dir())

    def only(self, place):
        (folder,) = self.held(place)
        return folder

    def reason(self, folder):
        return folder.with_name(f"{folder.name}.reason.txt").read_text()

    def move_back(self, folder):
        folder.rename(self.inbox / folder.name)

    def landed(self):
        return self.project.git("log", "--format=%(trailers:key=Swamr-Task,valueonly)").split()


def agent_json(folder, name):
    return json.loads((folder / ".agent" / name).read_text())
