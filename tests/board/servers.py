"""Real servers for the board's tests: swamr's, in a thread or a process, and a PostgreSQL cluster."""

import os
import re
import shutil
import signal
import socket
import subprocess
import tempfile
import threading
import uuid
from datetime import UTC, datetime, timedelta
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import httpx
import uvicorn

from swamr.board.caller import Board
from swamr.board.client import BoardClient
from swamr.board.locations import BoardPaths
from swamr.server import listen
from swamr.server.access import Access
from swamr.server.app import create_app
from tests.support import wait_for

OPERATOR = "operator-token"
POSTGRES = max(Path("/usr/lib/postgresql").glob("*/bin/postgres"), default=None)


class Server:
    """The application on a loopback port, with a clock that the test can turn."""

    def __init__(self, folder, database=None, **access):
        locations = BoardPaths.find(folder / "swamr")
        self.board = Board(locations, database or str(locations.folder / "board.db"))
        self._ahead = timedelta()
        self.board.clock = lambda: datetime.now(UTC) + self._ahead
        listener = listen.bind("127.0.0.1", 0)
        self.url = listen.address(listener)
        self.app = create_app(self.board, Access(OPERATOR, **access), dashboard=False)
        self._uvicorn = uvicorn.Server(uvicorn.Config(self.app, log_config=None, access_log=False, ws="none"))
        self._thread = threading.Thread(target=self._uvicorn.run, args=[[listener]], daemon=True)
        self._thread.start()
        self.http = httpx.Client(base_url=self.url, trust_env=False, timeout=60)
        self._transport = httpx.HTTPTransport(verify=False)

    def later(self, minutes):
        self._ahead += timedelta(minutes=minutes)

    def client(self, hub, key=None):
        return BoardClient(self.url, hub, key, transport=self._transport)

    def join(self, hub, member_id, **details):
        client = self.client(hub)
        client.join(member_id, **details)
        return client

    def stop(self):
        self.http.close()
        self._transport.close()
        self._uvicorn.should_exit = True
        self._thread.join()
        self.board.close()


def serve(project, *options, env=None):
    """Start the real `swamr serve` on a free port. The process gains a `url`."""
    process = project.start("serve", "--port", 0, *options, env=env)

    def announced():
        assert process.poll() is None, process.output.read_text()
        return re.search(r"Board: (\S+)", process.output.read_text())

    process.url = wait_for(announced, 120)[1]
    return process


class Receiver(ThreadingHTTPServer):
    """Records the webhooks that reach it. `/moved` redirects, and `/slow` answers only once `release` is set."""

    def __init__(self):
        self.received = []
        self.release = threading.Event()
        super().__init__(("127.0.0.1", 0), _Recorder)
        self.url = f"http://127.0.0.1:{self.server_port}"
        threading.Thread(target=self.serve_forever, args=[0.02], daemon=True).start()


class _Recorder(BaseHTTPRequestHandler):
    def do_POST(self):
        self.server.received.append((self.path, self.rfile.read(int(self.headers["Content-Length"]))))
        if self.path == "/slow":
            self.server.release.wait(60)
        self.send_response(307 if self.path == "/moved" else 200)
        self.send_header("Location", "/elsewhere")
        self.end_headers()

    def log_message(self, *_):
        pass


class Cluster:
    """A PostgreSQL of the tests' own, on loopback. It refuses to run as root, so root runs it as `nobody`."""

    def __init__(self):
        self._folder = Path(tempfile.mkdtemp(prefix="swamr-postgres-", dir="/tmp"))
        self._as = {"cwd": self._folder, "env": {}, "user": "nobody" if os.geteuid() == 0 else None}
        if self._as["user"]:
            shutil.chown(self._folder, "nobody")
        initdb = [POSTGRES.with_name("initdb"), "-D", "data", "-U", "swamr", "-A", "trust", "-E", "UTF8", "--no-sync"]
        subprocess.run([*initdb, "--locale", "C.UTF-8"], check=True, capture_output=True, **self._as)
        with socket.create_server(("127.0.0.1", 0)) as probe:
            self._port = probe.getsockname()[1]
        self.start()

    def start(self):
        command = [POSTGRES, "-D", "data", "-h", "127.0.0.1", "-p", str(self._port), "-k", ""]
        self._process = subprocess.Popen(command, stderr=subprocess.DEVNULL, **self._as)
        ready = [POSTGRES.with_name("pg_isready"), "-q", "-h", "127.0.0.1", "-p", str(self._port), "-U", "swamr"]
        wait_for(lambda: subprocess.run(ready).returncode == 0)

    def crash(self):
        """PostgreSQL's immediate shutdown: no checkpoint, so the next start must recover from its log."""
        self._process.send_signal(signal.SIGQUIT)
        self._process.wait()

    def database(self):
        name = f"board_{uuid.uuid4().hex}"
        where = ["-h", "127.0.0.1", "-p", str(self._port), "-U", "swamr"]
        subprocess.run([POSTGRES.with_name("createdb"), *where, name], check=True)
        return f"postgresql://swamr@127.0.0.1:{self._port}/{name}"

    def remove(self):
        self.crash()
        shutil.rmtree(self._folder, ignore_errors=True)
