import pytest
from sqlalchemy import exc, insert

from swamr.board.errors import ForbiddenError, NotFoundError
from swamr.board.models import ClaimedError
from swamr.board.schema import claims
from swamr.errors import ConflictError, SwamrError
from tests.board.racing import race


def holders(client):
    return {post.task_key: post.member_id for post in client.claims()}


def test_a_key_has_one_holder_across_channels_until_it_is_reported(ann, bob):
    won = ann.claim("general", "T1", "mine")
    for rival in (ann, bob):
        with pytest.raises(ClaimedError, match="Already claimed by Ann") as refusal:
            rival.claim("ops", " T1 ")
        assert refusal.value.existing.post_id == won.post_id
    with pytest.raises(ConflictError, match="only its holder"):
        bob.report("general", "T1", "done")
    result = ann.report("general", "T1", "done", "shipped", ["a.py", " ", "b.py"])
    assert (result.kind, result.status, result.metadata) == ("result", "done", {"affected_files": ["a.py", "b.py"]})
    assert [post.status for post in ann.read()] == ["done", "done"]
    assert bob.claim("ops", "T1").claimed
    assert (ann.claims("general"), holders(ann)) == ([], {"T1": "bob"})


def test_the_database_itself_refuses_a_second_claim(server, hub, ann):
    ann.claim("general", "T1")
    with pytest.raises(exc.IntegrityError), server.board.backend.writing(hub) as db:
        db.execute(insert(claims).values(hub_id=hub, task_key="T1", post_id="p", member_id="bob", heartbeat_at=""))


@pytest.mark.slow
def test_sixteen_clients_racing_on_a_hundred_keys_leave_one_winner_each(server, hub, ann):
    keys = [f"key-{number}" for number in range(100)]
    wins = race([server.url] * 16, hub, keys)
    assert sorted(key for key, _ in wins) == sorted(keys)
    assert holders(ann) == dict(wins)


@pytest.mark.parametrize(
    "spelling",
    ["./src/café.py", "src//café.py", "src\\café.py", "src/x/../café.py", " src/cafe\u0301.py ", "src/", "src", "."],
)
def test_every_spelling_of_a_path_and_every_folder_above_it_is_the_same_lock(ann, bob, spelling):
    ann.claim_file("general", "src/café.py")
    with pytest.raises(ClaimedError):
        bob.claim_file("general", spelling)
    with pytest.raises(ClaimedError):
        bob.claim("general", f"file:{spelling}")


def test_a_folder_covers_what_is_in_it_and_no_neighbour(server, ann, bob):
    ann.claim_file("general", "./src/a_b/")
    for inside in ("src/a_b/deep/x.py", f"{server.board.root}/src/a_b/y.py"):
        with pytest.raises(ClaimedError, match="who holds file:src/a_b"):
            bob.claim_file("general", inside)
    for neighbour in ("src/a_b.py", "src/a_b0", "src/axb/x.py", "src/a%"):
        assert bob.claim_file("general", neighbour).claimed
    assert ann.claim_file("general", "src/a_b/own.py").claimed
    assert ann.claims()[0].content == "Editing src/a_b/own.py"
    ann.report("general", "file:./src/a_b", "done")
    assert "src/a_b" not in [claim.file_path for claim in bob.file_claims()]
    assert bob.claim_file("general", "src/a_b/x.py").claimed


@pytest.mark.parametrize(("path", "cause"), [("../other/a.py", "out of the repository"), ("  ", "blank")])
def test_a_path_that_names_no_file_here_is_refused(ann, path, cause):
    with pytest.raises(SwamrError, match=cause):
        ann.claim_file("general", path)


def test_a_claim_runs_out_thirty_minutes_after_its_last_touch(server, ann, bob):
    for key in ("kept", "lost", "taken"):
        ann.claim("general", key)
    server.later(29)
    ann.touch("kept")
    with pytest.raises(NotFoundError):
        bob.touch("kept")
    server.later(2)
    with pytest.raises(NotFoundError, match="claim it again"):
        ann.touch("lost")
    bob.claim("ops", "taken")
    assert holders(ann) == {"kept": "ann", "taken": "bob"}
    assert {post.task_key: post.status for post in ann.read()} == {"kept": "open", "lost": "stale", "taken": "stale"}


