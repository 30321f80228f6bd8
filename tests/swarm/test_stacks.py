"""Tasks that start on work which has not landed."""

import json

import pytest

from swamr import Pipeline
from swamr.landing.verdicts import candidate_of
from tests.support import wait_for
from tests.swarm.harness import ONE_FILE, assert_sound, landed, prepare

CHAIN = {"A": [], "B": ["A"], "C": ["B"]}
APPROVAL = "[integration]\nrequire_approval = true\n"


class Stage:
    """A project whose agents note their calls, and whose merge test can be held."""

    def __init__(self, project, folder):
        self.project, self.folder = project, folder
        (folder / "calls").touch()

    def start(self, needs, agent=ONE_FILE, test="true", limits="", qa="true", hold=True, **fields):
        wait = f"test ! -e A.txt || until [ -e {self.folder}/go ]; do sleep 0.02; done"
        commands = [wait, test] if hold else [test]
        config = (
            f"[run]\n{limits}\n[qa]\ncommands = {json.dumps([qa])}\n[integration]\ncommands = {json.dumps(commands)}"
        )
        prepare(self.project, needs, f"echo $SWAMR_TASK_ID >> {self.folder}/calls\n{agent}", config, **fields)
        self.runner = self.project.start("run")

    def until(self, **statuses):
        wait_for(lambda: statuses.items() <= self.project.statuses().items())

    def finish(self, code=0):
        (self.folder / "go").touch()
        assert self.runner.wait() == code, self.runner.output.read_text()

    @property
    def calls(self):
        return "".join((self.folder / "calls").read_text().split())


@pytest.fixture
def stage(project, tmp_path):
    return Stage(project, tmp_path)


def commits(project):
    """Each landed commit's files, oldest first."""
    log = project.git("log", "--reverse", "--format=%x00", "--name-only", "--grep=Swamr-Task", "main")
    return [" ".join(entry.split()) for entry in log.split("\0")[1:]]


@pytest.mark.slow
def test_a_chain_goes_on_while_its_first_task_is_in_the_queue(stage, project):
    stage.start(CHAIN, f"{ONE_FILE}; test $SWAMR_TASK_ID = A || test -e A.txt", files=dict.fromkeys(CHAIN, "shared.py"))
    stage.until(C="integrating")
    assert (list(project.task("C")["stacked_on"]), landed(project)) == (["A", "B"], [])
    assert "stacked on A, B" in project.swamr("status").stdout and "stacked on A" in project.swamr("why", "B").stdout
    assert project.swamr("diff", "C", "--name-only").stdout == "C.txt\n"
    assert project.swamr("next", code=4)
    stage.finish()
    assert_sound(project)
    assert commits(project) == ["A.txt", "B.txt", "C.txt"] and "stacked_on" not in project.task("C")


def test_a_run_command_waits_for_landed_work(stage, project):
    stage.start({"A": [], "R": ["A"], "B": ["A"]}, run={"R": "`git show main:A.txt > R.txt`"})
    stage.until(B="integrating")
    assert project.task("R")["attempts"] == 0
    stage.finish()


@pytest.mark.slow
def test_with_landed_a_task_starts_from_the_target(stage, project):
    agent = f"{ONE_FILE}; test $SWAMR_TASK_ID = A || git -C $SWAMR_DIR/.. cat-file -e main:A.txt"
    stage.start(CHAIN, agent, "sleep 0.3", 'start_after = "landed"', hold=False)
    stage.finish()
    assert_sound(project)


@pytest.mark.slow
def test_with_submitted_a_task_starts_during_the_qa_of_its_dependency(stage, project):
    qa = f"test $SWAMR_TASK_ID != A || until [ -e {stage.folder}/go ]; do sleep 0.02; done; test ! -e bad"
    agent = f"{ONE_FILE}; case $SWAMR_TASK_ID$SWAMR_ATTEMPT in A1) touch bad;; A2) rm bad;; esac"
    stage.start({"A": [], "B": ["A"]}, agent, limits='start_after = "submitted"', qa=qa, hold=False)
    stage.until(A="verifying", B="failed")
    stage.finish()
    assert (stage.calls, commits(project)) == ("ABA", ["A.txt", "B.txt"])
    assert project.task("B")["attempts"] - project.task("B")["excused"] == 1


@pytest.mark.slow
@pytest.mark.parametrize(("second", "stacks"), [("echo 2 > two", True), ("echo 2 > one", False)])
def test_a_task_starts_on_the_merge_of_its_dependencies_unless_they_conflict(stage, project, second, stacks):
    agent = f"case $SWAMR_TASK_ID in A) touch A.txt; echo 1 > one;; B) {second};; *) cat one > $SWAMR_TASK_ID;; esac"
    stage.start({"A": [], "B": [], "C": ["A", "B"], "D": ["A"]}, agent, limits="concurrency = 1")
    stage.until(A="integrating", B="integrating", D="integrating")
    assert (project.task("C")["attempts"] == 1) == stacks
    stage.finish()


