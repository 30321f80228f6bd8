"""A task's way through the folders."""

import shutil
from pathlib import Path

import pytest

from swamr.attempt.model import AttemptResult
from swamr.inbox import ledger
from swamr.pipeline import archive
from swamr.pipeline.api import Pipeline
from swamr.pipeline.state import Task
from swamr.runner.hooks import LocalBackend
from tests.inbox.harness import COPY, SAY_DONE, agent_json


@pytest.fixture
def pipeline(box):
    return lambda: Pipeline(box.project.path / "swamr")


def test_an_alluvium_script_finds_its_variables_folders_and_prompt(box):
    box.set_up("""
        set -e
        test "$PWD" = "$ALLUVIUM_WORKTREE" -a "$(git branch --show-current)" = "$ALLUVIUM_BRANCH"
        echo "$ALLUVIUM_TASK_DIR" > "$ALLUVIUM_AGENT_DIR/outputs/where"
        cp "$ALLUVIUM_PROMPT_FILE" "$ALLUVIUM_TASK_ID.md"
    """)
    box.put("Acme contract.pdf")
    assert box.drain().ok
    folder = box.only("done")
    assert (folder / ".agent/outputs/where").read_text() == f"{box.tasks / 'running' / folder.name}\n"
    prompt = box.project.read(f"{folder.name}.md")
    asked = "understanding.md plan.md result.md result.json outputs/ needs_human.md effects/ledger.jsonl AGENTS.md"
    assert [name for name in [*asked.split(), "Acme contract.pdf"] if name not in prompt] == []
    assert agent_json(folder, "integration.json") == {
        "status": "merged",
        "has_repo_changes": True,
        "branch": f"task/{folder.name}",
        "commit": box.project.git("rev-parse", "HEAD"),
        "revision_round": 0,
    }


def test_a_question_waits_and_moving_the_folder_back_retries_with_what_was_added(box):
    box.set_up('cp "$SWAMR_TASK_DIR/answer" . || echo "Which account?" > "$SWAMR_AGENT_DIR/needs_human.md"')
    box.put("invoice")
    box.drain()
    folder = box.only("needs_human")
    assert "Which account?" in box.reason(folder)

    (folder / "answer").write_text("4200")
    for path in list(folder.parent.iterdir()):
        box.move_back(path)
    assert box.drain().ok
    assert box.landed() == [folder.name] == [box.only("done").name]
    assert box.project.read("answer") == "4200"
    assert [*box.inbox.iterdir(), *folder.parent.iterdir()] == []


def test_a_copy_of_a_tasks_folder_is_a_new_item(box):
    box.set_up("exit 1", "[run]\nmax_attempts = 1")
    box.put("job")
    box.drain()
    shutil.copytree(folder := box.only("failed"), box.inbox / folder.name)
    box.drain()
    assert [task["attempts"] for task in box.project.state["tasks"].values()] == [1, 1]


def test_a_task_that_fails_again_and_again_ends_in_dead_letter(box):
    box.set_up("echo no printer; exit 1", "[run]\nmax_attempts = 2", "inbox_settle_seconds = 0\ndead_letter_after = 2")
    box.put("print me")
    box.drain()
    folder = box.only("failed")
    assert "no printer" in box.reason(folder)
    box.move_back(folder)
    box.drain()
    assert "4 times" in box.reason(box.only("dead_letter"))
    assert list(folder.parent.iterdir()) == []


def test_a_conflict_reruns_the_task_on_its_branch_with_a_revision_request(box):
    box.set_up(f"""
        if grep -q shared.txt "$SWAMR_AGENT_DIR/revision_request.md"; then
            grep -q needs_revision "$SWAMR_AGENT_DIR/integration.json" && echo both > shared.txt
        else
            echo mine > shared.txt; echo first > first.txt
            cd {box.project.path} && echo theirs > shared.txt && git add shared.txt && git commit -qm Theirs
        fi
    """)
    box.put("job")
    assert box.drain().ok
    assert (box.project.read("shared.txt"), box.project.read("first.txt")) == ("both\n", "first\n")
    integration = agent_json(folder := box.only("done"), "integration.json")
    assert (integration["status"], integration["branch"]) == ("merged", f"task/{folder.name}")


def test_red_tests_end_with_a_person_after_the_last_round(box):
    config = '[integration]\ncommands = ["! grep bad work.txt"]\nmax_revision_rounds = 1'
    box.set_up("echo bad >> work.txt", config)
    box.put("job")
    box.drain()
    folder = box.only("needs_human")
    assert box.project.task(folder.name)["attempts"] == 2 and box.landed() == []
    assert agent_json(folder, "integration.json")["status"] == "blocked"
    for name in ("revision_request.md", "needs_human.md"):
        assert "grep bad" in (folder / ".agent" / name).read_text()


