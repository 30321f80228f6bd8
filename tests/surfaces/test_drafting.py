import os
import re
from pathlib import Path

import psutil
import pytest

from swamr.errors import SwamrError
from swamr.workspace import scratch
from tests.support import table, wait_for

COLUMNS = "ID | Task | Size | Depends On | Files | Criteria | Verify"
FIRST = "A | First | S | — | `a.py` | It works | `test -f a.py`"
CLEAN = table(FIRST, "B | Second | M | A | `a.py` | It works too | `true`", columns=COLUMNS)
WARNED = table(FIRST, "B | Second | M | — | `a.py` | It works too | `true`", columns=COLUMNS)
CYCLE = table("A | First | B", "B | Second | A")


@pytest.fixture
def drafts(project, tmp_path, monkeypatch):
    """Script an agent that writes these drafts, one a round, and keeps each prompt in the returned folder."""
    notes = tmp_path / "notes"
    (notes / "tmp").mkdir(parents=True)
    monkeypatch.setenv("TMPDIR", str(notes / "tmp"))
    monkeypatch.setenv("NOTES", str(notes))

    def script(*plans, also="true"):
        for number, plan in enumerate(plans, 1):
            (notes / f"draft-{number}").write_text(plan)
        copy = 'cp "$NOTES/draft-$SWAMR_ATTEMPT" swamr/plan.md'
        project.configure(agent=f'cat > "$NOTES/prompt-$SWAMR_ATTEMPT"; {copy}; {also}')
        return notes

    return script


def test_the_starter_plan_is_clean_and_never_replaces_one_unasked(project):
    project.swamr("new", "Shop {{ 1 }}")
    project.swamr("check", "--strict")
    project.swamr("init")
    assert project.state["project"]["name"] == "Shop {{ 1 }}"
    assert project.task("R1")["depends_on"] == ["B1", "B2"] and project.task("F1")["verify"] == ["make test"]
    project.write("swamr/plan.md", "Mine")
    assert "--force" in project.swamr("new", code=2).stderr
    project.swamr("new", "--force")
    assert [path.read_text() for path in project.path.glob("swamr/.local/backups/plan-*")] == ["Mine"]


def test_findings_go_back_until_the_plan_is_clean_and_only_the_plan_comes_home(project, drafts):
    meddle = 'cat app.py new.txt > "$NOTES/saw"; git log --format=%s >> "$NOTES/saw"; '
    meddle += "rm app.py; git commit -qam Oops; git branch x$$"
    notes = drafts(CYCLE, WARNED, CLEAN, also=f'test "$SWAMR_ATTEMPT" != 1 || {{ {meddle}; }}')
    project.write("app.py", "committed\n")
    project.commit()
    project.write("app.py", "edited\n")
    project.write("new.txt", "untracked\n")
    refs = project.git("for-each-ref")
    done = project.swamr("plan", "A shop; $(touch pwned) {{ 1 + 1 }}")
    assert project.read("swamr/plan.md") == CLEAN and "A: test -f a.py" in done.stdout
    prompts = [(notes / f"prompt-{number}").read_text() for number in (1, 2, 3)]
    assert "A shop; $(touch pwned) {{ 1 + 1 }}" in prompts[0] and "Findings" not in prompts[0]
    assert "cycle" in prompts[1] and "both name a.py" in prompts[2]
    assert (notes / "saw").read_text() == "edited\nuntracked\nStart\n"
    assert project.git("status", "--porcelain", "--ignored").splitlines() == [
        "M app.py",
        "?? new.txt",
        "?? swamr/plan.md",
    ]
    assert project.git("for-each-ref") == refs and not list((notes / "tmp").iterdir())


def test_the_example_in_the_prompt_is_itself_a_clean_and_full_plan(project, drafts):
    drafts(CYCLE, also="""sed -n '/^```markdown/,/^```$/p' "$NOTES/prompt-1" | grep -v '^```' > swamr/plan.md""")
    assert "note:" not in project.swamr("plan", "x", "--rounds", "1").stderr


