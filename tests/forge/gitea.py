"""A real Gitea of the tests' own, on loopback, and what people do on it."""

import os
import pwd
import shutil
import socket
import subprocess
import tempfile
from contextlib import suppress
from datetime import UTC, datetime
from itertools import count
from pathlib import Path

import httpx

from tests.support import TOOLS, wait_for

PROGRAM = TOOLS / "gitea/bin/gitea"
# The first owns each repository, the next two may write to it, and the last may only read it.
PEOPLE = ("maintainer", "bot", "reviewer", "outsider")
_SETTINGS = """\
RUN_USER = {user}
WORK_PATH = {folder}
[server]
HTTP_ADDR = 127.0.0.1
HTTP_PORT = {port}
ROOT_URL = http://127.0.0.1:{port}/
DISABLE_SSH = true
OFFLINE_MODE = true
[database]
DB_TYPE = sqlite3
SQLITE_JOURNAL_MODE = WAL
SQLITE_TIMEOUT = 60000
[security]
INSTALL_LOCK = true
PASSWORD_HASH_ALGO = pbkdf2_v1
[api]
MAX_RESPONSE_ITEMS = 3
[cron.update_checker]
ENABLED = false
[log]
LEVEL = Warn
"""


class Gitea:
    """It refuses to run as root, so root runs it as `nobody`. Its pages hold three entries, so lists have several."""

    def __init__(self):
        self._folder, self._numbers = Path(tempfile.mkdtemp(prefix="swamr-gitea-")), count(1)
        with socket.create_server(("127.0.0.1", 0)) as probe:
            port = probe.getsockname()[1]
        self.url, user = f"http://127.0.0.1:{port}", "nobody" if os.geteuid() == 0 else None
        name = user or pwd.getpwuid(os.geteuid()).pw_name
        (self._folder / "app.ini").write_text(_SETTINGS.format(user=name, folder=self._folder, port=port))
        for path in (self._folder, self._folder / "app.ini") if user else ():
            shutil.chown(path, user)
        environment = {"HOME": str(self._folder), "USER": name, "PATH": "/usr/bin:/bin"}
        self._as = {"cwd": self._folder, "env": environment, "user": user}
        self._command = [PROGRAM.resolve(), "--config", self._folder / "app.ini"]
        self._admin("migrate")
        self.tokens = {person: self._add(person) for person in PEOPLE}
        with (self._folder / "web.log").open("w") as log:
            self._process = subprocess.Popen([*self._command, "web"], stdout=log, stderr=log, **self._as)
        wait_for(self._answers, 180)

    def _admin(self, *args):
        return subprocess.run([*self._command, *args], check=True, capture_output=True, text=True, **self._as).stdout

    def _add(self, person):
        options = ["--username", person, "--email", f"{person}@example.invalid", "--random-password", "--access-token"]
        return self._admin("admin", "user", "create", *options, "--must-change-password=false").split()[-1]

    def _answers(self):
        assert self._process.poll() is None, (self._folder / "web.log").read_text()
        with suppress(httpx.TransportError):
            return httpx.get(f"{self.url}/api/v1/version", trust_env=False).is_success

    def close(self):
        self._process.kill()
        self._process.wait()
        shutil.rmtree(self._folder, ignore_errors=True)

    def repository(self, name=None):
        return GiteaRepository(self, name or f"project{next(self._numbers)}")


