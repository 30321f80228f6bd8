"""A real Temporal development server on loopback, a git remote, and worker processes with clones of their own."""

import json
import socket
import subprocess
import textwrap

from tests.support import TOOLS, Project, wait_for

TEMPORAL = TOOLS / "temporal" / "bin" / "temporal"


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


class Cluster:
    def __init__(self, folder):
        self.machines = Project(folder)
        self.remote = folder / "remote.git"
        self.machines.git("init", "-q", "--bare", str(self.remote))
        self.port = free_port()
        self.address = f"127.0.0.1:{self.port}"
        self.options = ("--temporal", self.address, "--remote", str(self.remote))
        self.server = None
        self.server_log = folder / "temporal.log"

    def start_server(self):
        database = self.machines.path / "temporal.db"
        command = [TEMPORAL, "server", "start-dev", "--headless", "--ip", "127.0.0.1", "--port", str(self.port)]
        with self.server_log.open("w") as log:
            self.server = subprocess.Popen(
                [*command, "--db-filename", database, "--namespace", "team"], stdout=log, stderr=log
            )
        wait_for(lambda: self.cli("operator", "namespace", "describe", "--namespace", "default").returncode == 0, 120)

    def kill_server(self):
        server, self.server = self.server, None
        assert server.poll() is None, f"Temporal ended by itself ({server.returncode}):\n{self.server_log.read_text()}"
        server.kill()
        server.wait()

    def cli(self, *args):
        return subprocess.run([TEMPORAL, *args, "--address", self.address], capture_output=True, text=True)

    def worker(self, name, agent="", *, slots=2, table="agent", settings="", env=None):
        command = json.dumps(["sh", "-c", textwrap.dedent(agent)])
        config = self.machines.write(f"{name}.toml", f"[{table}]\ncommand = {command}\n{settings}")
        arguments = ("--config", config, "--workdir", name, "--slots", slots)
        process = self.machines.start("worker", *self.options, *arguments, env={"WORKER": name, **(env or {})})
        wait_for(lambda: "Serving" in process.output.read_text() or process.poll() is not None)
        assert process.poll() is None, process.output.read_text()
        return process

    def refs(self):
        return self.machines.git("--git-dir", str(self.remote), "for-each-ref", "--format=%(refname)").split()

    def close(self):
        self.machines.end_processes()
        if self.server:
            self.kill_server()
