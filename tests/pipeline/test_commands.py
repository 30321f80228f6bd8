"""The pull commands, their output and their exit codes, through the real `swamr`."""

import json
import shlex
import shutil
import subprocess

import pytest

from swamr import Pipeline
from tests.pipeline.conftest import snapshot
from tests.support import CORPUS, ROOT, table

MONITOR = CORPUS / "table" / "cavekit-monitor.md"


def test_next_is_short_and_its_report_command_works(start, project):
    start(table("A | Create the package | @devops | It imports", columns="ID | Task | Agent | Criteria"))
    said = project.swamr("next", "--claim", env={"SWAMR_AS": "an agent"}).stdout
    assert len(said.encode()) < 600
    assert "A: Create the package" in said and "It imports" in said
    command = shlex.split(said.partition("When done: ")[2].splitlines()[0])
    assert command == ["swamr", "update", "A", "--status", "completed", "--as", "an agent"]
    assert "held by an agent" in project.swamr("touch", "A", "--as", "an agent").stdout
    assert "nothing checked A" in project.swamr(*command[1:]).stderr
    assert project.json("next", code=3) == {"task": None, "reason": "The plan is finished."}


def test_next_passes_on_results_and_feedback_as_plain_text(pipeline, project):
    pipeline.update("A", "completed", output_files=["a.py"], summary="Made a")
    pipeline.skip("B")
    pipeline.update("C", "failed", qa_feedback="\x1b[2JOff by ½")
    said = project.swamr("next", env={"PYTHONIOENCODING": "ascii"}).stdout
    assert "A produced: Made a; a.py" in said and "Last QA feedback: Off by ½" in said


def test_limit_gives_a_list_and_exit_4_says_what_waits(pipeline, project):
    answer = project.json("next", "--claim", "--as", "one", "--limit", 5)
    assert (answer["task"]["id"], [task["id"] for task in answer["tasks"]]) == ("A", ["A", "B"])
    done = project.swamr("next", "--quiet", code=4)
    assert done.stdout == "" and "A is held by one" in done.stderr and "waiting for it: C" in done.stderr
    assert "held by one" in project.swamr("update", "A", "--status", "done", "--as", "two", code=5).stderr


def test_update_records_what_it_is_given_and_exits_1_on_failed_qa(start, project):
    start(config='[qa]\ncommands = ["cat made"]')
    done = project.swamr("update", "A", "--status", "completed", "--json", code=1)
    assert json.loads(done.stdout)["task"]["status"] == "failed" and "No such file" in done.stderr
    project.write("made", "")
    files = ["--output-file", "a b.py", "--output-file", "c.py"]
    facts = ["--attempts", 5, "--qa-feedback", "Fine", "--completed-at", "2026-03-02T10:20:00+01:00"]
    project.swamr("update", "A", "--status", "done", *files, *facts)
    wanted = {"status": "completed", "attempts": 5, "output_files": ["a b.py", "c.py"], "qa_feedback": "Fine"}
    assert (wanted | {"completed_at": "2026-03-02T09:20:00Z"}).items() <= project.task("A").items()
    assert "ISO 8601" in project.swamr("update", "B", "--status", "done", "--completed-at", "today", code=2).stderr


def test_a_person_steers_tasks(pipeline, project):
    added = project.json("add", "Extra", "--id", "D", "--depends-on", "A, B", "--priority", "High", "--size", "xl")
    assert {"depends_on": ["A", "B"], "priority": 1, "size": "XL"}.items() <= added["task"].items()
    pipeline.update("A", "blocked", qa_feedback="Which port?")
    pipeline.update("B", "escalated")
    said = [project.swamr(*words).stdout for words in (["answer", "A", "80"], ["retry", "B"], ["skip", "D"])]
    assert said == ["A is pending\n", "B is pending\n", "D is skipped\n"]
    assert project.json("reopen", "D")["task"]["status"] == "pending"


def test_reading_commands_tell_all_and_write_nothing(pipeline, project):
    pipeline.next(claim=True, holder="one")
    pipeline.add("Ask", id="D")
    pipeline.update("D", "blocked", qa_feedback="Which port?")
    before = snapshot(project.path)
    said = project.swamr("status", "--require-complete", code=1).stdout
    for expected in ("Build", "0/3", "A  First (in_progress, attempt 1, one)", "Next:\n  B", "C waits for A, B"):
        assert expected in said
    assert "D is blocked: Which port? (`swamr answer D TEXT`)" in said
    status = project.json("status")
    assert (status["under_way"], status["ready"], status["waiting"]) == (["A"], ["B"], {"C": ["A", "B"]})
    assert "held by one" in project.swamr("show", "A").stdout
    assert "A start pending -> in_progress by one" in project.swamr("log", "A").stdout
    assert snapshot(project.path) == before


