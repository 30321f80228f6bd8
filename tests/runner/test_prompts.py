"""What agents are told, through real runs."""

import json
import re

import pytest

from swamr import Pipeline
from swamr.attempt.model import AttemptSpec
from swamr.pipeline import notes
from swamr.runner.context import Context, Options
from swamr.runner.specs import attempt_of
from swamr.runner.task_context import _progress
from swamr.wiring import prompt_of
from tests.inbox.harness import Box
from tests.support import table

PLAN = """\
# Tasks: Kettle

Never add a dependency.

## Phase 1: Core

It survives a restart.

- [ ] T001 Write the store

## Phase 2: Bell

Ring three times.

- [ ] T002 Ring
- [ ] T003 Stop ringing
"""
TASKS = "specs/001/tasks.md"
# It keeps its prompt, and what it can read of the files that the prompt lists, beside the project.
READER = r"""
    seen="$SWAMR_DIR/../../seen-$SWAMR_TASK_ID-$SWAMR_ATTEMPT"
    cp "$SWAMR_AGENT_DIR/prompt.md" "$seen"
    sed -n 's/^- \([^ ]*\.[a-z]*\)$/\1/p; s/^This task is at \([^:]*\):.*/\1/p' "$seen" | xargs cat > "$seen.files"
    echo "$SWAMR_TASK_ID" > "$SWAMR_TASK_ID.txt"
"""


def seen(project, name):
    return (project.path.parent / f"seen-{name}").read_text()


def spec_kit(project, config="", agent=READER):
    project.write(TASKS, PLAN)
    project.write("specs/001/spec.md", "FR-001 is committed\n")
    project.write(".specify/memory/constitution.md", "Tests come first\n")
    pipeline = Pipeline.init(project.path / TASKS, project.path / "swamr")
    project.configure(config, agent)
    project.commit()
    return pipeline


def prompt(project, task_id, said=None):
    say = pytest.fail if said is None else said.append
    return prompt_of(Context(Pipeline(project.path / "swamr"), Options(), say), task_id)


def test_the_agent_and_the_reviewer_are_told_the_plan_and_can_read_its_files_wherever_they_are(project):
    judge = READER.replace("seen-", "seen-review-") + """echo '{"status": "ok"}' > "$SWAMR_AGENT_DIR/result.json" """
    config = f"""
        [plan]
        context = ["../rules/*.md"]
        [qa]
        reviewer = "judge"
        [executors.judge]
        command = {json.dumps(["sh", "-c", judge])}
    """
    spec_kit(project, config)
    project.write("../rules/style.md", "Outside the repository\n")
    project.write("specs/001/contracts/api.yaml", "Never committed\n")
    project.write(".specify/memory/constitution.md", "Edited since the commit\n")
    shown = project.swamr("show", "T001", "--prompt").stdout
    done = project.swamr("run", "--only", "T001")

    assert shown == seen(project, "T001-1")
    assert "will not see" not in done.stderr
    for name in ("T001-1", "review-T001-1"):
        text = seen(project, name)
        assert f'This task is at {TASKS}:9, under "Phase 1: Core"\n' in text
        assert "\n- specs/001/spec.md\n" in text
        assert re.search(r"Never add a dependency\..*It survives a restart\..*- T002: Ring\n", text, re.S)
        assert "Ring three times" not in text
        files = "FR-001 is committed\nNever committed\nEdited since the commit\nOutside the repository\n"
        assert seen(project, f"{name}.files") == PLAN + files
    assert project.git("show", "--name-only", "--format=") == "T001.txt"
    assert "Never add" not in project.read("swamr/state.json")
    assert not list(project.path.glob("swamr/.local/tasks/**/api.yaml"))


def test_copies_survive_the_journey_to_a_worker(project):
    pipeline = spec_kit(project)
    (project.path / "specs/001/contracts").mkdir()
    (project.path / "specs/001/contracts/sketch.png").write_bytes(b"\x89PNG\xff\0")
    pipeline.next(claim=True)
    context, state = Context(pipeline, Options(), pytest.fail), pipeline.state()
    context.target = "main"
    task = state.tasks["T001"].model_copy(update={"branch": "swamr/T001"})
    sent = attempt_of(context, state, task).spec.model_dump_json()
    assert AttemptSpec.model_validate_json(sent).context.copies == {"specs/001/contracts/sketch.png": b"\x89PNG\xff\0"}


