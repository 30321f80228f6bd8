"""Single requests, and the replies of forges and of the proxies in front of them."""

import json
import threading
import time
from email.utils import formatdate
from urllib.parse import parse_qsl

import pytest

from swamr.errors import SwamrError
from swamr.forge import client
from swamr.forge.errors import ForgeError, TokenError, UnavailableError
from swamr.forge.gitea import Gitea
from swamr.forge.github import GitHub
from swamr.forge.interface import FailedCheck
from swamr.forge.location import Location
from tests.forge import github as stand_in


@pytest.fixture
def serve(tmp_path):
    """Starts a server that gives one reply, or those of a function of the request's address and headers."""
    servers = []

    def start(reply):
        servers.append(server := stand_in.GitHub(tmp_path / str(len(servers))))
        server.answer = lambda _, address, headers, __: reply(address, headers) if callable(reply) else reply
        return server

    yield start
    for server in servers:
        server.close()
        assert server.errors == []


def client_of(server):
    return GitHub(Location("github", server.site, "o/r", "SWAMR_FORGE_TOKEN", server.token))


def milestones(numbers):
    return json.dumps([{"number": number, "title": f"v{number}"} for number in numbers]).encode()


def test_a_forge_that_never_answers_is_an_outage(serve, monkeypatch):
    monkeypatch.setattr(client, "_TIMEOUT_SECONDS", 0.05)
    given_up = threading.Event()
    server = serve(lambda *_: (given_up.wait(5), (200, {}, b"[]"))[1])
    with pytest.raises(UnavailableError, match="cannot be reached: timed out"):
        client_of(server).milestones()
    given_up.set()


def test_an_entry_after_a_full_page_that_has_not_changed_is_seen(serve):
    numbers = list(range(100))

    def reply(address, headers):
        page = numbers[100 * (int(dict(parse_qsl(address.query)).get("page", 1)) - 1) :][:100]
        tag = f'"{hash(tuple(page))}"'
        return (304, {}, b"") if headers["If-None-Match"] == tag else (200, {"ETag": tag}, milestones(page))

    forge = client_of(server := serve(reply))
    assert len(forge.milestones()) == 100
    numbers.append(100)
    assert len(forge.milestones()) == 101
    assert [status for *_, status in server.requests[-2:]] == [304, 200]


def test_the_token_does_not_follow_a_link_to_another_host(serve):
    other = serve((200, {}, b"[]"))
    first = 200, {"Link": f'<{other.site}/elsewhere?after=x>; rel="next"'}, milestones([1])
    server = serve(lambda address, _: (200, {}, milestones([2])) if address.query == "after=x" else first)
    assert [each.number for each in client_of(server).milestones()] == [1, 2]
    assert other.requests == []


def test_a_branch_and_a_label_stay_text_in_a_query(serve):
    queries, text = [], "a&state=b#c+%2F é?"
    forge = client_of(serve(lambda address, _: queries.append(dict(parse_qsl(address.query))) or (200, {}, b"[]")))
    list(forge.issues([text], None))
    forge.find_pull(text, "mark")
    assert (queries[0]["labels"], queries[1]["head"], queries[1]["state"]) == (text, f"o:{text}", "open")


def test_a_redirect_out_of_the_api_is_named_and_not_followed(serve):
    other = serve((401, {}, b""))
    server = serve((302, {"Location": f"{other.site}/login?session=secret"}, b""))
    with pytest.raises(ForgeError, match=rf"redirects to {other.site}/login; check url under \[forge\]"):
        client_of(server).default_branch()
    assert other.requests == []


@pytest.mark.external
@pytest.mark.slow
def test_a_renamed_repository_can_still_be_written_to(gitea):
    name, number = gitea.url.removeprefix(f"{gitea.site}/").removesuffix(".git"), gitea.add_issue("One")
    gitea.call("PATCH", f"{gitea.site}/api/v1/repos/{name}", name="renamed")
    forge = Gitea(Location("gitea", gitea.site, name, "SWAMR_FORGE_TOKEN", gitea.token))

    forge.comment(issue := forge.issue(number), "Hello")

    assert [comment.body for comment in forge.comments(issue)] == ["Hello"]


