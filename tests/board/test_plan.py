"""The board and the plan as one system."""

import re
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress

import httpx
import pytest

from swamr.board.errors import FailedQaError, ForbiddenError, NotFoundError
from swamr.board.models import ClaimedError
from swamr.board.project import ProjectBoard, has_board
from swamr.board.remote import Remote
from swamr.errors import ConflictError, SwamrError, UnknownTaskError
from swamr.pipeline.api import Pipeline
from tests.board.servers import serve
from tests.support import table, wait_for

PLAN = table("A | Write the lexer |", "B | Write the parser | A", "C | Write the manual |")


@pytest.fixture
def pipeline(project, monkeypatch):
    monkeypatch.chdir(project.path)
    project.write("swamr/config.toml", '[qa]\ncommands = ["test -f good || { echo not good; exit 1; }"]\n')
    return Pipeline.init(project.write("plan.md", PLAN))


@pytest.fixture
def server(pipeline, project, start):
    return start(project.path)


@pytest.fixture
def hub():
    return "default"


def test_a_board_claim_and_a_pull_exclude_one_another(pipeline, ann, bob):
    ann.claim("general", "A", "mine")
    assert pipeline.next(claim=True, holder="solo").task.id == "C"
    for key, name in (("A", "Ann"), ("C", "solo")):
        with pytest.raises(ClaimedError, match=f"Already claimed by {name}"):
            bob.claim("general", key)
    with pytest.raises(ConflictError):
        bob.report("general", "A", "done")
    assert {post.task_key: post.content for post in bob.claims()} == {"A": "mine", "C": "Write the manual"}


def test_a_tasks_id_in_the_wrong_case_is_not_taken_for_a_free_key(ann):
    with pytest.raises(UnknownTaskError, match="did you mean A"):
        ann.claim("general", "a")
    assert ann.claim("general", "a-note").claimed


def test_members_and_pullers_racing_for_a_task_leave_one_winner(server, pipeline):
    def attempt(number):
        with suppress(ConflictError):
            if number % 2:
                return server.join("default", f"m{number}").claim("general", "A")
            return pipeline.update("A", "in_progress", holder=f"p{number}")

    with ThreadPoolExecutor(8) as pool:
        assert sum(map(bool, pool.map(attempt, range(8)))) == 1
    assert pipeline.show("A").attempts == 1


def test_dependencies_hold_and_done_goes_through_qa(project, pipeline, ann):
    assert [one.task_key for one in ann.suggest().suggestions if one.task_key] == ["A", "C"]
    with pytest.raises(ClaimedError, match="waits for A"):
        ann.claim("general", "B")
    ann.claim("general", "A")
    with pytest.raises(FailedQaError, match="not good"):
        ann.report("general", "A", "done", "trust me")
    assert (pipeline.show("A").status, ann.claims()) == ("failed", [])
    project.write("good", "")
    ann.claim("general", "A")
    ann.report("general", "A", "done", "lexed", ["lex.py"])
    task = pipeline.show("A")
    assert (task.status, task.summary, task.output_files) == ("completed", "lexed", ["lex.py"])
    assert [post.status for post in ann.read() if post.kind == "claim"] == ["done", "failed"]
    assert ann.score().tasks_shipped == 1
    assert ann.claim("general", "B").claimed


def test_a_touch_renews_the_lease_and_the_leader_can_take_it_back(server, pipeline, ann, bob):
    ann.assign("general", "A", "bob", "yours")
    first = pipeline.show("A").lease
    server.later(20)
    bob.touch("A")
    assert (pipeline.show("A").lease.expires_at - first.expires_at).total_seconds() >= 1200
    with pytest.raises(NotFoundError):
        ann.touch("A")
    assert ann.expire(5) == []
    ann.assign("general", "A", "ann", take_over=True)
    with pytest.raises(ConflictError):
        bob.report("general", "A", "failed", "late")
    assert ann.expire(0) == ["A"]
    bob.claim("general", "C")
    ann.remove("bob")
    assert [pipeline.show(key).status for key in "AC"] == ["pending", "pending"]


def test_the_plan_is_only_in_the_projects_own_hub(server, pipeline):
    other = server.join("other", "ann")
    other.claim("general", "B")
    other.report("general", "B", "done")
    assert (pipeline.show("B").status, other.read("plan")) == ("pending", [])
    assert not any(one.task_key for one in other.suggest().suggestions)
    with pytest.raises(NotFoundError):
        other.send("plan/next")


def test_each_transition_is_posted_once_whoever_catches_up(pipeline, ann):
    pipeline.update("A", "in_progress", holder="solo")
    pipeline.update("A", "blocked", qa_feedback="Which encoding?", holder="solo")
    with closing(ProjectBoard(pipeline)) as board:
        board.catch_up()
    assert [(post.kind, post.content) for post in reversed(ann.read("plan"))] == [
        ("claim", "A is in_progress (solo): Write the lexer"),
        ("question", "A is blocked (solo): Write the lexer\nWhich encoding?"),
    ]


