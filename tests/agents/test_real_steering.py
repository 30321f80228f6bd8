"""A person steers the real agents, and their conversations go on. Only the model is a stand-in."""

import json
import shutil

import pytest

from swamr import Pipeline
from tests.agents.real import AGENTS, requests
from tests.support import require, wait_for

pytestmark = [pytest.mark.external, pytest.mark.timeout(900)]

# Its output is in no prompt, so the model has it only from the conversation.
REMEMBER = "echo secret-00 | sed s/00/42/"
WAIT = 'touch "$SWAMR_AGENT_DIR/reached"; until test -e "$SWAMR_AGENT_DIR/go"; do sleep 0.1; done'


def steer(real, stub, config, then):
    """Start A in slot 2, and in its second command tell it to run `then`."""
    stub.steps = [f"RUN: {REMEMBER}; pwd > first.txt", f"RUN: {WAIT}"]
    tasks = [{"id": "S", "task": "Take slot 1", "run": "true", "priority": 0}, {"id": "A", "task": "Paint it"}]
    project = real.project
    project.write("tasks.json", json.dumps(tasks))
    project.swamr("init", "tasks.json", "--order", "explicit")
    project.configure(f"[run]\nmax_attempts = 1\n{config}")
    project.commit()
    run = project.start("run", "--concurrency", 2, env=real.env)
    folder = project.path / "swamr/.local/tasks/A/.agent"
    wait_for(lambda: (folder / "reached").exists() or run.poll() is not None, 300)
    Pipeline(project.path / "swamr").answer("A", f"Do this now.\nRUN: {then}")
    return project, run, folder


def deliveries(project):
    return [event.note.split(":")[0] for event in Pipeline(project.path / "swamr").events() if event.event == "deliver"]


@pytest.mark.parametrize("name", AGENTS)
def test_words_reach_an_agent_in_the_sandbox_and_its_conversation_follows_it_to_another_workspace(real, name):
    require(shutil.which("bwrap"), "bubblewrap is not installed")
    stub = real.agent(name)
    ask = 'pwd > second.txt; echo "Which colour?" > "$SWAMR_AGENT_DIR/needs_human.md"'
    project, run, folder = steer(real, stub, f"[executors.{name}]\n[sandbox]\nenabled = true", ask)
    if mid_turn := name == "claude-code":
        wait_for(lambda: "has words from a person" in run.output.read_text())
        (folder / "go").touch()
    assert run.wait() == 1, run.output.read_text()
    assert (project.task("A")["status"], project.task("A")["attempts"]) == ("blocked", 1 if mid_turn else 2)
    assert deliveries(project) == [f"to {name}, in {'mid-turn' if mid_turn else 'its prompt'}"]
    assert "secret-42" in json.dumps(requests(stub)[-1])

    project.swamr("answer", "A", "Blue.\nRUN: pwd > third.txt")
    project.swamr("run", "--concurrency", 1, env=real.env)
    first, second, third = (project.read(f"{each}.txt").strip() for each in ("first", "second", "third"))
    assert (first[-6:], second, third) == ("slot-2", first, first.replace("slot-2", "slot-1"))
    last = json.dumps(requests(stub)[-1])
    assert "secret-42" in last and f"Your work has moved to {third}" in last
    assert (first in last) == (name in ("claude-code", "codex"))
    assert project.task("A")["history"][-1]["tokens"] == 220


@pytest.mark.parametrize("name", AGENTS)
def test_over_acp_an_agent_is_interrupted_and_goes_on_with_its_conversation(real, name):
    stub = real.agent(name)
    project, run, _ = steer(real, stub, f'[executors.{name}]\ntransport = "acp"', "pwd > second.txt")
    assert run.wait() == 0, run.output.read_text()
    assert project.read("first.txt") == project.read("second.txt")
    assert "secret-42" in json.dumps(requests(stub)[-1])
    assert deliveries(project) == [f"to {name}, in its prompt"]