INVALID = b'{"message": "Validation Failed", "errors": [{"field": "base", "code": "invalid"}, {"message": "No."}]}'


@pytest.mark.parametrize(
    ("reply", "kind", "said"),
    [
        ((200, {}, b"<html>Sign in</html>"), UnavailableError, "as no github server does"),
        ((200, {}, b""), UnavailableError, "as no github server does"),
        ((200, {"Link": '<http://host:port/>; rel="next"'}, b"[]"), UnavailableError, "as no github server does"),
        ((200, {"X-Total-Count": "many"}, b"[]"), UnavailableError, "as no github server does"),
        ((307, {"Location": "milestones"}, b""), UnavailableError, "as no github server does"),
        ((502, {}, b'"No upstream"'), UnavailableError, "(502 No upstream)"),
        ((400, {}, b"[]"), ForgeError, "(400 Bad Request)"),
        ((400, {}, b'{"message": "a\\u001b[2Jb"}'), ForgeError, "(400 a[2Jb)"),
        ((422, {}, INVALID), ForgeError, "(422 Validation Failed: base invalid: No.)"),
        ((401, {}, json.dumps({"message": f"No {stand_in.GitHub.token}"}).encode()), TokenError, "(No [token])"),
    ],
)
def test_an_odd_reply_is_explained(serve, reply, kind, said):
    with pytest.raises(ForgeError) as caught:
        client_of(serve(reply)).milestones()
    assert type(caught.value) is kind
    assert said in str(caught.value)


@pytest.mark.parametrize(
    ("headers", "least", "most"),
    [
        (lambda: {"Retry-After": formatdate(time.time() + 600, usegmt=True)}, 500, 601),
        (lambda: {"Retry-After": 10**12}, 86400, 86400),
        (lambda: {"X-RateLimit-Remaining": 0, "X-RateLimit-Reset": int(time.time()) - 5}, 1, 1),
        (dict, 60, 60),
    ],
)
def test_a_rate_limit_always_has_an_end_to_wait_for(serve, headers, least, most):
    with pytest.raises(UnavailableError, match="limits the rate") as caught:
        client_of(serve((429, headers(), b""))).milestones()
    assert least <= caught.value.seconds <= most


@pytest.mark.parametrize("name", ["ALL_PROXY", "SSL_CERT_FILE"])
def test_a_setting_that_allows_no_connection_is_named(serve, monkeypatch, name):
    server = serve((200, {}, b"[]"))
    monkeypatch.setenv(name, server.site.replace("http://", "socks://me:secret@"))
    with pytest.raises(SwamrError, match=f"check .*{name}") as caught:
        client_of(server)
    assert "secret" not in str(caught.value)


def test_a_deleted_account_or_fork_is_no_error(serve):
    pull = {"number": 1, "html_url": "", "state": "open", "body": None, "head": {"ref": "b", "repo": None}}
    review = {"id": 1, "user": None, "state": "COMMENTED", "body": None}
    server = serve(lambda address, _: (200, {}, json.dumps([review] if address.query else pull).encode()))
    forge = client_of(server)
    assert [each.author for each in forge.reviews(forge.pull(1))] == [""]


def test_a_log_is_fetched_from_its_storage_without_the_token_and_is_rid_of_it(serve):
    storage = serve(lambda _, headers: (200, {}, f"{headers['Authorization']} {stand_in.GitHub.token}".encode()))
    forge = client_of(serve((302, {"Location": f"{storage.site}/log"}, b"")))
    assert forge.log_of(FailedCheck("ci", "", "", job=1), "c0ffee") == "None [token]"


def test_a_log_whose_storage_cannot_be_read_is_done_without(serve):
    storage = serve((200, {"Content-Encoding": "gzip"}, b"Barred"))
    forge = client_of(serve((302, {"Location": f"{storage.site}/log"}, b"")))
    assert forge.log_of(FailedCheck("ci", "", "", job=1), "c0ffee") == ""
