import json
import re

import pytest
from fastapi import FastAPI
from fastapi.testclient import TestClient

from swamr.pipeline.api import Pipeline
from swamr.server.dashboard import dashboard_router
from swamr.server.dashboard.details import LOG_LIMIT
from tests.support import table

PLAN = table("A | First | -", "B | Second | A", "C | Third | A", "D | Fourth | B")


@pytest.fixture
def pipeline(project):
    return Pipeline.init(project.write("plan.md", PLAN), project.path / "swamr")


@pytest.fixture
def client(pipeline):
    app = FastAPI()
    app.include_router(dashboard_router(Pipeline(pipeline.layout.dir), "secret"))
    return TestClient(app, headers={"Authorization": "Bearer secret"})


def get(client, name, **query):
    response = client.get(f"/dashboard/api/{name}", params=query)
    assert response.status_code == 200, response.text
    return response.json()


def act(client, action, task, **fields):
    return client.post("/dashboard/api/actions", json={"action": action, "task": task, **fields})


def row(client, task_id):
    return next(task for task in get(client, "overview")["tasks"] if task["id"] == task_id)


@pytest.mark.parametrize("header", [b"", b"Bearer wrong", b"secret", "Bearer sécret".encode()])
def test_nothing_is_read_or_changed_without_the_token(client, pipeline, header):
    client.headers = {b"Authorization": header}
    for name in ("overview", "task", "log", "diff", "files", "review", "timeline", "executors", "board", "changes"):
        assert client.get(f"/dashboard/api/{name}?task=A&attempt=0").status_code == 401
    refused = act(client, "skip", "A")
    assert refused.status_code == 401 and "swamr ui" in refused.json()["detail"]
    assert pipeline.show("A").status == "pending"


def test_the_page_needs_no_token_and_may_load_only_its_own_files(client):
    client.headers = {}
    page = client.get("/")
    assert "default-src 'none'" in page.headers["Content-Security-Policy"]
    assert "unsafe" not in page.headers["Content-Security-Policy"]
    for link in re.findall(r'(?:src|href)="([^"]+)"', page.text):
        assert client.get(f"/{link}").status_code == 200
    assert client.get("/dashboard/static/main.js").headers["Content-Type"].startswith("text/javascript")
    assert client.get("/dashboard/static/..%2Froutes.py").status_code == 404


def test_the_routes_stay_out_of_the_openapi_document(client):
    assert client.get("/openapi.json").json()["paths"] == {}


def test_the_critical_path_is_of_the_work_that_is_left(client, pipeline):
    assert get(client, "overview")["critical_path"] == ["A", "B", "D"]
    pipeline.update("A", "completed")
    overview = get(client, "overview")
    assert overview["critical_path"] == ["B", "D"]
    assert [task["id"] for task in overview["tasks"] if task["ready"]] == ["B", "C"]
    assert overview["events"][0]["status"] == "completed"


def test_a_question_is_shown_and_answered(client, pipeline):
    pipeline.update("A", "blocked", qa_feedback="Which database?")
    assert row(client, "A")["need"].items() >= {"kind": "question", "text": "Which database?"}.items()
    assert row(client, "A")["actions"] == ["answer", "retry", "skip"]
    assert act(client, "answer", "A", text="SQLite").json() == {"status": "pending"}
    assert get(client, "task", task="A")["answers"] == [
        {"question": "Which database?", "text": "SQLite", "waiting": True}
    ]


@pytest.mark.parametrize(
    ("action", "task", "fields", "code", "cause"),
    [
        ("retry", "A", {}, 400, "it is pending"),
        ("skip", "a", {}, 404, "did you mean A?"),
        ("answer", "A", {"text": " "}, 400, "must have 1 to"),
        ("skip", "A", {"attempts": 2}, 409, "another attempt"),
        ("skip", "A", {"version": "blocked-0"}, 409, "has changed since you saw it, and is now pending"),
        ("answer", "A", {"version": "blocked-0", "text": "Yes"}, 409, "has changed since you saw it"),
        ("skip", "A", {"text": "Use tabs"}, 400, "no agent would read your words"),
    ],
)
def test_a_refusal_names_its_cause_and_changes_nothing(client, pipeline, action, task, fields, code, cause):
    before = pipeline.layout.state.read_bytes()
    refused = act(client, action, task, **fields)
    assert refused.status_code == code and cause in refused.json()["detail"]
    assert pipeline.layout.state.read_bytes() == before


