"""`swamr plan --from`."""

import pytest

from swamr.config import Config
from swamr.onboarding.original import Original
from tests.plan.reading import read
from tests.support import table
from tests.surfaces.test_drafting import drafts  # noqa: F401

TITLES = ["Choose a licence", "Parse dates", "Print reports", "Pack releases", "Write the manual", "Translate menus"]
CHAIN = "".join(f"- [{' x'[not n]}] T00{n} {title}\n" for n, title in enumerate(TITLES))
ROWS = [f"T00{n} | {title} | {'T001' if n > 1 else '—'} | {'' if n else 'done'} |" for n, title in enumerate(TITLES)]


def draft(*rows):
    return table(*rows, columns="ID | Task | Depends On | Status | Covers")


@pytest.mark.parametrize(
    ("rows", "lost"),
    [
        (ROWS, None),
        ([*ROWS[:4], "D | Words | T001 | | T004, T005"], None),
        ([*ROWS[:5], "A | Half | — | | T005", "B | Other half | — | | `T005`"], None),
        ([*ROWS[:5], "T005 | Translate all the menus to French | — | |"], None),
        ([*ROWS[:5], "X | Translate menus | — | |"], None),
        (ROWS[:5], 'T005 "Translate menus" is lost'),
        ([*ROWS[:4], "T004 | Translate menus | — | |"], 'T004 "Write the manual" is lost'),
        ([*ROWS[:5], "T005 | Quite other work | — | |"], 'T005 "Translate menus" is lost'),
        (ROWS[1:], "is lost; give it a row with this id and title, with the Status done"),
        (["T000 | Choose a licence | — | |", *ROWS[1:]], "is done in the original, but not in the draft"),
        ([*ROWS[:5], "T005 | Translate menus | — | cancelled |"], "is open in the original, but finished in the draft"),
    ],
)
def test_each_task_must_have_a_successor_with_its_status(tmp_path, rows, lost):
    (tmp_path / "old.md").write_text(CHAIN)
    losses = Original.read(tmp_path / "old.md", Config(), None).losses(read(draft(*rows)))
    assert [lost in loss for loss in losses] == [True] * bool(lost), losses


def test_the_commands_of_the_original_are_kept(tmp_path):
    (tmp_path / "old.md").write_text(table("A | Parse | `make` | `make test`", columns="ID | Task | Run | Verify"))
    losses = Original.read(tmp_path / "old.md", Config(), None).losses(read(table("A | Parse | —")))
    assert ["`make`" in losses[0], "`make test`" in losses[1]] == [True, True]


def test_losses_go_back_to_the_agent_and_progress_is_carried_over(project, drafts):  # noqa: F811
    project.write("todo.md", CHAIN)
    for command in ("check", "init"):
        assert "one chain of 5 tasks" in (said := project.swamr(command, "todo.md").stdout)
        assert "`swamr plan --from todo.md`" in said
    project.swamr("update", "T001", "--status", "completed")
    whole = draft(ROWS[0], "T001 | Parse dates | — | done |", *ROWS[2:])
    notes = drafts(draft(*ROWS[:5]), whole, also='cp swamr/original/todo.md "$NOTES/saw"')
    said = project.swamr("plan", "--from", "todo.md", "Keep it small").stdout
    first, second = ((notes / f"prompt-{number}").read_text() for number in (1, 2))
    assert "- T001 (done): Parse dates" in first and "Keep it small" in first and (notes / "saw").read_text() == CHAIN
    assert "Rewrite the document `swamr/original/todo.md`" in first
    assert 'todo.md:6: T005 "Translate menus" is lost' in second and "is done in the original" in second
    assert "Critical path before: 4 tasks (T002, T003, T004, T005)\nCritical path after:  1 task" in said
    assert "swamr init swamr/plan.md --force" in said
    assert (project.read("swamr/plan.md"), project.read("todo.md")) == (whole, CHAIN)


def test_a_draft_that_still_loses_a_task_is_not_written(project, drafts):  # noqa: F811
    project.write("todo.md", CHAIN)
    drafts(draft(*ROWS[:5]))
    done = project.swamr("plan", "--from", "todo.md", "--rounds", "1", code=1)
    assert "is lost" in done.stderr and not (project.path / "swamr/plan.md").exists()


def test_a_refusal_points_to_it_and_it_takes_a_document_that_swamr_cannot_read(project, drafts, tmp_path):  # noqa: F811
    (outside := tmp_path / "idea.txt").write_text("It would be nice to have reports.\n")
    for command in ("check", "init"):
        assert f"`swamr plan --from {outside}`" in project.swamr(command, outside, code=2).stderr
    notes = drafts(draft(*ROWS), also='cp swamr/original/idea.txt "$NOTES/saw"')
    assert "has not checked that nothing was lost" in project.swamr("plan", "--from", outside).stderr
    assert (notes / "saw").read_text() == outside.read_text()
    assert "No such file" in project.swamr("plan", "--from", "nope.md", "--force", code=2).stderr