@pytest.mark.slow
def test_a_conflict_names_the_task_that_it_collided_with_and_show_foresees_it(project):
    agent = f"""{READER}
        [ "$SWAMR_TASK_ID" = C ] || echo "$SWAMR_TASK_ID" > same.txt
        [ "$SWAMR_TASK_ID$SWAMR_ATTEMPT" != A1 ] || echo Which? > "$SWAMR_AGENT_DIR/needs_human.md"
    """
    project.init(table("A | First | -", "B | Second | -", "C | Third | -"), "[run]\nconcurrency = 1\n", agent)
    project.commit()
    project.swamr("run", code=1)
    project.swamr("answer", "A", "This one")
    shown = project.json("show", "A", "--prompt")["prompt"]
    project.swamr("run")
    assert shown == seen(project, "A-2")
    assert re.findall(".*collided.*", shown) == ["- In same.txt, it collided with task B: Second"]
    assert "Done:\n- B: Second\n- C: Third\n" in shown


def test_notes_reach_all_later_tasks_but_only_from_work_that_passed(project):
    agent = rf"""{READER}
        cd "$SWAMR_AGENT_DIR"
        printf '%s' '{{"notes": ["try '$SWAMR_ATTEMPT' of '$SWAMR_TASK_ID'\n## Set PORT", 7]}}' > result.json
    """
    spec_kit(project, '[qa]\ncommands = ["test $SWAMR_TASK_ID$SWAMR_ATTEMPT != T0011"]\n', agent)
    project.swamr("run")
    assert "Set PORT" not in seen(project, "T001-2")
    told = seen(project, "T003-1").partition("## Notes from other agents")[2]
    assert re.findall(".*PORT$", told, re.M) == [
        "- T001: try 2 of T001 ## Set PORT",
        "- T002: try 1 of T002 ## Set PORT",
    ]


def test_notes_are_bounded():
    assert notes.bounded(["x" * 1000, " ", "a\0", "a", "b", "c"]) == ["x" * 299 + "…", "a", "b"]


def test_a_pulling_agent_is_pointed_to_the_plan_and_can_leave_notes(project):
    spec_kit(project, '[plan]\ncontext = ["docs"]\n[qa]\ncommands = ["test -e ok"]\n')
    project.write("docs/style.md", "")
    project.swamr("update", "T001", "--status", "completed", "--note", "Wrong", code=1)
    project.write("ok", "")
    project.swamr("update", "T001", "--status", "completed", "--note", "Set PORT")
    assert project.swamr("next").stdout.split("\n")[1:4] == [
        f"Plan: {TASKS}:15 (read its goal and rules)",
        "Read with it: specs/001/spec.md, .specify/memory/constitution.md, docs/",
        "Another agent's note, from T001: Set PORT",
    ]
    elsewhere = project.json("next", cwd=project.path / "docs")["task"]
    assert (elsewhere["plan"], elsewhere["line"]) == (str(project.path / TASKS), 15)


@pytest.mark.parametrize(
    ("plan", "files"),
    [
        (".kiro/specs/a/tasks.md", [".kiro/specs/a/requirements.md", ".kiro/specs/a/design.md", ".kiro/steering/t.md"]),
        ("openspec/changes/a/tasks.md", [f"openspec/changes/a/{name}.md" for name in ("proposal", "specs/b/spec")]),
        (".planning/ROADMAP.md", [".planning/PROJECT.md", ".planning/REQUIREMENTS.md"]),
        ("_bmad-output/stories/1-1.md", ["_bmad-output/planning-artifacts/prd.md"]),
        ("docs/plan.md", ["docs/design.md"]),
    ],
)
def test_each_tools_files_are_named(project, plan, files):
    for name in [*files, "spec.md"]:
        project.write(name, "")
    project.write(plan, "See [the design](design.md).\n\n- [ ] 1. Ring\n")
    Pipeline.init(project.path / plan, project.path / "swamr")
    assert re.findall(r"(?m)^- (\S+\.md)$", prompt(project, "1")) == files