def test_a_fresh_clone_is_read_without_writing(pipeline, project):
    shutil.rmtree(project.path / "swamr/.local")
    before = snapshot(project.path)
    assert project.swamr("next", "--quiet").stdout == "A\n"
    assert "valid: 3 tasks" in project.swamr("validate").stdout
    assert (pipeline.warnings(), list(pipeline.events()), pipeline.show("A").status) == ([], [], "pending")
    assert snapshot(project.path) == before
    assert pipeline.update("A", "completed").ok


def test_a_named_folder_works_from_anywhere(project, tmp_path):
    project.write("plan.md", table("A | First | —"))
    project.swamr("init", "--dir", "../records")
    assert not (project.path / "swamr").exists()
    said = project.swamr("--dir", "records", "next", cwd=tmp_path).stdout
    assert f"--dir {tmp_path / 'records'}" in said and "has changed" not in said


def test_next_and_update_import_nothing_heavy(start, project):
    start(config="[run]\nconcurrency = 2")
    for words in (["next"], ["update", "A", "--status", "completed"]):
        lines = project.swamr(*words, env={"PYTHONPROFILEIMPORTTIME": "1"}).stderr.splitlines()
        imported = {line.rpartition("|")[2].strip().partition(".")[0] for line in lines}
        assert "transitions" in imported and "importlib.metadata" not in "".join(lines)
        assert not imported & {"rich", "jsonschema", "markdown_it", "jinja2", "sqlalchemy", "psutil", "asyncio"}


def test_help_completion_and_a_mistyped_command(project):
    said = project.swamr("--help").stdout
    assert all(f" {name} " in said for name in ("init", "next", "update", "status", "validate", "recover"))
    assert "did you mean status" in project.swamr("stauts", code=2).stderr
    completions = {"swamr upd": "update", "swamr next --cl": "--claim", "swamr update A --status co": "completed"}
    for words, expected in completions.items():
        env = {"_SWAMR_COMPLETE": "complete_bash", "COMP_WORDS": words, "COMP_CWORD": str(words.count(" "))}
        assert project.swamr(env=env).stdout.split() == [expected]


def shell_loop(project):
    loop = 'while :; do id=$(swamr next --quiet) || exit; swamr update "$id" --status completed || exit; done'
    assert subprocess.run(["sh", "-c", loop], cwd=project.path, capture_output=True).returncode == 3
    project.swamr("status", "--require-complete")


def assert_completed_in_order(pipeline):
    tasks, finished = pipeline.state().tasks, set()
    for event in pipeline.events():
        if event.event == "start":
            assert set(tasks[event.task].depends_on) <= finished
        elif event.status == "completed":
            finished.add(event.task)
    assert finished == set(tasks)


@pytest.mark.slow
def test_a_shell_loop_finishes_a_plan_in_dependency_order(start, project):
    pipeline = start(table("A | Last | B", "B | First | —"))
    shell_loop(project)
    assert_completed_in_order(pipeline)


@pytest.mark.slow
@pytest.mark.skipif(not MONITOR.exists(), reason="the corpus of real plans is not beside this checkout")
def test_a_shell_loop_finishes_a_real_plan(start, project):
    pipeline = start(MONITOR.read_text())
    tasks = pipeline.state().tasks.values()
    assert (len(tasks), sum(len(task.depends_on) for task in tasks)) == (56, 109)
    shell_loop(project)
    assert_completed_in_order(pipeline)


def example(page, language):
    return (ROOT / "docs" / page).read_text().partition(f"```{language}\n")[2].partition("```")[0]


def test_the_examples_in_the_docs_work(project, monkeypatch):
    monkeypatch.chdir(project.path)
    project.write("plan.md", table("A | First | —"))
    exec(example("python.md", "python"), {})
    assert project.statuses() == {"A": "completed"}
    shutil.rmtree("swamr")
    project.write("swamr/state.json", example("state.md", "json"))
    project.configure(example("config.md", "toml"))
    assert Pipeline().validate().tasks["B"].depends_on == ["A"]


def test_output_files_are_recorded_as_seen_from_the_root(pipeline, project, tmp_path):
    project.write("src/a.py", "")
    project.commit()
    project.git("worktree", "add", "-q", tmp_path / "linked")
    (tmp_path / "linked/src/b.py").touch()
    names = ["a.py", "src/a.py", "../plan.md", tmp_path / "linked/src/b.py", "gone.py"]
    options = [word for name in names for word in ("--output-file", name)]
    project.swamr("update", "A", "--status", "done", *options, cwd=tmp_path / "linked/src")
    assert project.task("A")["output_files"] == ["src/a.py", "plan.md", "src/b.py", "gone.py"]


def test_status_counts_the_drop_folder_only_once_there_is_one(pipeline, project):
    assert "folders" not in project.json("status")
    project.swamr("init", "--inbox")
    for name in ("inbox/one.md", "inbox/two.md", "inbox/.hidden", "done/old/task.md"):
        project.write(f"swamr/tasks/{name}", "Do it")
    line = project.swamr("status").stdout.splitlines()[-1]
    assert line.startswith("Drop folder: inbox 2, ") and "done 1" in line