@pytest.mark.slow
@pytest.mark.parametrize("qa", ["true", "test $SWAMR_TASK_ID = A -o ! -e bad"])
def test_work_above_a_base_that_is_sent_back_is_checked_again_without_its_agent(stage, project, qa):
    agent = f"{ONE_FILE}; case $SWAMR_TASK_ID$SWAMR_ATTEMPT in A1) touch bad;; A2) rm bad;; esac"
    stage.start({"A": [], "B": ["A"]}, agent, "test ! -e bad", "max_attempts = 1", qa)
    stage.until(B="integrating" if qa == "true" else "escalated")
    stage.finish()
    assert_sound(project)
    assert (stage.calls, commits(project)) == ("ABA", ["A.txt", "B.txt"])


@pytest.mark.slow
def test_a_whole_chain_is_carried_over_and_only_a_conflict_goes_back_to_its_agent(stage, project):
    agent = f"""
        {ONE_FILE}
        case $SWAMR_TASK_ID$SWAMR_ATTEMPT in
            A1) echo bad > f;; A2) echo good > f;; B1) echo more >> f;;
            B*) grep -q 'conflicts with it in: f' && grep -q '<<<<' f && printf 'good\\nmore\\n' > f;;
        esac
    """
    stage.start(CHAIN, agent, "! grep -s bad f", "max_attempts = 1")
    stage.until(C="integrating")
    stage.finish()
    assert (stage.calls, commits(project)) == ("ABCAB", ["A.txt f", "B.txt f", "C.txt"])


@pytest.mark.slow
@pytest.mark.parametrize("how", ["skip", "kill and skip"])
def test_none_of_a_skipped_bases_changes_land_through_the_work_above(stage, project, how):
    stage.start(CHAIN)
    stage.until(C="integrating")
    if "kill" in how:
        stage.runner.kill()
        stage.runner.wait()
    project.swamr("skip", "A")
    if "kill" in how:
        stage.runner = project.start("run")
    stage.finish()
    assert (stage.calls, commits(project)) == ("ABC", ["B.txt", "C.txt"])


@pytest.mark.slow
def test_work_above_an_escalated_base_waits_and_is_kept(stage, project):
    stage.start(CHAIN, test="test ! -e A.txt -o -e $HOME/fixed")
    stage.until(C="integrating")
    stage.finish(code=1)
    assert (project.statuses(), landed(project)) == ({"A": "escalated", "B": "pending", "C": "pending"}, [])
    assert "has finished work" in project.swamr("why", "C").stdout
    assert "Kept task/C" in project.swamr("clean").stdout
    project.swamr("skip", "A")
    project.swamr("run")
    assert (commits(project), stage.calls.count("B"), stage.calls.count("C")) == (["B.txt", "C.txt"], 1, 1)


def test_a_stacked_task_that_is_at_fault_goes_back_alone(stage, project):
    agent = f"{ONE_FILE}; case $SWAMR_TASK_ID$SWAMR_ATTEMPT in B1) touch bad;; B2) rm bad;; esac"
    stage.start(CHAIN, agent, "test ! -e bad")
    stage.until(C="integrating")
    stage.finish()
    assert (stage.calls, commits(project)) == ("ABCB", ["A.txt", "B.txt", "C.txt"])


def test_a_task_with_no_change_is_not_completed_before_the_work_under_it(stage, project):
    stage.start(CHAIN, f"test $SWAMR_TASK_ID = B && echo {{}} > $SWAMR_AGENT_DIR/result.json || {ONE_FILE}")
    stage.until(B="integrating", C="integrating")
    stage.finish()
    assert (set(project.statuses().values()), commits(project)) == ({"completed"}, ["A.txt", "C.txt"])


@pytest.mark.slow
def test_only_so_much_is_built_on_one_unlanded_task(stage, project):
    stage.start(
        {**CHAIN, "D": ["C"], "Other": []}, limits="max_stacked = 2\nconcurrency = 1", priority={"Other": "low"}
    )
    stage.until(Other="integrating")
    assert [project.statuses()[task] for task in "CD"] == ["integrating", "pending"]
    assert "max_stacked = 2 lets no more be built on A" in project.swamr("why", "D").stdout
    stage.finish()


