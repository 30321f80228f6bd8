import json

import pytest

from swamr.attempt.delegation import ProposalError, allowance, children
from swamr.pipeline.state import Task
from swamr.scopes import covers, overlap

SCOPES = [{"childId": "a", "paths": ["src/a.py"]}, {"childId": "b", "paths": ["docs/"]}]
WISH = {"mode": "auto", "maxChildren": 2, "writeScopes": SCOPES}
AGENT = """
    prompt=$(cat)
    case $SWAMR_TASK_ID in
    P)  if test -f src/a.py; then cat base.txt src/a.py docs/b.md > joined.txt; exit; fi
        echo base > base.txt
        echo "$prompt" | grep -q "You may delegate" || exit 0
        cd "$SWAMR_AGENT_DIR"
        echo '{"children": [{"id": "a", "task": "Code"}, {"id": "b", "task": "Docs"}]}' > result.json;;
    P/a) test -f base.txt && mkdir -p src && echo a > src/a.py
        touch "$SWAMR_DIR/a-began"; until test -f "$SWAMR_DIR/b-began"; do sleep 0.05; done
        if echo "$prompt" | grep -q "outside its scope"; then rm stray; else touch stray; fi;;
    P/b) touch "$SWAMR_DIR/b-began"; until test -f "$SWAMR_DIR/a-began"; do sleep 0.05; done
        mkdir -p docs; echo b > docs/b.md;;
    esac
"""


def run(project, wish):
    project.write("tasks.json", json.dumps([{"id": "P", "task": "Build it", "delegation": wish}]))
    project.configure("max_children = 2\ntimeout_seconds = 60", AGENT)
    project.commit()
    return project.swamr("run", "tasks.json", "--concurrency", "2")


@pytest.mark.slow
def test_children_work_side_by_side_within_their_scopes_and_only_the_parent_lands(project):
    run(project, WISH)
    assert project.statuses() == dict.fromkeys(["P", "P/a", "P/b"], "completed")
    assert project.read("joined.txt") == "base\na\nb\n"
    assert project.git("log", "--format=%(trailers:key=Swamr-Task,valueonly)").split() == ["P"]
    assert "stray, outside its scope" in project.task("P/a")["history"][0]["note"]
    assert not (project.path / "stray").exists()
    assert project.git("branch", "--format=%(refname:short)") == "main"

    history = project.json("history")
    (row,) = (row for row in history["executors"] if row["delegated_attempts"])
    figures = ("delegated_attempts", "delegated_success_rate", "child_success_rate", "mean_children")
    assert [row[name] for name in figures] == [1, 1, 1, 2] and row["mean_child_seconds"] > 0
    printed = project.swamr("status", history["runs"][0]["id"]).stdout
    assert all(text in printed for text in ("parents 1, children 2", "P/a (passed)", "P/b (passed)"))


def test_without_disjoint_scopes_a_task_stays_a_leaf_and_the_run_says_why(project):
    done = run(project, {"mode": "auto", "writeScopes": [*SCOPES, {"childId": "c", "paths": ["src/"]}]})
    assert "P stays a leaf: the writeScopes of a and c overlap" in done.stderr
    assert project.statuses() == {"P": "completed"}


@pytest.mark.slow
def test_a_parent_is_told_of_a_child_that_was_skipped(project):
    project.write("tasks.json", json.dumps([{"id": "P", "task": "Build it", "delegation": WISH}]))
    agent = """
        test "$SWAMR_TASK_ID" = P || exit 1
        test "$SWAMR_ATTEMPT" = 1 || exec cat > prompt.txt
        echo '{"children": [{"id": "a", "task": "Code"}]}' > "$SWAMR_AGENT_DIR/result.json"
    """
    project.configure("max_children = 2\n[run]\nmax_attempts = 1", agent)
    project.commit()
    project.swamr("run", "tasks.json", code=1)
    project.swamr("skip", "P/a")
    project.swamr("run")
    assert "skipped the part P/a" in project.read("prompt.txt")


def parent(wish):
    return Task(id="P", description="Build it", status="pending", delegation=wish)


@pytest.mark.parametrize(
    ("wish", "limit", "has_branch", "why_not"),
    [
        ({"mode": "auto", "maxChildren": 2}, 2, True, "no writeScopes"),
        (WISH, 0, True, "may have no children"),
        (WISH, 2, False, "works in place"),
        ({**WISH, "writeScopes": SCOPES[:1] * 2}, 2, True, "childId a"),
        ({**WISH, "writeScopes": [{"childId": "../x", "paths": []}]}, 2, True, "cannot be read"),
    ],
)
def test_the_policy_refuses_with_a_reason(wish, limit, has_branch, why_not):
    allowed = allowance(parent(wish), "agent", limit, has_branch=has_branch)
    assert allowed.most == 0 and why_not in allowed.why_not


def test_a_task_can_lower_the_limit_and_not_raise_it():
    assert allowance(parent({**WISH, "maxChildren": 1}), "agent", 3, has_branch=True).most == 1
    assert allowance(parent({**WISH, "maxChildren": 9}), "agent", 1, has_branch=True).most == 1


@pytest.mark.parametrize("ids", [["a", "a"], ["z"], ["a", "b", "a"]])
def test_a_parent_cannot_invent_children(ids):
    task = parent(WISH)
    with pytest.raises(ProposalError, match="at most 2"):
        children(task, allowance(task, "agent", 2, has_branch=True), [{"id": id_, "task": "x"} for id_ in ids])


@pytest.mark.parametrize(
    ("one", "other", "shared"),
    [
        ("src/", "src/a.ts", True),
        ("./src/a.ts", "src/a.ts", True),
        ("src/*.py", "src/a.py", True),
        ("src/**/*.py", "src/deep", True),
        ("src/api/*.py", "src", True),
        ("**/*.py", "src/*", True),
        ("src", "src2/a.ts", False),
        ("src/*.py", "src/a.ts", False),
        ("src/*.py", "src/*.ts", False),
        ("src/a/**", "src/b/**", False),
    ],
)
def test_scopes_are_compared_as_paths_and_globs(one, other, shared):
    assert bool(overlap([one], [other])) == bool(overlap([other], [one])) == shared


def test_a_glob_is_anchored_at_the_root():
    assert covers("*.md", "README.md") and not covers("*.md", "docs/a.md")
    assert covers("app/[id]/page.tsx", "app/[id]/page.tsx")
