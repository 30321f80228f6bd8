"""Running the repository's commit hooks on a task's work, in its workspace and its sandbox, as `git commit` would."""

import shlex
from collections.abc import Mapping
from dataclasses import dataclass

from swamr.attempt.preparation import Shell
from swamr.files import MIB, read_text
from swamr.workspace.commit_rules import CHECK_MESSAGE, PRE_COMMIT, PREPARE_MESSAGE
from swamr.workspace.messages import without_records
from swamr.workspace.work import Snapshot, Work

# One formatter's changes may give another more to do.
_ROUNDS = 3
_PROPOSE = 'To change the message, write the whole of a new one as "commit_message" in result.json.'


@dataclass
class CommitHooks:
    """After `run`, `snapshot` has what the hooks changed, and `message` is as they left it."""

    commands: Mapping[str, str]
    work: Work
    shell: Shell
    timeout: float
    snapshot: Snapshot
    message: str

    def run(self) -> str | None:
        """Return a hook's complaint."""
        try:
            return self._on_files() or self._on_message()
        finally:
            self.work.show_commit(self.snapshot.head)

    def _on_files(self) -> str | None:
        """Many formatters fail when they change a file, and pass the next time."""
        failure = None
        for _ in range(_ROUNDS * (PRE_COMMIT in self.commands)):
            self.work.show_staged()
            failure = self._run(PRE_COMMIT)
            if self.shell.control.cancel.is_set():  # It may have stopped halfway through a file.
                return failure or "interrupted"
            before, self.snapshot = self.snapshot, self.work.amend(self.snapshot, "Changes by the pre-commit hook")
            if not failure or self.snapshot.head == before.head:
                break
        return failure

    def _on_message(self) -> str | None:
        self.work.show_staged()
        file = self.work.path / ".git" / "COMMIT_EDITMSG"
        file.write_text(self.message, encoding="utf-8")
        if failure := self._run(PREPARE_MESSAGE, str(file), "message") or self._run(CHECK_MESSAGE, str(file)):
            return f"{failure}\nThe message was:\n\n{without_records(self.message)}\n\n{_PROPOSE}"
        edited = read_text(file, MIB)
        # Hooks add comments for a person's editor, which git would take out afterwards.
        own = self.message.split("\n")
        self.message = "\n".join(line for line in edited.split("\n") if line in own or not line.startswith("#"))
        return None

    def _run(self, name: str, *args: str) -> str | None:
        """A hook manager may have to download its tools, so a hook is not kept off the network as a check is."""
        if name not in self.commands:
            return None
        command = f"{self.commands[name]} -- {shlex.join(args)}".strip()
        failure = self.shell([command], self.timeout)
        return failure and failure.replace(f"`{command[:500]}`", f"The repository's {name} hook", 1)
