import json

import pytest

from swamr.board.client import BoardClient
from swamr.board.errors import UnauthorizedError
from swamr.board.requests import BODY_LIMIT, BUNDLE_LIMIT, TEXT_LIMIT
from swamr.errors import SwamrError
from tests.board.servers import Server, serve
from tests.support import wait_for


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    made = Server(tmp_path_factory.mktemp("guards"), hosts=frozenset({"board.test"}))
    yield made
    made.stop()


@pytest.mark.parametrize(
    ("headers", "status"),
    [
        ({"Host": "localhost:1"}, 200),
        ({"Host": "[::1]:1"}, 200),
        ({"Host": "Board.Test", "Origin": "https://board.test"}, 200),
        ({"Host": "page.test"}, 403),
        ({"Host": "localhost.page.test"}, 403),
        ({"Origin": "http://page.test"}, 403),
        ({"Origin": "null"}, 403),
        ({"Host": "localhost:1", "Origin": "http://localhost:2"}, 403),
    ],
)
def test_host_and_origin_must_be_the_servers_own(server, headers, status):
    assert server.http.get("/api/health", headers=headers).status_code == status


@pytest.mark.parametrize(
    ("body", "status", "cause"),
    [
        (b"{not json", 422, "JSON"),
        (b"[]", 422, "dictionary"),
        (b'{"content": 5}', 422, "string"),
        (b'{"content": "\xff"}', 400, "parsing"),
        (b'{"content": "a\\u0000b"}', 422, "control characters"),
        (b'{"content": "\\ud800"}', 422, "unicode"),
        (b'{"content": "", "priority": 99999999999999999999}', 422, "less than"),
        (b'{"content": "", "priority": NaN}', 422, "finite"),
        (b'{"content": "", "metadata": {"a": NaN}}', 422, "float"),
        (b'{"content": "", "metadata": {"a": "\\ud800"}}', 422, "surrogates"),
        (b'{"content": "", "metadata": {"a": ' + b"[" * 20 + b"]" * 20 + b"}}", 422, "nested"),
        (b"[" * 100_000, 400, "parsing"),
        (json.dumps({"content": "x" * (TEXT_LIMIT + 1)}).encode(), 422, "65536"),
        (b" " * (BODY_LIMIT + 1), 413, "1 MiB"),
        ([b" " * BODY_LIMIT, b"{}"], 413, "1 MiB"),
    ],
    ids=lambda value: str(value)[:30],
)
def test_a_bad_body_gets_a_4xx_with_the_cause(server, ann, body, status, cause):
    headers = {"Authorization": f"Bearer {ann.key}", "Content-Type": "application/json"}
    response = server.http.post(f"/api/{ann.hub}/channels/general/posts", content=body, headers=headers)
    assert (response.status_code, cause in response.text) == (status, True), response.text
    assert ann.read() == []


@pytest.mark.slow
def test_a_bundle_has_a_limit_of_its_own(ann):
    with pytest.raises(SwamrError, match="git refused"):
        ann.push(bytes(BODY_LIMIT + 1))
    with pytest.raises(SwamrError, match="50 MiB"):
        ann.push(bytes(BUNDLE_LIMIT + 1))


@pytest.mark.parametrize(
    "url",
    ["ftp://localhost/", "https://hook.test/", "http://localhost@hook.test/", "http://localhost:99999/", "http://["],
)
def test_a_webhook_on_a_host_that_is_not_allowed_is_refused(server, hub, url):
    with pytest.raises(SwamrError, match="webhook_hosts"):
        server.join(hub, "cy", webhook_url=url)


def test_a_webhook_follows_no_redirect_and_holds_up_no_request(server, hub, ann, receiver, caplog):
    for name in ("slow", "moved"):
        server.join(hub, name, webhook_url=f"{receiver.url}/{name}")
    ann.post("general", "@slow @moved")
    wait_for(lambda: "answered 307" in caplog.text and len(receiver.received) > 1)
    assert "failed" not in caplog.text, "the post was answered while the slow receiver still held its webhook"
    assert sorted(path for path, _ in receiver.received) == ["/moved", "/slow"]


def test_with_a_join_token_only_its_holders_join_and_it_opens_nothing_else(start, tmp_path):
    server = start(tmp_path, join_token="sesame")
    for key in (None, "wrong"):
        with pytest.raises(UnauthorizedError, match="join token"):
            server.client("hub", key).join("ann")
    ann = server.client("hub", "sesame")
    ann.join("ann")
    ann.join("ann")
    with pytest.raises(UnauthorizedError):
        server.client("hub", ann.key).join("friend")
    with pytest.raises(UnauthorizedError):
        server.client("hub", "sesame").members()


def test_a_public_server_answers_to_its_addresses_but_to_no_strangers_name(start, tmp_path, server):
    public = start(tmp_path, public=True, join_token="sesame")
    cases = [(public, "192.0.2.7:8080"), (public, "page.test"), (server, "192.0.2.7:8080")]
    assert [one.http.get("/api/health", headers={"Host": host}).status_code for one, host in cases] == [200, 403, 403]


def test_a_member_cannot_act_in_anothers_name(server, ann, bob):
    assert BoardClient(server.url, bob.hub, bob.key, acting_as="ann").post("general", "hello").member_id == "bob"


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (["--host", "0.0.0.0"], "--join-token"),
        (["--host", "0.0.0.0", "--join-token", "sesame", "--allow-rejoin"], "loopback only"),
        (["--db", "mysql://localhost/board"], "postgresql://"),
        (["--db", "notes.txt"], "not a database"),
    ],
)
def test_serve_refuses_unsafe_or_wrong_options(project, options, cause):
    project.write("notes.txt", "Some notes, which are no database.\n" * 10)
    assert cause in project.swamr("serve", "--port", 0, *options, code=2).stderr
    assert project.read("notes.txt").startswith("Some notes")


def test_serve_is_on_loopback_and_allow_rejoin_lets_a_script_restart(project):
    process = serve(project, "--allow-rejoin")
    assert process.url.startswith("http://127.0.0.1:")
    keys = {BoardClient(process.url).join("ann").api_key for _ in range(2)}
    assert len(keys) == 2
    assert (project.path / "swamr/.local/board/operator-token").stat().st_mode & 0o077 == 0
    assert "--port" in project.swamr("serve", "--port", process.url.rpartition(":")[2], code=2).stderr
