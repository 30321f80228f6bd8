"""A project keeps its tasks and progress when its plan is now read differently from when it was begun."""

import json

import pytest

from swamr import Pipeline, SwamrError
from tests.release.stored import releases

STORED = {
    f"{release.name}-{name}": project
    for release in releases("misread.json")
    for name, project in json.loads((release / "misread.json").read_text()).items()
}


def opened(folder, name, edit=""):
    (folder / "swamr").mkdir()
    (folder / "plan.md").write_text(STORED[name]["plan"] + edit)
    (folder / "swamr/state.json").write_text(json.dumps(STORED[name]["state"]))
    return Pipeline(folder / "swamr")


def statuses(pipeline):
    return {task.description: task.status for task in pipeline.state().in_order()}


@pytest.mark.parametrize("edit", ["", "\n\n"], ids=["unedited", "edited"])
@pytest.mark.parametrize("name", STORED)
def test_sync_shows_the_difference_and_loses_nothing(tmp_path, name, edit):
    pipeline = opened(tmp_path, name, edit)
    before = pipeline.state().model_copy(deep=True)
    shown = pipeline.sync(dry_run=True).difference.lines()
    assert pipeline.state() == before
    difference = pipeline.sync().difference
    assert shown and difference.lines() == shown
    for old in before.tasks.values():
        new = pipeline.show(difference.renumbered.get(old.id, old.id))
        assert (new.attempts, new.history, new.qa_feedback) == (old.attempts, old.history, old.qa_feedback)
        assert new.status == old.status or (not old.attempts and new.id in difference.set_aside + difference.held)
    assert pipeline.sync().difference.lines() == []
    [held] = [task.id for task in before.tasks.values() if task.lease]
    assert pipeline.update(held, "completed", holder="me").task.status == "completed"
    pipeline.sync(write_back=True)
    assert len(pipeline.validate().tasks) >= len(before.tasks)


def test_progress_follows_the_work_and_never_just_its_number(tmp_path):
    for name, expected in {
        "summary-for-phases": {"Switch": "completed", "Dimmer": "in_progress", "Timer": "pending"},
        "headings-for-boxes": {"Add the table": "completed", "Add the index": "completed", "Add the view": "pending"},
        "numbers-for-todos": {"Write the exporter": "pending", "Add the button": "pending"},
    }.items():
        (folder := tmp_path / name).mkdir()
        pipeline = opened(folder, f"c6ca73f-{name}")
        pipeline.sync()
        assert statuses(pipeline).items() >= expected.items()


def test_a_task_that_was_set_aside_can_be_reopened_and_outlives_later_edits(tmp_path):
    pipeline = opened(tmp_path, "c6ca73f-criteria-for-steps")
    pipeline.sync()
    pipeline.reopen("memory-stays-flat")
    (tmp_path / "plan.md").write_text((tmp_path / "plan.md").read_text() + "\nA remark.\n")
    pipeline.sync()
    assert pipeline.show("memory-stays-flat").status == "pending"


def test_a_different_plan_is_still_refused(tmp_path):
    pipeline = opened(tmp_path, "c6ca73f-criteria-for-steps")
    (tmp_path / "plan.md").write_text("# Other\n- [ ] Log in\n- [ ] Log out\n")
    with pytest.raises(SwamrError, match="a different plan"):
        pipeline.sync()