def test_a_draft_that_stays_broken_is_kept_aside_and_replaces_nothing(project, drafts):
    notes = drafts(CYCLE, CYCLE, CLEAN)
    project.write("swamr/plan.md", "Mine")
    project.swamr("plan", "x", code=2)
    assert not (notes / "prompt-1").exists()
    done = project.swamr("plan", "x", "--rounds", "2", "--force", code=1)
    assert project.read("swamr/plan.md") == "Mine" and not (notes / "prompt-3").exists()
    assert Path(re.search(r"log are in (.*)", done.stderr)[1], "draft.md").read_text() == CYCLE


def test_the_last_usable_draft_is_written_when_the_rounds_run_out(project, drafts):
    drafts(WARNED, CYCLE)
    assert "round 1 remain" in project.swamr("plan", "x", "--rounds", "2", code=1).stderr
    assert project.read("swamr/plan.md") == WARNED


def test_a_plan_that_appears_meanwhile_is_not_overwritten(project, drafts):
    drafts(CLEAN, also=f"echo Mine > {project.path}/swamr/plan.md")
    assert "appeared meanwhile" in project.swamr("plan", "x", code=2).stderr
    assert project.read("swamr/plan.md") == "Mine\n"


def test_a_provider_failure_is_not_repeated(project, drafts):
    notes = drafts(also=f"exit {os.EX_TEMPFAIL}")
    assert "exited with code 75" in project.swamr("plan", "x", code=1).stderr
    assert not (notes / "prompt-2").exists()


def test_no_agent_is_started_that_the_user_did_not_choose(project):
    assert "--executor" in project.swamr("plan", "x", code=2).stderr
    assert not list(project.path.iterdir())


def test_the_copy_leaves_out_ignored_files_and_links_that_lead_back(project, tmp_path):
    for name in ("app/main.py", "app/.env", "app/old.md", "shared.txt"):
        project.write(name, name)
    project.write(".gitignore", ".env\n")
    (project.path / "app/absolute").symlink_to(project.path / "shared.txt")
    (project.path / "app/outside").symlink_to(tmp_path)
    project.git("init", "-q")
    place = scratch.copy_project(project.path / "app", tmp_path / "copy", without=[project.path / "app/old.md"])
    assert sorted(path.name for path in place.iterdir()) == ["absolute", "main.py"]
    assert (place / "absolute").resolve() == tmp_path / "copy/shared.txt"


def test_a_folder_too_large_to_copy_is_refused_before_anything_is_copied(project, tmp_path, monkeypatch):
    monkeypatch.setattr(scratch, "MOST_FILES", 1)
    project.write("a", "")
    project.write("b", "")
    with pytest.raises(SwamrError, match="more than 1 files"):
        scratch.copy_project(project.path, tmp_path / "copy", without=[])
    assert not (tmp_path / "copy").exists()


def test_a_draft_that_cannot_be_written_is_not_lost(project, drafts):
    drafts(CLEAN)
    project.write("notes", "a file, not a folder")
    done = project.swamr("plan", "x", "--output", "notes/plan.md", code=2)
    assert Path(re.search(r"kept as (.*)", done.stderr)[1]).read_text() == CLEAN


def test_an_interrupt_stops_the_agent_deletes_the_copy_and_keeps_the_last_draft(project, drafts):
    hang = 'echo $$ > "$NOTES/new"; mv "$NOTES/new" "$NOTES/pid"; exec sleep 300'
    notes = drafts(WARNED, CYCLE, also=f'test "$SWAMR_ATTEMPT" = 1 || {{ {hang}; }}')
    planning = project.start("plan", "x")
    wait_for((notes / "pid").exists)
    planning.terminate()
    assert planning.wait() and not psutil.pid_exists(int((notes / "pid").read_text()))
    assert not list(notes.glob("tmp/*/project")) and not (project.path / "swamr/plan.md").exists()
    assert Path(re.search(r"kept as (.*)", planning.output.read_text())[1]).read_text() == WARNED
