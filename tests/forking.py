"""Starting `swamr` as a fork of an interpreter that has done the imports, which are most of a command's cost.

A fork is a real process, with its own folder, environment, streams, signals, locks and exit code, and it runs the
installed script. The interpreter that it is forked from, the server, has one thread and never runs a command, so
forking is safe and nothing passes from one command to the next. The test's own process could promise neither.

A fork cannot show what happens while Python starts or tears down its modules. It does not inherit the test's limits or
ignored signals, it shares its hash seed with the other forks, and it is not the test's child.
"""

import atexit
import gc
import os
import pickle
import pkgutil
import runpy
import signal
import socket
import subprocess
import sys
import tempfile
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress
from importlib import import_module

# Commands import their own modules, in the order that they do for users. The others are large and seldom needed.
NOT_PRELOADED = ("swamr.__main__", "swamr.cli.", "swamr.temporal", "swamr.server.mcp")


def read_at_startup(env):
    """The variables that Python reads only as it starts, and that a fork therefore cannot change."""
    return {name: value for name, value in env.items() if name.startswith(("PYTHON", "LANG", "LC_", "TZ"))}


class ForkServer:
    """The test's side of the server, which starts on first use. Any thread may call it."""

    def __init__(self, env):
        self._env = read_at_startup(env)
        self._lock = threading.Lock()
        self._process = None

    def can_run(self, env):
        return read_at_startup(env) == self._env

    def start(self, command, *, cwd, env, stdin, stdout, stderr, start_new_session=False):
        """Like `subprocess.Popen`, for a Python script and its arguments, with an open file for each stream."""
        request = (list(map(str, command)), os.path.abspath(cwd), env, start_new_session)  # noqa: PTH100
        return Fork(self, command, self.ask("fork", request, [file.fileno() for file in (stdin, stdout, stderr)]))

    def run(self, command, *, cwd, env, input):
        """Like `subprocess.run`, capturing text."""
        with ExitStack() as files, ThreadPoolExecutor(2) as pool:
            (stdin, feed), (out, stdout), (err, stderr) = (map(files.enter_context, _pipe()) for _ in range(3))
            with stdin, stdout, stderr:
                fork = self.start(command, cwd=cwd, env=env, stdin=stdin, stdout=stdout, stderr=stderr)
            try:
                printed, said = pool.submit(out.read), pool.submit(err.read)
                with suppress(BrokenPipeError), feed:
                    feed.write(input)
                texts = printed.result(), said.result()
                return subprocess.CompletedProcess(command, fork.wait(), *texts)
            finally:
                fork.kill()

    def ask(self, verb, argument, descriptors=()):
        with self._lock:
            if not self._process:
                self._socket, theirs = socket.socketpair()
                with theirs:
                    self._process = subprocess.Popen([sys.executable, "-P", __file__], env=self._env, stdin=theirs)
            try:
                socket.send_fds(self._socket, [b"."], descriptors)
                self._socket.sendall(pickle.dumps((verb, argument)))
                return _receive(self._socket)
            except BaseException:  # After a test's timeout, say, the next caller must not get this answer.
                self.close()
                raise

    def close(self):
        if self._process:
            self._socket.close()
            self._process.wait()
            self._process = None


class Fork:
    """The part of `subprocess.Popen` that tests use. The server reaps it only in `poll`, so its id is never stale."""

    def __init__(self, server, args, pid):
        self._server = server
        self.args = args
        self.pid = pid
        self.returncode = None

    def poll(self):
        if self.returncode is None:
            self.returncode = self._server.ask("poll", self.pid)
        return self.returncode

    def wait(self, timeout=None):
        began = time.monotonic()
        while self.poll() is None:
            waited = time.monotonic() - began
            if timeout is not None and waited >= timeout:
                raise subprocess.TimeoutExpired(self.args, timeout)
            time.sleep(min(0.002 + waited / 2, 0.03))
        return self.returncode

    def send_signal(self, number):
        if self.poll() is None:
            os.kill(self.pid, number)

    def terminate(self):
        self.send_signal(signal.SIGTERM)

    def kill(self):
        self.send_signal(signal.SIGKILL)


def _pipe():
    return map(open, os.pipe(), "rw")


def _receive(connection):
    with connection.makefile("rb") as file:
        return pickle.load(file)


def _preload():
    from pydantic import BaseModel

    import swamr

    for module in pkgutil.walk_packages(swamr.__path__, "swamr."):
        if not module.name.startswith(NOT_PRELOADED):
            with suppress(Exception):  # Only the commands that import a broken module should fail.
                import_module(module.name)
    for name in ("jinja2", "jsonschema", "typer", "sqlalchemy.dialects.sqlite", "alembic.command"):
        import_module(name)
    models = BaseModel.__subclasses__()
    for model in models:
        models += model.__subclasses__()
        if model.__module__.startswith("swamr."):
            model.model_rebuild(raise_errors=False)


def _serve(connection):
    """Answer the test until it hangs up. This returns only in a fork, with what the fork is to become."""
    while True:
        sent, descriptors, _, _ = socket.recv_fds(connection, 1, 3)
        if not sent:
            os._exit(0)
        verb, argument = _receive(connection)
        if verb == "poll":
            ended, status = os.waitpid(argument, os.WNOHANG)
            answer = os.waitstatus_to_exitcode(status) if ended else None
        elif not (answer := os.fork()):
            return descriptors, *argument
        for descriptor in descriptors:
            os.close(descriptor)
        connection.sendall(pickle.dumps(answer))


def _become(descriptors, command, cwd, env, new_session):
    if new_session:
        os.setsid()
    for number, (name, descriptor) in enumerate(zip(("stdin", "stdout", "stderr"), descriptors, strict=True)):
        os.dup2(descriptor, number)
        os.close(descriptor)
        old = getattr(sys, name)  # It remembers what kind of file it was opened on.
        new = open(number, old.mode, 1 if name == "stderr" else -1, old.encoding, old.errors, "\n", closefd=False)  # noqa: SIM115
        setattr(sys, name, new)
    os.chdir(cwd)
    os.environ.update(env)
    tempfile.tempdir = None
    sys.argv = command


def _main():
    code = None

    @atexit.register  # First, so that it runs last: after the threads have been joined and the other handlers have run.
    def skip_teardown():
        if isinstance(code, int):
            sys.stdout.flush()
            sys.stderr.flush()
            os._exit(code)

    gc.disable()
    _preload()
    gc.freeze()
    gc.enable()
    assert threading.active_count() == 1, "an import started a thread, which makes forking unsafe"
    with socket.socket(fileno=os.dup(0)) as connection:
        request = _serve(connection)
    _become(*request)
    try:
        runpy.run_path(sys.argv[0], run_name="__main__")
    except SystemExit as leaving:
        code = leaving.code or 0
        raise


if __name__ == "__main__":
    _main()