@pytest.mark.slow
def test_a_returned_task_waits_in_needs_revision_until_it_can_start(box):
    config = '[integration]\ncommands = ["test ! -e work.txt || { swamr stop; false; }"]'
    box.set_up("echo bad >> work.txt", config)
    box.put("job")
    box.drain()
    assert agent_json(box.only("needs_revision"), "integration.json")["status"] == "needs_revision"


def test_done_means_that_the_worker_has_finished_and_dependents_wait_for_the_landing(box, pipeline):
    box.set_up('echo "$SWAMR_TASK_ID" >> notes.txt', '[run]\nstart_after = "landed"')
    in_the_way = box.project.write("notes.txt", "uncommitted")
    box.put("job")
    box.drain()
    folder = box.only("done")
    assert agent_json(folder, "integration.json")["status"] == "pending"
    pipeline().add("Follow up", id="next", depends_on=[folder.name])
    box.drain()
    assert box.project.statuses() == {folder.name: "integrating", "next": "pending"}
    in_the_way.unlink()
    assert box.drain().ok
    assert box.project.read("notes.txt").split() == [folder.name, "next"]


def test_approval_waits_in_needs_human(box, pipeline):
    box.set_up(COPY, "[integration]\nrequire_approval = true")
    box.put("job")
    box.drain()
    folder = box.only("needs_human")
    assert "swamr approve" in box.reason(folder)
    pipeline().approve(folder.name)
    box.drain()
    assert agent_json(box.only("done"), "integration.json")["status"] == "merged"
    assert not (box.only("done") / ".agent" / "needs_human.md").exists()


def test_a_retry_is_shown_the_ledger(box):
    box.set_up("""
        grep -q 'sent to accounts' "$SWAMR_PROMPT_FILE" && touch seen && exit
        echo '{"operation": "sent to accounts"}' >> "$SWAMR_AGENT_DIR/effects/ledger.jsonl"; exit 1
    """)
    box.put("job")
    assert box.drain().ok
    assert box.project.task(box.only("done").name)["attempts"] == 2


@pytest.mark.slow
@pytest.mark.parametrize("ending", ["kill -9 $$", "sh -c 'kill -9 $$'; exit $?", "sleep 60"])
def test_an_agent_that_is_cut_off_after_an_effect_is_not_started_again(box, ending):
    box.set_up(f'echo {{}} >> "$SWAMR_AGENT_DIR/effects/ledger.jsonl"; {ending}', "timeout_seconds = 2")
    box.put("job")
    box.drain()
    assert box.project.task(box.only("needs_human").name)["attempts"] == 1


def test_an_acp_agent_that_dies_after_an_effect_is_not_started_again(box):
    script = box.project.write(
        "agent.py",
        """
        import json, os, sys
        for line in sys.stdin:
            asked = json.loads(line)
            if asked["method"] == "session/prompt":
                with open(os.environ["SWAMR_AGENT_DIR"] + "/effects/ledger.jsonl", "a") as file:
                    file.write("{}")
                sys.exit(1)
            result = {"protocolVersion": 1, "sessionId": "one"}
            print(json.dumps({"jsonrpc": "2.0", "id": asked["id"], "result": result}), flush=True)
        """,
    )
    box.set_up(f"exec python {script}", 'transport = "acp"')
    box.put("job")
    box.drain()
    assert (box.only("needs_human") / ".agent/effects/ledger.jsonl").read_text() == "{}"


def test_folders_are_put_right_from_the_state(box):
    box.set_up(COPY)
    box.put("job")
    box.drain()
    folder = box.only("done")
    (folder / ".agent" / "integration.json").write_text("{")
    folder.rename(box.tasks / "running" / folder.name)
    (box.tasks / "running" / "20250101T000000Z-stray-abcdef").mkdir()
    box.drain()
    assert agent_json(box.only("done"), "integration.json")["status"] == "merged"
    assert "no record" in box.reason(box.only("needs_human"))
    assert box.landed() == [folder.name]


def test_a_task_whose_folder_is_gone_waits_for_it(box, pipeline, tmp_path):
    box.set_up('test "$SWAMR_ATTEMPT" = 2 && ' + COPY, "[run]\nmax_attempts = 1")
    box.put("job")
    box.drain()
    away = (folder := box.only("failed")).rename(tmp_path / folder.name)
    pipeline().retry(folder.name)
    box.drain()
    assert "folder is gone" in pipeline().show(folder.name).blocked_reason
    box.move_back(away)
    assert box.drain().ok and box.landed() == [folder.name]


