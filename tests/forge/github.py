"""A stand-in for GitHub on loopback. Its git is real, and `openapi.py` checks each REST request and reply."""

import base64
import hashlib
import json
import os
import re
import subprocess
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, urlencode, urlsplit

from tests.forge.openapi import Operation, match

_PAGE = 2
_ROUTES = []
_REPOSITORY = {"full_name": "maintainer/project", "default_branch": "main"}


def route(method, path):
    def add(function):
        _ROUTES.append((method, "/repos/{owner}/{repo}" + path, function))
        return function

    return add


class GitHub:
    """One repository, with the methods of `GiteaRepository` for what people do."""

    kind = "github"
    token = "ghs_0123456789standin"

    def __init__(self, folder):
        self._folder, self._bare, self._lock = folder, folder / "maintainer/project.git", threading.RLock()
        self._bare.mkdir(parents=True)
        self._git("init", "--bare", "--initial-branch=main")
        self._git("config", "http.receivepack", "true")
        self._items, self._comments, self._reviews, self._lines, self._runs = {}, [], [], [], []
        self.errors, self.requests = [], []
        self.interfere = lambda method, path: None
        """May return a reply's status, headers and body, to be sent in place of the usual one."""
        self._server = ThreadingHTTPServer(("127.0.0.1", 0), type("Handler", (_Handler,), {"forge": self}))
        self.site = f"http://127.0.0.1:{self._server.server_port}"
        self.url, self.url_for_people = f"{self.site}/maintainer/project.git", str(self._bare)
        threading.Thread(target=self._server.serve_forever, args=(0.02,), daemon=True).start()

    def close(self):
        self._server.shutdown()
        self._server.server_close()

    def _git(self, *args, check=True):
        done = subprocess.run(["git", *args], cwd=self._bare, check=check, capture_output=True, text=True)
        return done.stdout.strip()

    # What people do.

    def protect(self):
        hook = self._bare / "hooks/update"
        hook.write_text('#!/bin/sh\n[ "$1" != refs/heads/main ] || { echo "GH006: Protected branch"; exit 1; }\n')
        hook.chmod(0o755)

    def pulls(self):
        with self._lock:
            return [self._pull(number) for number, item in self._items.items() if "head" in item]

    def open(self, branch):
        with self._lock:
            pull = {"head": branch, "base": "main", "title": "A colleague's", "body": "", "draft": False}
            return self._open_pull(pull)[1]["number"]

    def comments(self, number):
        return [comment["body"] for on, comment in self._comments if on == number]

    def comment(self, number, by, text):
        self._comments.append((number, {"user": {"login": by}, "body": text}))

    def review(self, number, by, text, lines=(), approves=False):
        with self._lock:
            own = {"user": {"login": by}, "html_url": f"{self.site}/maintainer/project/pull/{number}"}
            state, review = "APPROVED" if approves else "CHANGES_REQUESTED", len(self._reviews) + 1
            self._reviews.append((number, own | {"id": review, "state": state, "body": text}))
            own["pull_request_review_id"] = review
            self._lines += [(number, own | {"path": path, "line": line, "body": body}) for path, line, body in lines]

    def check(self, commit, failure=None):
        """A job of GitHub Actions, whose log has the failure."""
        conclusion = "failure" if failure else "success"
        run = {"id": len(self._runs) + 1, "name": "ci", "head_sha": commit, "conclusion": conclusion}
        lines = [*(f"line {n}" for n in range(50_000)), failure, "##[error]Exit code 1.", *["Tidying up"] * 900]
        log = "".join(f"2026-01-02T03:04:05.6789012Z {line}\n" for line in lines)
        self._runs.append((run | {"app": {"slug": "github-actions"}}, log))

    def merge(self, number, style="squash"):
        with self._lock:
            pull = self._pull(number)
            assert (pull["state"], pull["draft"]) == ("open", False)
            base, head = pull["base"]["ref"], pull["head"]["sha"]
            parents = ["-p", base, *["-p", head] * (style == "merge")]
            tree = self._git("merge-tree", "--write-tree", base, head)
            commit = self._git("commit-tree", tree, *parents, "-m", f"{pull['title']} (#{number})")
            self._git("update-ref", f"refs/heads/{base}", commit)
            pull.update(state="closed", merged_at="2026-01-02T03:04:05Z", merge_commit_sha=commit)
            for closed in re.findall(r"Closes: #(\d+)", pull["body"]):
                self._items[int(closed)].update(state="closed", state_reason="completed")

    def set_state(self, number, state):
        self._items[number]["state"] = state

    def add_issue(self, title, body="", labels=(), milestone=None, blocked_by=()):
        number = len(self._items) + 1
        self._items[number] = {
            "number": number,
            "title": title,
            "body": body or None,
            "state": "open",
            "html_url": f"{self.site}/maintainer/project/issues/{number}",
            "labels": [{"name": label} for label in labels],
            "milestone": milestone and {"number": 1, "title": milestone},
            "issue_dependencies_summary": {"total_blocked_by": len(blocked_by)},
            "blockers": blocked_by,
        }
        return number

    def edit_issue(self, number, **fields):
        self._items[number] |= fields

    def issue_state(self, number):
        return self._items[number]["state"]

    # The API.

    def _pull(self, number):
        pull = self._items[int(number)]
        if pull["state"] == "open":
            pull["head"]["sha"] = self._git("rev-parse", f"refs/heads/{pull['head']['ref']}")
            self._git("update-ref", f"refs/pull/{number}/head", pull["head"]["sha"])
        return pull

    def _issue(self, number):
        item = self._items[int(number)]
        if "head" in item:
            return {key: item[key] for key in ("number", "title", "state")} | {"pull_request": {}}
        return {key: value for key, value in item.items() if key != "blockers"}

    @route("GET", "")
    def _get_repository(self, _):
        return 200, _REPOSITORY

    @route("GET", "/pulls")
    def _list_pulls(self, query):
        pulls = [pull for pull in reversed(self.pulls()) if pull["state"] == query["state"]]
        return 200, [pull for pull in pulls if f"maintainer:{pull['head']['ref']}" == query["head"]]

    @route("POST", "/pulls")
    def _open_pull(self, body):
        if any(pull["state"] == "open" and pull["head"]["ref"] == body["head"] for pull in self.pulls()):
            return 422, {"message": "Validation Failed"}
        number = len(self._items) + 1
        self._items[number] = body | {
            "number": number,
            "node_id": f"PR_{number}",
            "state": "open",
            "html_url": f"{self.site}/maintainer/project/pull/{number}",
            **{side: {"ref": body[side], "repo": _REPOSITORY} for side in ("head", "base")},
        }
        return 201, self._pull(number)

    @route("GET", "/pulls/{pull_number}")
    def _get_pull(self, _, number):
        return 200, self._pull(number)

    @route("PATCH", "/pulls/{pull_number}")
    def _edit_pull(self, body, number):
        pull = self._pull(number)
        pull["base"]["ref"] = body.pop("base", pull["base"]["ref"])
        pull.update(body)
        return 200, pull

    @route("GET", "/pulls/{pull_number}/reviews")
    def _list_reviews(self, _, number):
        return 200, [review for on, review in self._reviews if on == int(number)]

    @route("GET", "/pulls/{pull_number}/comments")
    def _list_lines(self, _, number):
        return 200, [comment for on, comment in self._lines if on == int(number)]

    @route("GET", "/collaborators/{username}/permission")
    def _get_permission(self, _, person):
        return 200, {"permission": {"maintainer": "admin", "reviewer": "write", "bot": "write"}.get(person, "read")}

    @route("GET", "/commits/{ref}/status")
    def _get_status(self, _, commit):
        return 200, {"sha": commit, "state": "pending", "statuses": []}

    @route("GET", "/commits/{ref}/check-runs")
    def _list_runs(self, _, commit):
        return 200, {"check_runs": [run for run, _ in self._runs if run["head_sha"] == commit][-1:]}

    @route("GET", "/actions/jobs/{job_id}/logs")
    def _get_log(self, _, job):
        return 302, f"{self.site}/logs/{job}"

    @route("GET", "/issues/{issue_number}/comments")
    def _list_comments(self, _, number):
        return 200, [comment for on, comment in self._comments if on == int(number)]

    @route("POST", "/issues/{issue_number}/comments")
    def _add_comment(self, body, number):
        self.comment(int(number), "bot", body["body"])
        return 201, self._comments[-1][1]

    @route("GET", "/issues")
    def _list_issues(self, query):
        issues, wanted = map(self._issue, reversed(self._items)), {*filter(None, query.get("labels", "").split(","))}
        issues = [issue for issue in issues if wanted <= {label["name"] for label in issue.get("labels", ())}]
        return 200, [issue for issue in issues if "milestone" not in query or issue.get("milestone")]

    @route("GET", "/issues/{issue_number}")
    def _get_issue(self, _, number):
        return (200, self._issue(number)) if int(number) in self._items else (404, {"message": "Not Found"})

    @route("GET", "/issues/{issue_number}/dependencies/blocked_by")
    def _list_blockers(self, _, number):
        return 200, [self._issue(other) for other in self._items[int(number)]["blockers"]]

    @route("GET", "/milestones")
    def _list_milestones(self, _):
        return 200, [item["milestone"] for item in self._items.values() if item.get("milestone")][:1]

    def answer(self, method, address, headers, data):
        path, query = address.path, dict(parse_qsl(address.query))
        if reply := self.interfere(method, path):
            return reply
        if path.startswith("/logs/"):
            return 200, {}, self._runs[int(path.removeprefix("/logs/")) - 1][1].encode()
        scheme, _, secret = headers.get("Authorization", " ").partition(" ")
        if (base64.b64decode(secret).decode().partition(":")[2] if scheme == "Basic" else secret) != self.token:
            return 401, {"WWW-Authenticate": 'Basic realm="GitHub"'}, b'{"message": "Bad credentials"}'
        if not path.startswith("/api/"):
            return self._serve_git(method, address, headers, data)
        body = json.loads(data) if data else None
        with self._lock:
            if path == "/api/graphql":
                assert "markPullRequestReadyForReview" in body["query"]
                self._items[int(body["variables"]["id"].removeprefix("PR_"))]["draft"] = False
                return 200, {}, b'{"data": {"markPullRequestReadyForReview": {"pullRequest": {"isDraft": false}}}}'
            return self._serve_rest(method, path, query, body, headers.get("If-None-Match"))

    def _serve_rest(self, method, path, query, body, known):
        template, function, names = next(
            (template, function, names)
            for verb, template, function in _ROUTES
            if verb == method and (names := match("/api/v3" + template, path))
        )
        (operation := Operation(method, template)).check_request(query, body)
        status, value = function(self, body or query, *names[2:])
        headers, page = {"Cache-Control": "private, max-age=60, s-maxage=60"}, int(query.get("page", 1))
        if isinstance(value, list):
            if len(value) > page * _PAGE:
                headers["Link"] = f'<{self.site}{path}?{urlencode(query | {"page": page + 1})}>; rel="next"'
            value = value[(page - 1) * _PAGE : page * _PAGE]
        data = json.dumps(operation.reply(status, value)).encode()
        if status == 302:
            return status, {"Location": value}, b""
        headers["ETag"] = f'"{hashlib.sha256(data + headers.get("Link", "").encode()).hexdigest()}"'
        if method == "GET" and known == headers["ETag"]:
            return 304, headers, b""
        return status, headers | {"Content-Type": "application/json"}, data

    def _serve_git(self, method, address, headers, data):
        environment = {
            "PATH": os.environ["PATH"],
            "GIT_PROJECT_ROOT": str(self._folder),
            "GIT_HTTP_EXPORT_ALL": "1",
            "REQUEST_METHOD": method,
            "PATH_INFO": address.path,
            "QUERY_STRING": address.query,
            "CONTENT_TYPE": headers.get("Content-Type", ""),
            "HTTP_CONTENT_ENCODING": headers.get("Content-Encoding", ""),
        }
        output = subprocess.run(["git", "http-backend"], input=data, env=environment, capture_output=True).stdout
        head, _, data = output.partition(b"\r\n\r\n")
        fields = dict(line.split(": ", 1) for line in head.decode().split("\r\n"))
        return int(fields.pop("Status", "200")[:3]), fields, data


class _Handler(BaseHTTPRequestHandler):
    def _serve(self):
        data, address = self.rfile.read(int(self.headers.get("Content-Length", 0))), urlsplit(self.path)
        try:
            status, headers, data = self.forge.answer(self.command, address, self.headers, data)
        except Exception as error:
            self.forge.errors.append(f"{self.command} {self.path}: {error!r}"[:1000])
            status, headers, data = 400, {}, b""
        self.forge.requests.append((self.command, address.path, status))
        self.send_response(status)
        for name, value in (headers | ({} if status == 304 else {"Content-Length": len(data)})).items():
            self.send_header(name, str(value))
        self.end_headers()
        self.wfile.write(data)

    do_GET = do_POST = do_PATCH = do_PUT = do_DELETE = _serve

    def log_message(self, *_):
        pass