class GiteaRepository:
    kind = "gitea"

    def __init__(self, server, name):
        self.site, self._tokens = server.url, server.tokens
        self.url, self.token = f"{self.site}/maintainer/{name}.git", server.tokens["bot"]
        self.url_for_people = self.url.replace("://", f"://maintainer:{server.tokens['maintainer']}@")
        self._http = httpx.Client(base_url=f"{self.site}/api/v1/repos/maintainer/{name}/", timeout=120, trust_env=False)
        self.call("POST", f"{self.site}/api/v1/user/repos", name=name, default_branch="main")
        for person in ("bot", "reviewer"):
            self.call("PUT", f"collaborators/{person}", permission="write")

    def _send(self, method, path, by, fields):
        headers = {"Authorization": f"token {self._tokens[by]}"}
        return self._http.request(method, path, json=fields or None, headers=headers)

    def call(self, method, path, by="maintainer", **fields):
        reply = self._send(method, path, by, fields)
        assert reply.is_success, reply.text
        return reply.json() if reply.content else None

    def protect(self):
        """Nobody may push to main, and a merge needs the check `ci`."""
        wait_for(lambda: self._send("GET", "pulls", "maintainer", {}).is_success)  # Gitea has seen the first push.
        rules = {"enable_status_check": True, "status_check_contexts": ["ci"], "block_admin_merge_override": True}
        self.call("POST", "branch_protections", rule_name="main", enable_push=False, **rules)

    def make_private(self):
        """swamr then gets the owner's token."""
        self.call("PATCH", str(self._http.base_url).rstrip("/"), private=True)
        self.token = self._tokens["maintainer"]

    def pulls(self):
        pages = iter(lambda numbers=count(1): self.call("GET", f"pulls?state=all&page={next(numbers)}"), [])  # noqa: B008
        return sorted((pull for page in pages for pull in page), key=lambda pull: pull["number"])

    def open(self, branch):
        return self.call("POST", "pulls", head=branch, base="main", title="A colleague's")["number"]

    def comments(self, number):
        return [comment["body"] for comment in self.call("GET", f"issues/{number}/comments")]

    def comment(self, number, by, text):
        self.call("POST", f"issues/{number}/comments", by, body=text)

    def review(self, number, by, text, lines=(), approves=False):
        comments = [{"path": path, "new_position": line, "body": body} for path, line, body in lines]
        event = "APPROVED" if approves else "REQUEST_CHANGES"
        self.call("POST", f"pulls/{number}/reviews", by, event=event, body=text, comments=comments)

    def check(self, commit, failure=None):
        state = "failure" if failure else "success"
        self.call("POST", f"statuses/{commit}", state=state, context="ci", description=failure or "")

    def fail_job(self, lines):
        """Take a job of Gitea Actions as a runner does, and fail it with this log."""
        token = self.call("POST", "actions/runners/registration-token")["token"]
        headers = {}

        def send(method, **fields):
            reply = self._http.post(
                f"{self.site}/api/actions/runner.v1.RunnerService/{method}", json=fields, headers=headers
            )
            return reply.raise_for_status().json()

        runner = send("Register", name="tests", token=token, labels=["tests"])["runner"]
        headers |= {"x-runner-uuid": runner["uuid"], "x-runner-token": runner["token"]}
        task, now = wait_for(lambda: send("FetchTask").get("task"))["id"], datetime.now(UTC).isoformat()
        send("UpdateLog", taskId=task, rows=[{"time": now, "content": line} for line in lines], noMore=True)
        send("UpdateTask", state={"id": task, "result": "RESULT_FAILURE", "stoppedAt": now})

    def merge(self, number, style="squash"):
        """Gitea refuses for as long as it is still testing the merge."""
        self.check(self.call("GET", f"pulls/{number}")["head"]["sha"])
        wait_for(lambda: self._send("POST", f"pulls/{number}/merge", "maintainer", {"Do": style}).is_success, 120)

    def set_state(self, number, state):
        self.call("PATCH", f"pulls/{number}", state=state)

    def add_issue(self, title, body="", labels=(), milestone=None, blocked_by=()):
        ids = [self._named("labels", name=label, color="#000000") for label in labels]
        fields = {"milestone": self._named("milestones", title=milestone)} if milestone else {}
        number = self.call("POST", "issues", title=title, body=body, labels=ids, **fields)["number"]
        for other in blocked_by:
            repository = self.url.removesuffix(".git").rpartition("/")[2]
            self.call("POST", f"issues/{number}/dependencies", index=other, owner="maintainer", repo=repository)
        return number

    def _named(self, path, **fields):
        key, name = next(iter(fields.items()))
        known = [each for each in self.call("GET", path) if each[key] == name]
        return (known[0] if known else self.call("POST", path, **fields))["id"]

    def edit_issue(self, number, **fields):
        self.call("PATCH", f"issues/{number}", **fields)

    def issue_state(self, number):
        return self.call("GET", f"issues/{number}")["state"]