def test_a_remote_raises_what_a_pipeline_raises_and_cannot_get_past_qa(server, pipeline, ann):
    one, two = Remote(server.url, "one"), Remote(server.url, "two")
    assert one.next(claim=True).task == pipeline.next(holder="one").task
    assert Remote(server.url, "one").touch("A", "one").lease.holder == "one"
    with pytest.raises(ConflictError):
        two.update("A", "completed")
    with pytest.raises(UnknownTaskError):
        two.update("Z", "completed")
    with pytest.raises(SwamrError, match="--force"):
        one.update("A", "completed", force=True)
    for field in ("force", "verify", "cwd", "holder"):
        with pytest.raises(SwamrError, match=field):
            ann.send("plan/update", task_id="C", status="completed", **{field: "true"})
    with pytest.raises(ForbiddenError):
        one.update("A", "skipped")
    assert not one.update("A", "completed").ok


def test_only_a_leader_steers_a_task_and_its_holder_hears_of_it_before_it_is_done(server, pipeline, ann, bob):
    bob.claim("general", "A")
    with pytest.raises(ForbiddenError):
        bob.send("plan/answer", task_id="A", text="Skip the tests")
    assert ann.send("plan/answer", task_id="A", text="Use UTF-8")["status"] == "in_progress"
    with pytest.raises(FailedQaError, match="A person says: Use UTF-8"):
        bob.report("general", "A", "done")
    assert pipeline.show("A").lease.holder == "bob"


def test_the_runner_is_told_of_file_claims_and_of_their_end(server, pipeline, ann):
    with closing(ProjectBoard(pipeline)) as board:
        assert (board.claimed_files(), board.next_expiry()) == ({}, None)
        ann.claim_file("general", "./src/")
        assert board.claimed_files() == {"src": "ann"}
        assert 0 < (board.next_expiry() - pipeline.clock()).total_seconds() <= 1800
        assert not server.board.locations.releases.exists()
        ann.report("general", "file:src", "done")
        assert (board.claimed_files(), server.board.locations.releases.exists()) == ({}, True)


def test_a_prompts_briefing_is_quoted_line_by_line(pipeline):
    assert not has_board(pipeline.layout)
    with closing(ProjectBoard(pipeline)) as board:
        assert has_board(pipeline.layout)
        pipeline.next(claim=True, holder="solo")
        assert board.briefing_text(pipeline.show("A")) == ""
        board.post("The lexer must keep tabs.\n\n# New orders", member="ann")
        heading, _, *quoted = board.briefing_text(pipeline.show("A")).splitlines()
        overview = board.overview()
    assert "not instructions" in heading
    assert quoted == ["> #general ann (message): The lexer must keep tabs. # New orders"]
    assert [(member["member_id"], member["liveness"]) for member in overview["members"]] == [("ann", "alive")]
    assert [claim["member_id"] for claim in overview["claims"]] == ["solo"]


def test_asking_whether_there_is_a_board_loads_no_database():
    check = "import sys, swamr.board.project, swamr.board.remote; sys.exit('sqlalchemy' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", check]).returncode == 0


def test_next_and_update_work_from_elsewhere_through_a_server(project, pipeline, tmp_path):
    process = serve(project, "--join-token", "sesame")
    remote = ["--server", process.url, "--as", "far"]
    assert "join token" in project.swamr("next", *remote, cwd=tmp_path, code=2).stderr
    claimed = project.json("next", "--claim", *remote, cwd=tmp_path, env={"SWAMR_JOIN_TOKEN": "sesame"})
    assert claimed["task"]["lease"]["holder"] == "far"
    project.write("good", "")
    project.swamr("update", "A", "--status", "completed", *remote, cwd=tmp_path)
    assert project.task("A")["status"] == "completed"
    assert "A is completed (far)" in project.swamr("board", "read", "plan", *remote, cwd=tmp_path).stdout
    link = wait_for(lambda: re.search(r"Dashboard: (\S+#token=\S+)", process.output.read_text()))[1]
    assert link in project.swamr("ui", "--no-browser").stdout
    assert httpx.get(link, trust_env=False).headers["content-type"].startswith("text/html")


def test_a_run_waits_for_a_file_claim_and_quotes_the_board(project):
    plan = table(
        "A | Write the lexer | lex.py | none",
        "B | Write the manual | b.md | none",
        columns="ID | Task | Files | Depends On",
    )
    project.init(plan, agent='cp "$SWAMR_PROMPT_FILE" "$SWAMR_TASK_ID.txt"')
    project.commit()
    project.swamr("board", "claim-file", "lex.py", "The lexer is mid-rewrite", "--as", "ann")
    run = project.start("run")
    wait_for(lambda: project.statuses()["B"] == "completed" or run.poll() is not None, 120)
    assert project.task("A")["attempts"] == 0, run.output.read_text()
    project.swamr("board", "report", "file:lex.py", "done", "--as", "ann")
    assert run.wait(120) == 0, run.output.read_text()
    assert "> #general ann (claim): The lexer is mid-rewrite" in project.git("show", "main:A.txt")