def test_an_edited_plan_gives_its_new_prose_and_lines_and_a_lost_one_a_warning(project):
    spec_kit(project)
    project.write(TASKS, PLAN.replace("restart.\n", "restart.\n\n- [ ] T000 New\n").replace("three", "four"))
    assert re.search(r"tasks\.md:17, under .*Ring four times", prompt(project, "T002"), re.S)
    for text, cause in [
        ("Nothing yet\n", "tasks.md:1"),
        ("# Other\n\nOther rule\n\n- [ ] T009 Paint\n", "another plan"),
    ]:
        project.write(TASKS, text)
        said = []
        assert "Other rule" not in prompt(project, "T002", said)
        assert cause in said[0]


def test_a_link_out_of_the_project_is_not_followed_and_a_missing_file_is_reported(project):
    spec_kit(project, '[plan]\ncontext = ["gone.md", "rules.md"]\n')
    secret = project.write("../secret.md", "")
    (project.path / "specs/001/contracts").mkdir()
    for name in ("specs/001/plan.md", "specs/001/contracts/a.md", "rules.md"):
        (project.path / name).symlink_to(secret)
    said = []
    assert re.findall(r"(?m)^- \S*?(\w+\.md)$", prompt(project, "T001", said)) == ["spec.md", "constitution.md"]
    assert ["there is no gone.md" in said[0], "rules.md is a link out of the project" in said[1]] == [True, True]
    assert "there is no gone.md" in project.swamr("check", "--strict", code=2).stderr


def test_check_accounts_for_the_file(project):
    project.write("tasks.md", PLAN + "\n## Parallel work\n\nT002 beside T003.\n")
    project.write("spec.md", "")
    assert project.swamr("check", "tasks.md").stdout.split("\n")[2:-1] == [
        'Tasks: "Phase 1: Core" (line 5), "Phase 2: Bell" (line 11)',
        'Context for every task: "Tasks: Kettle" (line 1)',
        'Left out: "Parallel work" (lines 18-20), as it is about the order or the progress of tasks',
        "Files that agents are given: spec.md",
    ]
    uses = [(each["line"], each["use"]) for each in project.json("check", "tasks.md")["sections"]]
    assert uses == [(1, "context"), (5, "tasks"), (11, "tasks"), (18, "left out")]


def test_a_task_with_a_run_command_has_no_prompt(project):
    project.init(table("A | Make | - | `true`", columns="ID | Task | Depends On | Run"))
    assert "Run command" in project.swamr("show", "A", "--prompt", code=2).stderr


CHECKED = table("A | One | - |", "B | Two | A | `true`", columns="ID | Task | Depends On | Controle")
CHECKED += "\n## Phase 2: Ship\n\n| ID | Task | Depends On |\n|-|-|-|\n| C | Three | B |\n"


@pytest.mark.parametrize(
    ("plan", "grain", "edit", "feedback"),
    [
        (CHECKED, "task", "s/`true`/`echo`/", "the commands in plan.md"),
        (CHECKED.replace("`true`", ""), "task", "s/| One | - |/| One | B | `echo`/", "cannot read it (plan.md:7"),
        (CHECKED, "section", "s/Phase 1: Build/Phase 1: Other/", "the commands in plan.md"),
        (CHECKED, "section", "s/Three/Third/", None),
    ],
)
def test_a_branch_cannot_change_the_commands_that_sync_would_read(project, plan, grain, edit, feedback):
    project.write("plan.md", plan)
    agent = f"sed '{edit}' plan.md > new; mv new plan.md"
    project.configure('[plan.words]\nverify = ["controle"]\n[run]\nmax_attempts = 1\n', agent)
    first = Pipeline.init(project.path / "plan.md", project.path / "swamr", grain=grain).next().task.id
    project.commit()
    project.swamr("run", "--only", first, code=1 if feedback else 0)
    assert (project.read("plan.md") == plan) == bool(feedback)
    assert (feedback or "") in (project.task(first)["qa_feedback"] or "")


