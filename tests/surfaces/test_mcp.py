import asyncio
import json
import os
import subprocess
from contextlib import suppress

import psutil
import pytest
from mcp import Client, StdioServerParameters

from swamr.server.mcp import build_server
from tests.support import BIN, table, wait_for
from tests.surfaces.states import started


@pytest.fixture
def pipeline(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    rows = ("A | First | — | `test -f a.txt`", "B | Second | A | ", "C | Third | — | ")
    return started(tmp_path, *rows, columns="ID | Task | Depends On | Verify", config="[run]\nmax_attempts = 2\n")


def session(server, talk):
    async def run_acp():
        async with Client(server) as client:
            return await talk(client)

    return asyncio.run(run_acp())


def call(server, tool, /, **arguments):
    result = session(server, lambda client: client.call_tool(tool, arguments))
    assert not result.is_error, result.content[0].text
    return json.loads(result.content[0].text)


def refusal(server, tool, /, **arguments):
    result = session(server, lambda client: client.call_tool(tool, arguments))
    assert result.is_error
    return result.content[0].text


@pytest.mark.slow
def test_the_real_command_serves_a_small_tool_list_and_a_whole_task(project, tmp_path):
    project.init(table("A | First | —"), '[qa]\ncommands = ["echo noise; test -f plan.md"]\n')

    async def talk(client):
        tools = await client.list_tools()
        await client.call_tool("next", {})
        await client.call_tool("update", {"id": "A", "status": "done", "output_files": ["a.txt"], "summary": None})
        return tools, json.loads((await client.call_tool("next", {})).content[0].text)

    arguments = ["mcp", "--as", "chat", "--cwd", str(project.path)]
    server = StdioServerParameters(command=str(BIN / "swamr"), args=arguments, cwd=tmp_path, env=dict(os.environ))
    tools, last = session(server, talk)
    assert {tool.name for tool in tools.tools} == {
        "next",
        "update",
        "show",
        "status",
        "add",
        "answer",
        "post",
        "briefing",
    }
    assert len(json.dumps(tools.model_dump(mode="json", by_alias=True, exclude_none=True))) < 6000
    task = project.task("A")
    assert (task["status"], task["output_files"], task["history"][0]["holder"]) == ("completed", ["a.txt"], "chat")
    assert last["finished"]


def test_two_chats_get_two_tasks_and_a_restarted_one_takes_up_its_own(pipeline):
    one, two = build_server(), build_server()
    assert call(one, "next", claim=False)["task"]["status"] == "pending"
    first = call(one, "next")["task"]
    assert [first["id"], call(two, "next")["task"]["id"], call(one, "next")["task"]["id"]] == ["A", "C", "A"]
    holder = first["lease"]["holder"]
    assert holder in call(two, "status")["under_way"][0]
    assert f"held by {holder}" in refusal(two, "update", id="A", status="completed")
    assert call(build_server(), "update", id="A", status="pending", holder=holder)["task"]["status"] == "pending"


def test_one_chat_passes_words_to_anothers_task_but_not_to_its_own(pipeline):
    worker, other = build_server(), build_server()
    call(worker, "next")
    assert "your own task" in refusal(worker, "answer", id="A", text="Go on")
    assert call(other, "answer", id="A", text="Use SQLite")["task"] == {"id": "A", "status": "in_progress"}
    assert call(worker, "update", id="A", status="in_progress")["warnings"] == ["A person says: Use SQLite"]
    assert "A person says: Use SQLite" in refusal(worker, "update", id="A", status="completed")


def test_failed_qa_is_an_error_that_says_what_to_do_and_cannot_be_got_round(pipeline):
    server = build_server()
    assert "Claim it again" in refusal(server, "update", id="A", status="completed")
    assert "test -f a.txt" in call(server, "next")["task"]["qa_feedback"]
    assert "is escalated. It needs a person" in refusal(server, "update", id="A", status="completed")
    before = pipeline.layout.state.read_bytes()
    assert "takes no force" in refusal(server, "update", id="A", status="completed", force=True)
    assert "cannot set skipped" in refusal(server, "update", id="A", status="skip")
    assert "ask a person" in refusal(server, "update", id="A", status="pending")
    assert "takes no run" in refusal(server, "add", description="x", run="touch a.txt")
    assert "takes no verify" in refusal(server, "add", description="x", verify=["touch a.txt"])
    assert pipeline.layout.state.read_bytes() == before


def test_an_agent_can_add_work_and_ask_a_person(pipeline):
    server = build_server()
    added = call(server, "add", description="More", depends_on=["A"], criteria=["It works"])["task"]["id"]
    assert call(server, "show", id=added)["task"]["criteria"] == ["It works"]
    call(server, "update", id="A", status="blocked", qa_feedback="Which port?")
    status = call(server, "status")
    assert "Which port?" in status["blocked"][0] and status["next"] == ["C: Third"]


def test_mistakes_are_tool_errors_that_name_the_fix(pipeline, tmp_path):
    assert "did you mean A?" in refusal(build_server(), "show", id="AA")
    assert "use next, update" in refusal(build_server(), "next_task")
    assert "swamr init" in refusal(build_server(tmp_path / "elsewhere"), "next")


def test_ids_may_come_as_whole_numbers_and_a_wrong_argument_is_named(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    started(tmp_path, "1 | First | —", "2.1 | Second | —", "2.10 | Third | —")
    server = build_server()
    assert call(server, "show", id=1)["task"]["description"] == "First"
    assert call(server, "add", description="More", depends_on=[1, "2.10"])["task"]["depends_on"] == ["1", "2.10"]
    assert "id: Input should be a valid string" in refusal(server, "show", id=2.10)
    assert refusal(server, "add", description="x", depends_on="A").endswith("depends_on: Input should be a list")


def test_a_question_that_comes_as_the_summary_reaches_the_person(pipeline):
    call(build_server(), "update", id="A", status="blocked", summary="Which port?")
    assert pipeline.show("A").blocked_reason == "Which port?"


def test_a_post_reaches_another_agents_briefing(pipeline):
    one, two = build_server(holder="one"), build_server(holder="two")
    assert call(two, "briefing", task="C") == {"posts": []}
    call(one, "post", content="The third part needs UTC", kind="hypothesis")
    (post,) = call(two, "briefing", task="C")["posts"]
    assert (post["member_name"], post["content"]) == ("one", "The third part needs UTC")
    assert "no task Z" in refusal(one, "post", content="x", task="Z")


@pytest.mark.slow
def test_a_signal_during_qa_stops_the_server_and_the_check_and_uses_no_attempt(project):
    project.init(table("A | First | —"), '[qa]\ncommands = ["echo $$ > new; mv new pid; exec sleep 300"]\n')
    hello = {"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": {"name": "test", "version": "1"}}
    update = {"name": "update", "arguments": {"id": "A", "status": "completed"}}
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen([BIN / "swamr", "mcp"], cwd=project.path, **pipes) as server:

        def send(**message):
            print(json.dumps({"jsonrpc": "2.0", **message}), file=server.stdin, flush=True)

        send(id=1, method="initialize", params=hello)
        server.stdout.readline()
        send(method="notifications/initialized")
        send(id=2, method="tools/call", params=update)
        wait_for((project.path / "pid").exists)
        server.terminate()
        assert server.wait(60) == 143
    with suppress(psutil.NoSuchProcess):
        wait_for(lambda: psutil.Process(int(project.read("pid"))).status() == psutil.STATUS_ZOMBIE)
    assert project.task("A")["status"] == "verifying"


def test_next_names_the_plan_and_passes_on_an_agents_notes(pipeline):
    server = build_server(pipeline.layout.dir)
    call(server, "update", id="C", status="completed", notes=["Set PORT"])
    task = call(server, "next")["task"]
    assert (task["plan"], task["line"], task["notes"]) == ("plan.md", pipeline.show("A").line, ["C: Set PORT"])