def test_words_for_a_moving_task_follow_it_but_do_not_answer_a_question_that_came_since(client, pipeline):
    pending = row(client, "A")["version"]
    pipeline.next(claim=True, holder="ann")
    assert act(client, "answer", "A", text="Use tabs", version=pending).status_code == 200
    pipeline.next(claim=True, holder="ann")
    assert pipeline.update("A", "blocked", qa_feedback="Delete it all?", holder="ann").task.status == "blocked"
    assert act(client, "answer", "A", text="Yes", version=pending).status_code == 409
    assert row(client, "A")["holds_up"] == 3


def test_an_id_may_be_any_text(client, pipeline):
    odd = "../a b/#1?&é"
    pipeline.add("Odd", id=odd)
    assert get(client, "task", task=odd)["description"] == "Odd"
    assert get(client, "log", task=odd, attempt=0)["file"].startswith("swamr/.local/tasks/a-b")
    assert act(client, "skip", odd).json() == {"status": "skipped"}


def test_a_log_is_followed_by_whole_characters_and_a_long_one_by_its_end(client, pipeline):
    pipeline.next(claim=True)
    assert get(client, "log", task="A", attempt=1)["text"] == ""
    log = pipeline.layout.log("A", 1)
    log.parent.mkdir(parents=True)
    log.write_bytes("café".encode()[:-1])
    first = get(client, "log", task="A", attempt=1)
    log.write_text("café!")
    assert first["text"] + get(client, "log", task="A", attempt=1, offset=first["end"])["text"] == "café!"
    log.write_text("x" * LOG_LIMIT + "the end")
    tail = get(client, "log", task="A", attempt=1)
    assert (tail["start"], len(tail["text"])) == (7, LOG_LIMIT) and tail["text"].endswith("the end")


@pytest.mark.slow
def test_the_diff_is_the_tasks_own_before_and_after_it_lands(client, project):
    project.configure("[integration]\nrequire_approval = true", agent='echo "made by $SWAMR_TASK_ID" > made.txt')
    project.commit()
    assert get(client, "diff", task="A")["patch"] == ""
    project.swamr("run", "--only", "A", code=1)
    project.write("unrelated.txt", "by the user\n")
    project.git("add", "unrelated.txt")
    project.git("commit", "-qm", "Unrelated")
    waiting = get(client, "diff", task="A")["patch"]
    assert "+made by A" in waiting and "unrelated" not in waiting
    assert row(client, "A")["need"]["kind"] == "approval"

    assert act(client, "approve", "A", attempts=1).json() == {"status": "integrating"}
    project.swamr("run", "--only", "A")
    assert get(client, "diff", task="A")["patch"] == waiting
    assert not get(client, "overview")["running"]
    [executor] = get(client, "executors")
    assert (executor["success_rate"], executor["breaker"], executor["cost_usd"]) == (1, "CLOSED", None)


def test_a_state_written_by_hand_is_shown_and_looking_writes_nothing(project):
    project.write("swamr/state.json", json.dumps({"tasks": {"X": {"description": "By hand", "status": "blocked"}}}))
    app = FastAPI()
    app.include_router(dashboard_router(Pipeline(project.path / "swamr"), "secret"))
    client = TestClient(app, headers={"Authorization": "Bearer secret"})
    assert row(client, "X")["need"] == {"kind": "question", "text": None}
    assert get(client, "executors") == []
    assert [path.name for path in (project.path / "swamr").iterdir()] == ["state.json"]


def test_a_damaged_state_is_reported_with_its_place(client, pipeline):
    pipeline.layout.state.write_text('{"tasks": {\n<<<<<<< HEAD')
    refused = client.get("/dashboard/api/overview")
    assert refused.status_code == 400 and "state.json: line 2" in refused.json()["detail"]


def test_the_plans_are_listed_and_an_action_reaches_only_the_chosen_one(project, client, pipeline):
    docs = Pipeline.init(project.write("docs.md", table("A | Guide | -")), project.path / "swamr", name="docs")
    assert [(plan["name"], plan["current"]) for plan in get(client, "overview", plan="docs")["plans"]] == [
        ("default", False),
        ("docs", True),
    ]
    assert client.post("/dashboard/api/actions?plan=docs", json={"action": "skip", "task": "A"}).status_code == 200
    assert (pipeline.show("A").status, docs.show("A").status) == ("pending", "skipped")
    for name in ("../..", "none"):
        assert client.get("/dashboard/api/overview", params={"plan": name}).status_code == 400
