import re

import pytest
from sqlalchemy import select

from swamr.board.errors import ForbiddenError, NotFoundError, UnauthorizedError
from swamr.board.schema import members
from swamr.errors import ConflictError
from tests.board.servers import OPERATOR

# Valid for every route, so that a refusal can only be for who is asking.
BODY = {
    **dict.fromkeys(["content", "task_key", "file_path", "task", "task_id"], "pelican"),
    "assignee_id": "ann",
    "to": "ann",
    "status": "done",
    "message_id": 1,
    "stale_minutes": 0,
}


def every_route(server, hub, key, **values):
    """Call each route that is under a hub."""
    values = {"hub": hub, "channel": "general", "member_id": "ann", **values}
    for template, operations in server.app.openapi()["paths"].items():
        path = re.sub(r"\{(\w+)\}", lambda name: values.get(name[1], "abcd"), template)
        body = {"task_id": "x", "status": "done"} if path.endswith("plan/update") else BODY
        body = {"task_id": "x", "text": "pelican"} if path.endswith("plan/answer") else body
        for method in operations if "{hub}" in template else ():
            options = {"json": body} if method == "post" else {"params": {"since": "2020-01-01"}}
            yield server.http.request(method, path, headers={"Authorization": f"Bearer {key}".strip()}, **options)


def test_every_route_refuses_a_missing_key_a_wrong_one_and_one_from_another_hub(server, hub, ann):
    stranger = server.join(f"{hub}-other", "ann")
    for key, status in (("", 401), ("0" * 64, 401), (stranger.key, 403)):
        answers = [response.status_code for response in every_route(server, hub, key)]
        assert set(answers) == {status}
        assert len(answers) > 35


def test_no_route_in_ones_own_hub_shows_or_changes_anything_of_another(server, hub, ann, bob):
    post = ann.post("general", "pelican SECRET @ann", task_key="pelican")
    bob.reply(post.post_id, "SECRET")
    bob.send_mail("ann", "SECRET")
    ann.claim("SECRET", "pelican", "SECRET")
    ann.claim_file("general", "SECRET.py")
    bob.report("general", "SECRET", "failed", "SECRET")

    def everything():
        return ann.replay("2020-01-01"), ann.claims(), ann.mail(), ann.replies(post.post_id), len(ann.members())

    before = everything()
    server.join(f"{hub}-other", "ann")
    spy = server.join(f"{hub}-other", "spy")
    for key in (spy.key, OPERATOR):
        for response in every_route(server, spy.hub, key, post_id=post.post_id):
            assert response.status_code < 500
            assert not re.search("SECRET|Robert", response.text), response.url
    assert everything() == before


def test_an_id_in_use_needs_its_own_key_or_the_token(server, hub, ann, bob):
    for key in (None, bob.key):
        with pytest.raises(ConflictError, match="already a member"):
            server.client(hub, key).join("ann")
    ann.claim("general", "T1")
    old = ann.key
    ann.join("ann")
    assert ann.mine("ann").has_work
    with pytest.raises(UnauthorizedError):
        server.client(hub, old).members()
    server.client(hub, OPERATOR).join("ann")
    with pytest.raises(UnauthorizedError):
        ann.members()


def test_no_key_is_stored(server, hub, ann):
    with server.board.backend.reading() as db:
        row = db.execute(select(members).where(members.c.hub_id == hub)).one()
    assert re.fullmatch("[0-9a-f]{64}", ann.key)
    assert ann.key not in repr(row)


def test_the_leader_or_the_operator_removes_others_and_their_claims_go_with_them(server, hub, ann, bob):
    cy = server.join(hub, "cy")
    cy.claim("general", "T1")
    for forbidden in (lambda: bob.remove("cy"), lambda: bob.prune(0)):
        with pytest.raises(ForbiddenError):
            forbidden()
    ann.remove("cy")
    assert bob.claims() == []
    with pytest.raises(UnauthorizedError):
        cy.claims()
    with pytest.raises(NotFoundError):
        ann.remove("cy")
    server.client(hub, OPERATOR).remove("ann")
    assert bob.prune(0) == [], "the lead has passed on"
    bob.remove("bob")
    assert server.join(hub, "dee").prune(0) == []


def test_prune_spares_people_the_caller_and_those_never_seen(server, hub, ann, bob):
    server.join(hub, "unseen")
    server.join(hub, "person", type="human").channels()
    bob.channels()
    assert ann.prune() == []
    server.later(61)
    assert ann.prune() == ["bob"]
