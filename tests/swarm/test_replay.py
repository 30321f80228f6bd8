"""`benchmarks/replay.py`, on a scratch repository. Its times are not judged."""

import re

import pytest

from benchmarks import replay
from tests.support import table

pytestmark = pytest.mark.slow

COMMANDS = ["--install", "mkdir -p deps; touch deps/ready", "--test", "test -e deps/ready && test -s count"]


@pytest.fixture
def history(project):
    """Six commits after the first: one is empty, one removes a file, and one adds a name that needs quoting."""
    project.write(".gitignore", "deps/\n")
    for number, name in enumerate(["count", "count", "it's here.txt", None, "gone", "count"]):
        if name:
            project.write(name, f"{number}\n")
        project.commit(f"Commit {number}")
    project.git("rm", "-q", "gone")
    project.commit("Remove a file")
    return project


def test_every_case_ends_with_the_real_tree(history, tmp_path, capsys):
    plans, kept = tmp_path / "plans", tmp_path / "kept"
    plans.mkdir()
    rows = ["A | First | - | `touch ran`", "B | Second | A |", "C | Third | A |"]
    (plans / "fork.md").write_text(table(*rows, columns="ID | Task | Depends On | Run"))
    assert replay.main([str(history.path), "HEAD~6..HEAD", *COMMANDS, "--plans", str(plans), "--keep", str(kept)]) < 2
    shown = capsys.readouterr().out
    calls = dict(re.findall(r"(?m)^\| (\w+), against [^|]+\|[^|]+\|[^|]+\| (\d+) \|", shown))
    assert calls == {"default": "6", "submitted": "6", "faults": "7"}
    assert "| fork.md | 3 |" in shown
    assert not list(kept.rglob("ran"))
    for side in ("loop", "default", "submitted", "default-faults", "landed-faults"):
        assert replay.git(kept / side / "repository", "rev-parse", "main:") == history.git("rev-parse", "HEAD:")


def test_both_sides_install_again_when_a_manifest_changes(project, capsys):
    for version in "12":
        project.write("requirements.txt", version)
        project.commit(version)
    commands = ["--install", "cp requirements.txt installed", "--test", "cmp requirements.txt installed"]
    assert replay.main([str(project.path), "HEAD~1..", *commands, "--pad", "0.1", "0", "--cases", "default"]) < 2
    assert "1 commit, 1 with a new manifest" in capsys.readouterr().out


def test_a_wrong_tree_fails_the_replay(history, capsys):
    stages_a_file = ["--install", "true", "--test", "touch extra && git add extra"]
    assert replay.main([str(history.path), "HEAD~1..HEAD", *stages_a_file, "--cases", "default"]) == 2
    assert "is not the real tree; these differ:\nextra" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("revisions", "test", "said"),
    [("HEAD", "true", "is not a range"), ("none..HEAD", "true", "none..HEAD"), ("HEAD~1..", "false", "exited 1")],
)
def test_bad_input_is_explained(history, capsys, revisions, test, said):
    assert replay.main([str(history.path), revisions, "--install", "true", "--test", test]) == 2
    assert said in capsys.readouterr().err