def test_only_the_leader_ends_a_claim_early(server, ann, bob):
    ann.claim("general", "old")
    server.later(20)
    ann.claim("general", "new")
    assert bob.expire() == []
    with pytest.raises(ForbiddenError, match=r"leader \(ann\)"):
        bob.expire(10)
    assert ann.expire(10) == ["old"]
    assert ann.expire(0) == ["new"]


def test_an_assignment_is_a_claim_a_post_and_a_task_in_the_mail(ann, bob):
    won = ann.assign("general", "T1", "bob", "do this")
    post = ann.read()[0]
    assert post.content == "Assigned T1 to @Robert: do this"
    assert post.metadata == {"assignee_id": "bob", "claim_post_id": won.post_id}
    assert [(mail.type, mail.task_key, mail.content) for mail in bob.mail()] == [("task", "T1", "do this")]
    work = bob.mine("bob")
    assert ({task.kind for task in work.tasks}, work.assignments[0].assigned_by) == ({"claim", "assign"}, "ann")
    with pytest.raises(ClaimedError):
        ann.assign("general", "T1", "ann")
    with pytest.raises(SwamrError, match="not a member"):
        ann.assign("general", "T2", "nobody")
    bob.report("general", "T1", "blocked", "stuck")
    assert (bob.mine("bob").count, bob.mine("bob").has_work) == (0, False)


def test_a_dead_members_claim_is_shown_as_orphaned_and_can_be_reassigned(server, hub, ann, bob):
    cy = server.join(hub, "cy")
    bob.claim("general", "T1")
    server.later(10)
    cy.channels()
    server.later(6)
    health = ann.liveness(5)
    groups = [[member.member_id for member in group] for group in (health.alive, health.dying, health.dead)]
    assert groups == [["ann"], ["cy"], ["bob"]]
    assert [(orphan.task_key, orphan.member_id) for orphan in health.orphaned_claims] == [("T1", "bob")]
    with pytest.raises(ForbiddenError):
        cy.assign("general", "T1", "cy", take_over=True)
    ann.assign("general", "T1", "cy", take_over=True)
    with pytest.raises(ConflictError):
        bob.report("general", "T1", "done", "too late")
    assert holders(ann) == {"T1": "cy"}


def test_retry_offers_again_only_what_is_still_failed_and_only_so_often(ann):
    for key in ("broken", "fixed", "taken"):
        ann.report("ops", key, "failed", "no luck")
    ann.report("ops", "fixed", "done")
    ann.claim("ops", "taken")
    assert [ann.retry(2) for _ in range(3)] == [["broken"], ["broken"], []]
    assert ann.read("ops")[0].content.startswith("Retry 2 of 2: broken")


def test_idle_and_suggest_tell_who_could_take_work(server, hub, ann, bob):
    server.join(hub, "person", type="human").channels()
    bob.report("ops", "T0", "failed", "the disk was full")
    bob.report("ops", "T2", "done", "migrated schema, migrated data")
    server.later(16)
    ann.claim("general", "T1")
    found = ann.idle()
    assert [(agent.member_id, agent.has_open_claim) for agent in found.working] == [("ann", "T1")]
    assert [(agent.member_id, bool(agent.last_post)) for agent in found.idle] == [("bob", True)]
    advice = ann.suggest()
    assert (advice.idle_agents, advice.quiet_channels) == (["Robert"], ["experiments", "outreach"])
    assert (advice.top_themes[0].word, advice.recent_failures[0].task_key) == ("migrated", "T0")


def test_the_score_follows_its_formula_and_keeps_a_history(server, ann, bob):
    before = ann.score()
    ann.post("general", "wanted", task_key="T1")
    ann.post("general", "unwanted", task_key="T2")
    server.later(2)
    bob.claim("general", "T1")
    bob.report("general", "T1", "done")
    ann.claim_file("general", "a.py")
    ann.report("general", "file:a.py", "done")
    bob.claim_file("general", "./a.py")
    bob.claim_file("general", "b.py")
    score = ann.score()
    assert (score.tasks_shipped, score.agents_active, score.files_with_multi_editors) == (1, 2, 1)
    assert (score.unclaimed_tasks, score.tasks_claimed, score.file_conflicts) == (1, 2, 1)
    assert score.coord_score == 10 + 2 * 5 - 20 - 5
    assert score.avg_time_to_claim >= 120
    assert bob.scores() == [score, before]