@pytest.mark.slow
def test_the_limit_can_be_reached_among_tasks_that_become_ready_together(stage, project):
    # Late ends well after the second in which a slot is kept for the landing of A.
    agent = f"test $SWAMR_TASK_ID != Late || sleep 2\n{ONE_FILE}"
    stage.start({"A": [], "Late": [], "B": ["A", "Late"], "C": ["A", "Late"]}, agent, limits="max_stacked = 1")
    wait_for(lambda: project.statuses()["B"] == "integrating" or stage.runner.poll())
    assert project.statuses()["C"] == "pending"
    stage.finish()
    assert_sound(project)


@pytest.mark.slow
@pytest.mark.parametrize("start_after", ["checked", "landed"])
def test_allow_red_builds_a_chain_until_it_is_green(project, start_after):
    config = f'[run]\nstart_after = "{start_after}"\nmax_stacked = 1\n[integration]\ncommands = ["test -e C.txt"]'
    prepare(project, {**CHAIN, "D": ["C"]}, config=config)
    project.swamr("run", "--allow-red")
    assert_sound(project)
    moves = project.git("reflog", "--format=%H", "main").split()[:-1]
    assert all("C.txt" in project.git("ls-tree", "--name-only", commit) for commit in moves)


@pytest.mark.slow
@pytest.mark.parametrize(("depth", "waiting"), [(0, "A"), (1, "AB"), (2, "ABC")])
def test_review_depth_lets_work_go_on_behind_an_approval(project, depth, waiting):
    prepare(project, CHAIN, config=f"{APPROVAL}[run]\nreview_depth = {depth}")
    project.swamr("run", code=1)
    assert "".join(task for task, status in project.statuses().items() if status == "blocked") == waiting
    assert (f"review_depth = {depth} lets no more" in project.swamr("why", "C").stdout) == (depth == 1)
    for task in reversed(waiting):
        assert landed(project) == []
        project.swamr("approve", task)
        project.swamr("run", code=None)
    assert landed(project) == list(waiting)


@pytest.mark.slow
def test_a_change_request_for_a_base_keeps_the_reviewed_work_above(project):
    prepare(
        project, {"A": [], "B": ["A"]}, 'echo $SWAMR_ATTEMPT > "$SWAMR_TASK_ID"', f"{APPROVAL}[run]\nreview_depth = 1"
    )
    project.swamr("run", code=1)
    project.swamr("approve", "B")
    assert "lands it once you have approved A" in project.swamr("why", "B").stdout
    project.swamr("answer", "A", "Do it otherwise")
    project.swamr("run", code=1)
    for task in "AB":
        project.swamr("approve", task)
    project.swamr("run")
    assert (project.read("A"), project.read("B")) == ("2\n", "1\n")


@pytest.mark.slow
def test_a_target_that_passed_is_not_tested_again_until_it_or_the_commands_change(project, tmp_path):
    tests = tmp_path / "tests"

    def configure(more=""):
        project.configure(f'[integration]\ncommands = ["echo >> {tests}{more}"]', ONE_FILE)

    def count(task):
        tests.write_text("")
        project.swamr("run", "--only", task)
        return len(tests.read_text())

    prepare(project, dict.fromkeys("ABCD", ()))
    configure()
    assert [count("A"), count("B")] == [2, 1]
    configure("; true")
    assert count("C") == 2
    project.git("commit", "-q", "--allow-empty", "-m", "Mine")
    assert count("D") == 2


def test_submitted_work_that_is_still_in_qa_is_not_overtaken(stage, project):
    """B has reported no files yet, which is not the same as having none."""
    qa = f"test $SWAMR_TASK_ID != B || until [ -e {stage.folder}/checked ]; do sleep 0.02; done"
    stage.start(CHAIN, limits='start_after = "submitted"', qa=qa)
    stage.until(A="integrating", B="verifying", C="integrating")
    state = Pipeline(project.path / "swamr").state()
    assert candidate_of(state, state.tasks["C"]).after == {"A", "B"}
    (stage.folder / "checked").touch()
    stage.finish()
    assert commits(project) == ["A.txt", "B.txt", "C.txt"]


@pytest.mark.parametrize(("last_file", "status"), [("B.txt", "completed"), ("never", "escalated")])
def test_allow_red_excuses_the_same_tests_in_qa_until_the_chains_last_task(project, last_file, status):
    tests = f'commands = ["test -e {last_file}"]\n'
    prepare(project, {"A": [], "B": ["A"]}, config=f"[run]\nmax_attempts = 1\n[qa]\n{tests}[integration]\n{tests}")
    project.swamr("run", "--allow-red", code=None)
    assert (project.task("A")["attempts"], project.statuses()["B"]) == (1, status)
    assert landed(project) == ["A", "B"] * (status == "completed")
