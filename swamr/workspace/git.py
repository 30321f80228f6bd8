"""Running git so that neither the user's settings nor our own death can spoil a step.

Each git process has a session of its own and files, not pipes, for its input and output. So Ctrl-C or `kill -9` of
swamr lets it finish. It also inherits `lock_fd`, a lock that the next runner waits for before it starts.
"""

import os
import signal
import subprocess
import tempfile
from collections.abc import Collection, Iterable, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import IO

from swamr.errors import SwamrError
from swamr.processes import FORGE_TOKEN

# The hooks that our commands can set off. Those that are named in the config run whatever `core.hooksPath` says.
_EVENTS = ("reference-transaction", "post-index-change", "post-checkout", "pre-push", "pre-auto-gc")
_SETTINGS = {
    "core.hooksPath": os.devnull,
    **{f"hook.{event}.enabled": "false" for event in _EVENTS},
    "core.fsmonitor": "false",
    "core.fsync": "objects,reference",
    "core.fsyncMethod": "batch",
    "core.filesRefLockTimeout": "1000",
    "core.ignoreStat": "false",
    "core.quotePath": "false",
    "core.safecrlf": "false",
    "commit.gpgSign": "false",
    "i18n.commitEncoding": "UTF-8",
    "i18n.logOutputEncoding": "UTF-8",
    "maintenance.auto": "false",
    # Moving a task's new file because another task emptied its folder is a guess that nobody is there to confirm.
    "merge.directoryRenames": "false",
    "rerere.enabled": "false",
    "submodule.recurse": "false",
}
_OPTIONS = [word for key, value in _SETTINGS.items() for word in ("-c", f"{key}={value}")]
# Other GIT_ variables, such as those that git sets for a hook, could point our commands at the wrong repository.
_INHERITED = ("GIT_AUTHOR_", "GIT_COMMITTER_", "GIT_CONFIG_", "GIT_CEILING_", "GIT_EXEC_", "GIT_SS", "GIT_LFS_")


class GitError(SwamrError):
    """Git refused a step. The message has its own words."""


def _environment() -> dict[str, str]:
    kept = {key: value for key, value in os.environ.items() if key[:4] != "GIT_" or key.startswith(_INHERITED)}
    kept.pop(FORGE_TOKEN, None)  # Git starts filters and merge drivers.
    return {**kept, "LC_ALL": "C", "GIT_TERMINAL_PROMPT": "0", "GIT_OPTIONAL_LOCKS": "0"}