def test_the_inventory_worker_is_never_given_a_task_of_the_plan(box, pipeline):
    box.set_up()
    pipeline().add("Real work", id="A")
    box.put("job")
    assert "no executor is configured" in box.drain().summary
    assert box.project.statuses() == {"A": "pending", box.only("done").name: "completed"}


def test_an_item_that_was_only_listed_goes_to_the_agent_when_it_is_moved_back(box):
    box.set_up(inbox="inbox_settle_seconds = 0\nkeep_finished = 0")
    box.put("job")
    box.drain()
    box.set_up(COPY).drain()
    box.move_back(folder := box.only("done"))
    assert box.drain().ok and box.landed() == [folder.name]


def test_without_git_items_are_worked_on_in_place(box):
    box.set_up(COPY, git=False)
    box.put("a")
    box.put("b")
    assert box.drain().ok
    assert len(list(box.project.path.glob("*.txt"))) == len(box.held("done")) == 2
    assert any("no git repository" in line for line in box.said)


def test_the_tasks_folder_and_the_repository_may_lie_elsewhere(box, tmp_path):
    box.tasks, box.inbox = tmp_path / "queue", tmp_path / "queue" / "inbox"
    (repository := type(box.project)(tmp_path / "repo")).commit()
    box.set_up(COPY, '[workspace]\nrepository = "../repo"', 'inbox_settle_seconds = 0\ntasks_path = "../queue"', False)
    box.put("job", "text")
    assert box.drain().ok
    assert repository.git("show", f"HEAD:{box.only('done').name}.txt") == "text"


def test_finished_items_leave_the_state_with_their_logs_unless_a_task_needs_them(box, pipeline):
    box.set_up("echo hello; " + SAY_DONE)
    box.put("needed")
    box.drain()
    needed = box.only("done").name
    pipeline().add("Later", id="later", depends_on=[needed])
    box.set_up("echo hello; " + SAY_DONE, inbox="inbox_settle_seconds = 0\narchive_after_seconds = 0")
    box.put("other")
    box.drain()
    box.drain()
    (other,) = (folder for folder in box.held("done") if folder.name != needed)
    assert set(pipeline().validate().tasks) == {needed, "later"}
    assert "hello" in (other / ".agent" / "logs" / "attempt-1.log").read_text()
    assert not pipeline().layout.task_dir(other.name).exists()
    assert box.project.json("show", other.name)["task"]["status"] == "completed"
    assert "-> completed" in box.project.swamr("log", other.name).stdout


def test_the_archive_survives_a_line_cut_at_any_byte(box, pipeline):
    layout = box.set_up(git=False) and pipeline().layout
    first, second = (Task(id=f"20260516T101530Z-{name}", description=name, status="completed") for name in "ab")
    archive.add(layout, [first])
    (path,) = (layout.local / "archive").iterdir()
    whole = path.read_bytes()
    for cut in range(0, len(whole), 7):
        path.write_bytes(whole + whole[:cut])
        archive.add(layout, [second])
        assert (archive.find(layout, first.id), archive.find(layout, second.id)) == (first, second)


@pytest.mark.parametrize("kind", ["interrupted", "setup"])
def test_a_task_whose_ledger_never_came_back_waits_until_a_person_retries_it(box, kind):
    class Vanishing(LocalBackend):
        remote = True

        def attempt(self, spec, control, on_stage, steering):
            ledger.mark_away(Path(spec.task_dir))
            return AttemptResult(kind=kind, message="the network is down")

    box.set_up(COPY)
    box.put("job")
    box.drain(Vanishing)
    folder = box.only("needs_human")
    assert "never came back" in box.reason(folder) and "the network is down" in box.reason(folder)
    assert box.project.task(folder.name)["attempts"] == 1
    box.move_back(folder)
    assert box.drain().ok
    assert not list(box.only("done").glob(".agent/ledger*"))


def test_a_restart_does_not_retry_a_providers_last_failure_after_an_effect(box):
    box.set_up('echo {} >> "$SWAMR_AGENT_DIR/effects/ledger.jsonl"; exit 75', "[run]\nmax_provider_failures = 1")
    box.put("job")
    box.drain()
    box.drain()
    assert (box.only("needs_human") / ".agent/effects/ledger.jsonl").read_text() == "{}\n"
