"""`--grain section`: each phase or numbered group is one task."""

import pytest

from swamr import Pipeline, SwamrError
from swamr.plan import PlanError, read_plan
from tests.support import table

PLAN = """\
# Kettle

## Phase 1: Store

- [x] Make the folder
- [ ] Write the reader
  - [ ] Cover an empty file
- [ ] ~~Use a database~~
- [ ] Write the writer

## Phase 2: Bell

- [ ] Ring
- [ ] Stop ringing
"""
GROUPS = "- [ ] 1. Store\n  - Keep it atomic\n  - [ ] 1.1 Read\n  - [ ] 1.2 Write\n"
GROUPS += "- [ ] 2. Bell\n- [ ] 2.1 Ring\n- [ ] 3. Ship\n"


def sections(text, **options):
    return read_plan(text, "plan.md", grain="section", **options).tasks


def begin(project, text):
    project.write("plan.md", text)
    return Pipeline.init(project.path / "plan.md", project.path / "swamr", grain="section")


def test_each_phase_is_a_task_whose_text_lists_its_steps():
    store, bell = sections(PLAN)
    assert (store.id, store.description, store.status, store.line) == ("store", "Store", "pending", 5)
    assert store.body.split("\n")[2:] == [
        "- [x] Make the folder",
        "- [ ] Write the reader",
        "  - [ ] Cover an empty file",
        f"- (cancelled) {store.steps[2].description}",
        "- [ ] Write the writer",
    ]
    assert (store.depends_on, bell.depends_on) == ([], ["store"])
    assert sections(PLAN.replace("[ ] W", "[x] W"))[0].status == "completed"


@pytest.mark.parametrize("heading", ["", "## Phase 1: All\n\n"])
def test_a_numbered_group_keeps_its_number_and_says_its_own_text_once(heading):
    tasks = sections(heading + GROUPS)
    assert [(task.id[0], task.depends_on) for task in tasks] == [("1", []), ("2", ["1"]), ("3", [tasks[1].id])]
    assert (tasks[0].description, tasks[0].body.count("Keep it atomic")) == ("Store", 1)


def test_a_section_has_its_steps_checks_and_a_run_command_stays_a_task_of_its_own():
    rows = ["A | One | - | | `t a`", "B | Two | A | | `t b`", "C | Make | B | `make` |", "D | Four | C | |"]
    tasks = sections(table(*rows, columns="ID | Task | Depends On | Run | Verify"))
    assert [(task.id, task.depends_on, task.run, task.verify) for task in tasks] == [
        ("build", [], None, ["t a", "t b"]),
        ("C", ["build"], "make", []),
        ("build-2", ["C"], None, []),
    ]


def test_wide_phases_still_run_in_turn():
    text = "".join(f"## Phase {n}: P{n}\n\n" + "".join(f"- [ ] Do {n} {k}\n" for k in range(20)) for n in (1, 2, 3))
    assert [task.depends_on for task in sections(text, order="phases")] == [[], ["p1"], ["p2"]]


def test_sections_that_depend_on_each_other_are_refused():
    text = (
        table("A | One | -", "C | Three | B")
        + "\n## Phase 2: Bell\n\n| ID | Task | Depends On |\n|-|-|-|\n| B | Two | A |\n"
    )
    with pytest.raises(PlanError, match=r"plan.md:\d+: sections depend on each other: .*--grain task"):
        sections(text)


@pytest.mark.parametrize(
    ("text", "first", "left"),
    [
        (PLAN, "store", ["- [ ] ~~Use a database~~", "- [ ] Ring", "- [ ] Stop ringing"]),
        (GROUPS, "1", ["- [ ] 2. Bell", "- [ ] 2.1 Ring", "- [ ] 3. Ship"]),
    ],
)
def test_write_back_ticks_all_of_a_sections_boxes_and_no_other(project, text, first, left):
    pipeline = begin(project, text)
    pipeline.update(first, "completed")
    assert pipeline.sync(write_back=True).written_back == [first]
    ticked = project.read("plan.md")
    assert [line for line in ticked.split("\n") if "[ ]" in line] == left
    assert ticked.replace("[x]", "[ ]") == text.replace("[x]", "[ ]")
    assert pipeline.sync().difference.lines() == []


def test_a_step_added_to_a_finished_section_is_not_ticked_but_reopens_it(project):
    project.write("swamr/config.toml", "[plan]\nwrite_back = true\n")
    pipeline = begin(project, PLAN)
    pipeline.update("store", "completed")
    project.write("plan.md", project.read("plan.md").replace("writer\n", "writer\n- [ ] Lock the file\n"))
    pipeline.update("bell", "completed")
    assert pipeline.sync().difference.reopened == ["store"]
    assert "- [ ] Lock the file" in project.read("plan.md")
    assert project.statuses() == {"store": "pending", "bell": "completed"}


def test_the_state_remembers_the_grain(project):
    project.write("plan.md", PLAN)
    project.swamr("init", "plan.md", "--grain", "section")
    project.write("plan.md", PLAN + "\n## Phase 3: Ship\n\n- [ ] Tag\n- [ ] Upload\n")
    assert project.json("sync")["added"] == ["ship"]
    assert project.json("check")["tasks"] == 3
    assert project.json("check", "--grain", "task")["tasks"] == 8
    project.swamr("init", "plan.md")
    assert "--grain task --force" in project.swamr("init", "plan.md", "--grain", "task", code=2).stderr
    assert list(project.statuses()) == ["store", "bell", "ship"]
    with pytest.raises(SwamrError, match="no grain phase"):
        Pipeline(project.path / "swamr").load(project.path / "plan.md", grain="phase")


def test_check_suggests_it_only_for_many_tiny_steps(project):
    def advice(steps, detail=""):
        boxes = (f"## Phase {n}\n\n" + "".join(f"- [ ] Do {n} {k}\n{detail}" for k in range(steps)) for n in range(4))
        project.write("plan.md", "\n".join(boxes))
        return "--grain section` would make them 4 tasks" in project.swamr("check", "plan.md", "--strict").stdout

    assert (advice(10), advice(3), advice(10, f"  - {'detail ' * 60}\n")) == (True, False, False)