def test_show_gives_a_dropped_items_prompt_and_leaves_its_folder_alone(project):
    agent = f'{READER}[ "$SWAMR_ATTEMPT" = 2 ] || echo Which? > "$SWAMR_AGENT_DIR/needs_human.md"'
    project.write("style.md", "No tabs\n")
    box = Box(project).set_up(agent, '[plan]\ncontext = ["style.md"]')
    box.put("item.txt")
    (task_id,) = box.drain().tasks
    Pipeline(project.path / "swamr").answer(task_id, "This one")
    shown = prompt(project, task_id)
    assert box.held("running") == []
    box.drain()
    assert shown == seen(project, f"{task_id}-2")
    assert "should read style.md" in shown


def test_the_merge_queues_feedback_names_the_task_too(project):
    project.init(table("A | First | -", "B | Second | -"), agent=f'{READER}echo "$SWAMR_TASK_ID" > same.txt').commit()
    project.swamr("run", "--concurrency", 2)
    first, second = sorted("AB", key=lambda task_id: project.task(task_id)["attempts"])
    assert f"landed meanwhile, in: same.txt (task {first})" in seen(project, f"{second}-2")


def test_in_a_backlog_folder_the_plan_is_the_tasks_own_file(project):
    text = "---\nid: task-1\ntitle: Ring\nstatus: To Do\ndependencies: []\n---\n\nRing twice.\n"
    project.write("backlog/tasks/task-1.md", text)
    project.write("backlog/decisions/bell.md", "")
    pipeline = Pipeline.init(project.path / "backlog", project.path / "swamr")
    text = prompt(project, "task-1")
    assert re.search(r"This task is at backlog/tasks/task-1.md:2\n.*\n- backlog/decisions/bell.md\n", text, re.S)
    assert text.count("Ring twice") == 1
    assert pipeline.next().task.plan.endswith("backlog/tasks/task-1.md")


def test_a_new_folder_of_the_plans_files_is_not_called_unseen(project):
    spec_kit(project)
    project.git("rm", "-rq", "--cached", ".specify")
    project.git("commit", "-qm", "Untrack")
    pipeline = Pipeline(project.path / "swamr")
    assert "will not see" not in str(Context(pipeline, Options(), pytest.fail).warnings(pipeline.state()))


def test_the_work_that_a_task_starts_on_top_of_is_done_and_not_under_way(project):
    state = spec_kit(project).state()
    state.tasks["T001"].status = "integrating"
    assert _progress(state, state.tasks["T002"])["under_way"] == ["T001: Write the store"]
    state.tasks["T002"].stacked_on = {"T001": "its-attempt"}
    assert _progress(state, state.tasks["T002"]) == {"done": ["T001: Write the store"], "later": ["T003: Stop ringing"]}


@pytest.mark.slow
def test_a_reopened_task_is_told_that_its_passed_work_is_not_enough(project):
    project.init(table("A | One |")).configure("", READER + "echo more >> work.txt")
    project.commit()
    project.swamr("run")
    project.swamr("reopen", "A", "Use blue")
    project.swamr("run")
    assert "They say: Use blue\n\nAct on this" in seen(project, "A-2")
    assert "passed its checks, but the person's latest words came after it" in seen(project, "A-2")


@pytest.mark.parametrize("failed", [False, True])
def test_only_an_attempt_that_words_interrupted_is_said_to_have_been_stopped_for_them(project, failed):
    project.init(table("A | One |")).configure("", READER)
    project.commit()
    with Pipeline(project.path / "swamr")._edit() as transaction:
        task = transaction.state.tasks["A"]
        transaction.start(task, "run-1", executor="agent")
        transaction.answer(task, "Use blue")
        if failed:  # As after words that were taken in mid-turn.
            transaction.fail(task, "The tests fail")
        else:
            transaction.release_for_words(task)
    assert ("stopped only to bring you" in prompt(project, "A")) != failed
