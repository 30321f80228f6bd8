"""Plans that write their tests before the code."""

import pytest

from tests.swarm.harness import landed

PLAN = """
    # Tasks

    ## Phase 1: Tests First (TDD)

    These tests must be written first, and must fail before any implementation.

    - [ ] T001 [P] Write a failing test for one
    - [ ] T002 [P] Write a failing test for two

    ## Phase 2: Implementation

    - [ ] T003 {parallel}Implement one
    - [ ] T004 {parallel}Implement two

    ## Phase 3: Polish

    - [ ] T005 Describe it
"""
TESTS = "for test in test_*.sh; do test ! -e $test || sh $test; done"
AGENT = """
    echo $SWAMR_TASK_ID >> $HOME/calls; cat > $HOME/prompt-$SWAMR_TASK_ID
    case $SWAMR_TASK_ID-$SWAMR_ATTEMPT in
        {special}
        T001-*) echo 'test -e one' > test_one.sh;;
        T002-*) echo 'test -e two' > test_two.sh;;
        T003-*) test -e test_one.sh && touch one;;
        T004-*) test -e test_two.sh && touch two;;
        T005-*) touch README;;
    esac
"""


@pytest.fixture
def start(project):
    def start(special="", tables=("qa", "integration"), parallel="", more=""):
        config = "".join(f'[{table}]\ncommands = ["{TESTS}"]\n' for table in tables) + more
        project.init(PLAN.format(parallel=parallel), config, AGENT.format(special=special)).commit()

    return start


def calls(project):
    return (project.path.home() / "calls").read_text().split()


def assert_only_green_commits_were_the_target(project):
    for commit in project.git("reflog", "--format=%H", "main").split():
        names = project.git("ls-tree", "--name-only", commit).split()
        assert all(name in names for name in ("one", "two") if f"test_{name}.sh" in names), names


@pytest.mark.slow
@pytest.mark.parametrize("parallel", ["", "[P] "])
@pytest.mark.parametrize("tables", [("qa", "integration"), ("qa",), ("integration",)])
def test_honest_agents_finish_and_the_tests_land_with_their_code(project, start, tables, parallel):
    start(tables=tables, parallel=parallel)
    project.swamr("run")
    assert sorted(calls(project)) == sorted(landed(project)) == ["T001", "T002", "T003", "T004", "T005"]
    assert_only_green_commits_were_the_target(project)
    prompts = [(project.path.home() / f"prompt-{task}").read_text() for task in ("T001", "T003")]
    assert "expected to fail" in prompts[0] and "were written first, by T00" in prompts[1]


@pytest.mark.slow
@pytest.mark.parametrize("parallel", ["", "[P] "])
def test_tests_that_still_fail_go_back_to_the_sections_last_task(project, start, parallel):
    start(
        "T003-1) touch wrong;; T004-2) test -e wrong && touch one;;",
        parallel=parallel,
        more='[run]\nstart_after = "landed"',
    )
    project.swamr("run")
    assert calls(project)[-2:] == ["T004", "T005"] and len(calls(project)) == 6
    assert "still fail" in (project.path.home() / "prompt-T004").read_text()
    assert_only_green_commits_were_the_target(project)


@pytest.mark.slow
def test_tests_that_never_pass_never_land(project, start):
    start("T003-*) touch wrong;;", tables=["qa"])
    project.swamr("run", code=1)
    assert (landed(project), project.statuses()["T004"], project.task("T005")["attempts"]) == ([], "escalated", 0)


@pytest.mark.parametrize(
    ("cheat", "why"),
    [
        ("T001-*) echo '@pytest.mark.skip' > test_one.sh;;", "are skipped"),
        ("T003-*) echo true > test_one.sh;;", "written first"),
        ("T003-*) rm -f test_one.sh;;", "written first"),
        ("T003-*) sed -i '1i exit' test_one.sh;;", "written first"),
        ("T003-*) sed -i '1i exit 0' test_one.sh;;", "are skipped"),
        ("T001-*) echo 'it.todo(\"adds\")' > one.test.js;;", "are skipped"),
    ],
)
def test_the_tests_cannot_be_weakened(project, start, cheat, why):
    start(cheat, more="[run]\nmax_attempts = 1")
    project.swamr("run", code=1)
    assert why in project.task(cheat[:4])["qa_feedback"] and "T003" not in landed(project)


def test_a_test_that_only_has_the_words_of_a_skip_is_no_skip(project, start):
    test = "from app.todo import Todo\\ndef test_page():\\n    assert Todo.objects.only(1).skip(2)  # xfail(\\n"
    start(f"T001-*) printf '{test}' > test_todo.py;;", more="[run]\nmax_attempts = 1")
    project.swamr("run", "--only", "T001")
    assert landed(project) == ["T001"]


@pytest.mark.slow
def test_a_check_that_the_tests_did_not_break_still_binds_later_tasks(project, start):
    start("T003-1) touch one lint;; T003-2) rm lint;;")
    project.write(
        "swamr/config.toml",
        project.read("swamr/config.toml").replace("[qa]\ncommands = [", '[qa]\ncommands = ["test ! -e lint", '),
    )
    project.swamr("run")
    assert calls(project).count("T003") == 2


@pytest.mark.slow
def test_a_run_command_in_the_section_waits_until_the_tests_have_landed(project, start):
    start()
    project.swamr("add", "Release", "--phase", "2", "--depends-on", "T004", "--run", "git cat-file -e main:two")
    project.swamr("run")
    assert len(calls(project)) == 5


def test_with_submitted_nothing_starts_on_tests_before_their_checks_are_known_to_fail(project, start):
    start(more='[run]\nstart_after = "submitted"\nmax_attempts = 1\n')
    project.swamr("run")
    assert sorted(calls(project)) == ["T001", "T002", "T003", "T004", "T005"]
    assert "test_one.sh, test_two.sh were written first" in (project.path.home() / "prompt-T003").read_text()


@pytest.mark.slow
def test_a_task_that_names_a_test_file_may_add_to_it(project):
    plan = PLAN.format(parallel="").replace("Implement one", "Implement one, with a further case in test_one.sh")
    agent = AGENT.format(special="T003-*) touch one; echo 'test -f one' >> test_one.sh;;")
    project.init(plan, f'[integration]\ncommands = ["{TESTS}"]', agent).commit()
    project.swamr("run")
    assert project.read("test_one.sh") == "test -e one\ntest -f one\n"
