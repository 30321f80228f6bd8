"""What a person reads the morning after: `swamr report`, `swamr diff` and the texts that the page draws."""

import json

import pytest

from swamr.pipeline.excerpts import opened_at_error
from swamr.report.formats import FORMATS, summarise
from swamr.report.prose import prose
from swamr.report.review import Size
from swamr.report.summary import Observed
from swamr.workspace.diffs import files_between
from swamr.workspace.repository import Repository
from tests.support import table
from tests.surfaces.states import NOW, state_of


def done(checks=("qa",), failures=0, **fields):
    attempt = {"number": 1, "id": "a", "started_at": "2026-03-01T22:00:00Z", "ended_at": "2026-03-01T22:10:00Z"}
    history = [attempt | {"outcome": "failed"}] * failures + [attempt | {"outcome": "passed", "checks": list(checks)}]
    return {"description": "Work", "status": "completed", "attempts": len(history), "history": history, **fields}


def test_the_riskiest_work_comes_first():
    tasks = {
        "plain": done(),
        "retried": done(failures=2),
        "locked": done(),
        "large": done(),
        "strayed": done(flags=[{"kind": "outside_files", "text": "changes other files"}]),
        "unchecked": done(checks=()),
        "held": done(flags=[{"kind": "removed_tests", "text": "removes tests", "holds": True, "approved": True}]),
        "before": {"description": "Earlier", "status": "completed"},
    }
    sizes = {"large": Size(files=3, added=300), "locked": Size(files=1, added=5, generated_lines=20_000)}
    summary = summarise(state_of(tasks), NOW, Observed([], sizes, None))
    order = ["held", "unchecked", "strayed", "large", "retried", "locked", "plain"]
    assert [each.id for each in summary.landed] == order
    for form in ("markdown", "html"):
        text = FORMATS[form](summary)
        assert (
            text.index("It removes tests (approved)") < text.index("nothing checked it") < text.index("3 files, +300")
        )


@pytest.mark.parametrize("form", ["markdown", "html"])
def test_the_report_has_true_attempts_its_dates_and_small_costs(form):
    before = {name: {"description": "Earlier", "status": "completed"} for name in "BCD"}
    summary = summarise(state_of({"A": done(failures=1, cost_usd=0.004), **before}), NOW)
    text = FORMATS[form](summary)
    assert summary.metrics.avg_attempts_per_task == 0.5
    assert "2 for each completed task" in text or ">2 per completion" in text
    assert "$0.004" in text and "$0.00" not in text.replace("$0.004", "") and "2026-03-0" in text


@pytest.mark.parametrize(
    ("output", "error"),
    [
        ("=== FAILURES ===\n" + "    source\n" * 40 + "E   assert 1 == 2\n1 failed", "E   assert 1 == 2"),
        ("Traceback (most recent call last):\n" + "  File x\n" * 40 + "a.b.KeyError: 3", "a.b.KeyError: 3"),
        ("ok\n" * 40 + "\x1b[31mnot ok 41 - adds\x1b[0m\nok", "not ok 41 - adds"),
        ("cc\n" * 40 + "a.c:3:1: error: expected ;\nmake: stop", "a.c:3:1: error: expected ;"),
        ("words\n" * 40, ""),
    ],
)
def test_a_failure_opens_at_its_error(output, error):
    opened = opened_at_error(f"`test` exited with 1.\n{output}\nFull log: /somewhere")
    assert (opened.verdict, opened.error) == ("`test` exited with 1.", error)
    assert len(opened.earlier) > 30 and "Full log" not in str(opened)


def test_markdown_gives_only_harmless_elements():
    text = "<b onclick=x>a</b> [b](javascript:x) [c](//host) ![d](https://host/d.png) **e**"
    [paragraph] = prose(text)
    elements = [node for node in paragraph["children"] if not isinstance(node, str)]
    assert [(node["tag"], node.get("href")) for node in elements] == [("a", "https://host/d.png"), ("strong", None)]
    assert paragraph["children"][0].startswith("<b onclick=x>a</b>")
    assert json.dumps(prose("*" * 5000 + "a" + "*" * 5000)).count("tag") == 1


def test_each_file_has_its_own_patch_whatever_its_name_or_kind(project):
    project.write(".gitattributes", "api.py linguist-generated\n")
    for name in ("becomes-link", "old name"):
        project.write(name, f"{name}\n" * 20)
    project.commit()
    (project.path / "becomes-link").unlink()
    (project.path / "becomes-link").symlink_to("elsewhere")
    (project.path / "old name").rename(project.path / 'new\t"name"')
    (project.path / "image").write_bytes(b"\0\1")
    for name in ("api.py", "web/package-lock.json", "z.patch"):
        project.write(name, f"diff --git a/{name} b/{name}\n")
    project.commit()
    files = {file.path: file for file in files_between(Repository.discover(project.path).git, "HEAD^", "HEAD")}
    assert [name for name, file in files.items() if file.generated] == ["api.py", "web/package-lock.json"]
    assert files['new\t"name"'].renamed_from == "old name" and files["image"].binary
    assert "+elsewhere" in files["becomes-link"].patch and "+diff --git a/z.patch" in files["z.patch"].patch


@pytest.mark.slow
def test_the_whole_diff_has_all_that_the_plan_landed_and_nothing_else(project):
    agent = 'echo "try $SWAMR_ATTEMPT" >> $SWAMR_TASK_ID.txt'
    project.init(table("A | First | -", "B | Second | A", "C | Third | A"), '[qa]\ncommands = ["true"]', agent).commit()
    assert "landed nothing" in project.swamr("diff").stderr
    project.swamr("run")
    project.write("mine.txt", "by the user\n")
    project.git("add", "mine.txt")
    project.git("commit", "-qm", "Mine")
    project.swamr("reopen", "B", "More")
    project.swamr("run")
    project.swamr("revert", "C", "Wrong")
    assert project.swamr("diff", "--name-only").stdout.split() == ["A.txt", "B.txt"]
    landed = {each["id"]: each for each in json.loads(project.swamr("report", "--format", "json").stdout)["landed"]}
    assert {name: each["change"] for name, each in landed.items()} == {"A": "1 file, +1 −0", "B": "1 file, +2 −0"}
    assert landed["A"]["checks"] == "passed QA commands"
    patch = project.path.parent / "all.patch"
    patch.write_text(project.swamr("diff").stdout)
    project.git("rm", "-q", "A.txt", "B.txt")
    project.git("apply", str(patch))
    assert project.read("B.txt") == "try 1\ntry 2\n"


@pytest.mark.slow
def test_a_revision_shows_its_own_edits_and_not_what_landed_meanwhile(project):
    agent = "if test -e A.txt; then echo stray > other.txt; else echo first > A.txt; fi"
    project.init(table("A | First | -"), "[integration]\nrequire_approval = true", agent).commit()
    project.swamr("run", code=1)
    assert "nobody has sent A back" in project.swamr("diff", "A", "--since-review", code=2).stderr
    project.swamr("answer", "A", "Rename it")
    project.write("mine.txt", "by the user\n")
    project.git("add", "mine.txt")
    project.git("commit", "-qm", "Mine")
    project.swamr("run", code=1)
    revision = project.swamr("diff", "A", "--since-review", "--name-only")
    assert (revision.stdout, revision.stderr) == ("other.txt\n", "Asked for: Rename it\n")
    project.swamr("approve", "A")
    assert "In the merge queue: A." in project.swamr("report").stdout
    project.swamr("run")
    assert project.swamr("diff", "A", "--since-review", "--name-only").stdout == "other.txt\n"