@dataclass(frozen=True)
class Git:
    """Git, as run in one folder. Call it with the arguments to get its output."""

    cwd: Path
    lock_fd: int | None = None
    env: Mapping[str, str] = field(default_factory=_environment, repr=False)
    settings: tuple[str, ...] = ()
    """Further settings, each as `key=value`."""
    checkout_fd: int | None = None
    """A lock on the checkout, which is inherited like `lock_fd`."""
    timeout: float | None = None
    """For a command that may wait for a person."""

    def at(self, path: Path, git_dir: Path) -> "Git":
        """Git for one checkout. It is named outright: were its `.git` file gone, a search would find the user's."""
        return replace(self, cwd=path, env={**self.env, "GIT_DIR": str(git_dir), "GIT_WORK_TREE": str(path)})

    def with_index(self, index: Path) -> "Git":
        return self.with_env(GIT_INDEX_FILE=str(index))

    def with_env(self, **variables: str) -> "Git":
        return replace(self, env={**self.env, **variables})

    def command(self, *args: str) -> list[str]:
        return ["git", *_OPTIONS, *(word for setting in self.settings for word in ("-c", setting)), *args]

    def __call__(self, *args: str, stdin: str = "") -> str:
        return self.run(*args, stdin=stdin)[1].removesuffix("\n")

    def fields(self, *args: str, stdin: str = "") -> list[str]:
        """The output of a command that was given `-z`."""
        return self.run(*args, stdin=stdin)[1].split("\0")[:-1]

    def ask(self, *args: str) -> str | None:
        """The output of a command whose exit code 1 means no."""
        code, output = self.run(*args, allow=(0, 1))
        return None if code else output.removesuffix("\n")

    def run(self, *args: str, stdin: str = "", allow: Collection[int] = (0,)) -> tuple[int, str]:
        with ExitStack() as files:
            output, errors = files.enter_context(_scratch()), files.enter_context(_scratch())
            source = files.enter_context(_scratch(stdin)) if stdin else subprocess.DEVNULL
            process = self._start(self.command(*args), source, output, errors)
            try:
                code = process.wait(self.timeout)
            except subprocess.TimeoutExpired:
                os.killpg(process.pid, signal.SIGKILL)
                process.wait()
                raise GitError(f"git {args[0]} did not end within {self.timeout:g} s") from None
            if code not in allow:
                raise self._failure(args[0], errors)
            output.seek(0)
            return code, os.fsdecode(output.read())

    def fast_forward_checkout(self, branch: str, old: str, new: str, *, along_with: Sequence[str]) -> None:
        """Move the branch that is checked out here from `old` to `new`, if and only if a git command succeeds.

        The branch stays locked while that command updates the files, so a commit of the user's comes wholly before or
        after. (`merge --ff-only` takes no such lock, and can drop one.) The word that ends the transaction comes from
        the command's own shell, so both halves happen even if swamr is killed between them. `FastForward` undoes what
        is left if git fails or is killed too.
        """
        ref, pipe = f"refs/heads/{branch}", subprocess.PIPE
        script = 'test "$(git symbolic-ref -q HEAD)" = "$0" && git "$@" >&2 && echo commit'
        with _scratch() as errors:
            command = ["git", *_OPTIONS, "update-ref", "-m", "swamr", "--stdin"]
            with self._start(command, pipe, pipe, errors) as transaction:
                assert transaction.stdin and transaction.stdout
                transaction.stdin.write(os.fsencode(f"start\nupdate {ref} {new} {old}\nprepare\n"))
                if b"prepare: ok\n" in transaction.stdout:
                    shell = ["/bin/sh", "-c", script, ref, *_OPTIONS, "-c", "checkout.workers=1", *along_with]
                    self._start(shell, subprocess.DEVNULL, transaction.stdin, errors).wait()
                transaction.stdin.close()
                if b"commit: ok\n" not in transaction.stdout:
                    raise self._failure(along_with[0], errors)

    def _start(
        self, command: Sequence[str], stdin: IO[bytes] | int, stdout: IO[bytes] | int, stderr: IO[bytes]
    ) -> "subprocess.Popen[bytes]":
        try:
            return subprocess.Popen(
                command,
                bufsize=0,
                cwd=self.cwd,
                env=self.env,
                stdin=stdin,
                stdout=stdout,
                stderr=stderr,
                start_new_session=True,
                pass_fds=[fd for fd in (self.lock_fd, self.checkout_fd) if fd is not None],
            )
        except OSError as error:
            raise GitError(f"cannot run git in {self.cwd}: {error.filename}: {error.strerror}") from error

    def _failure(self, verb: str, errors: IO[bytes]) -> GitError:
        errors.seek(0)
        return GitError(f"git {verb} failed in {self.cwd}: {errors.read(2000).decode(errors='replace').strip()}")


def _scratch(text: str = "") -> IO[bytes]:
    """A nameless file, in memory where the system allows: it is quicker, and works on a full disk."""
    in_memory = hasattr(os, "memfd_create")
    file = os.fdopen(os.memfd_create("git"), "r+b", 0) if in_memory else tempfile.TemporaryFile(buffering=0)  # noqa: SIM115
    if text:
        file.write(os.fsencode(text))
        file.seek(0)
    return file


def is_own_command(words: Sequence[str]) -> bool:
    """Whether a git process with this command line was started by swamr."""
    return list(words[1 : len(_OPTIONS) + 1]) == _OPTIONS


def literal(paths: Iterable[str]) -> list[str]:
    """Pathspecs that match these very paths, whatever characters they have."""
    return [f":(literal){path}" for path in paths]


def within(path: str, folders: Iterable[str]) -> bool:
    """Whether `path` is one of `folders`, or lies under one."""
    return any(path == folder or path.startswith(f"{folder}/") for folder in folders)
