"""`install`, `keep` and `teardown`."""

import json

import pytest

from tests.support import wait_for
from tests.swarm.harness import ONE_FILE, independent, landed, prepare, processes_of, workspaces_of

CHAIN = {"A": [], "B": ["A"], "C": ["B"]}


@pytest.fixture
def notes(tmp_path):
    """What commands have appended to the file `../notes`, outside the project."""
    (tmp_path / "notes").touch()
    return lambda: (tmp_path / "notes").read_text().split()


@pytest.fixture
def start(project, tmp_path):
    def start(needs, agent=ONE_FILE, more="", **workspace):
        workspace.setdefault("install", ["echo install$SWAMR_SLOT >> NOTES; mkdir deps; cp package.json deps/from"])
        project.write(".gitignore", "deps/\ntarget/\n*.tmp\n")
        project.write("package.json", "one\n")
        config = "[workspace]\n" + "".join(f"{key} = {json.dumps(value)}\n" for key, value in workspace.items()) + more
        notes = str(tmp_path / "notes")
        return prepare(project, needs, agent.replace("NOTES", notes), config.replace("NOTES", notes))

    return start


def test_a_workspace_is_installed_once_also_from_one_run_to_the_next(start, notes):
    project = start(CHAIN, f"test -e deps/from && {ONE_FILE}", '[integration]\ncommands = ["test -e deps/from"]')
    project.swamr("run", "--only", "A,B")
    project.swamr("run")
    assert (sorted(notes()), landed(project)) == (["install0", "install1"], ["A", "B", "C"])
    assert "Removed 2 workspaces" in project.swamr("clean").stdout and not workspaces_of(project).exists()


def test_a_change_of_the_inputs_installs_again_before_the_checks_judge_it(start, notes):
    agent = f"cmp package.json deps/from && {ONE_FILE} && if [ $SWAMR_TASK_ID = B ]; then echo two > package.json; fi"
    project = start(CHAIN, agent, '[qa]\ncommands = ["cmp package.json deps/from"]')
    project.swamr("run")
    assert notes() == ["install1", "install1"]
    assert {task["attempts"] for task in project.state["tasks"].values()} == {1}


def test_named_inputs_replace_the_usual_ones(start, notes):
    agent = (
        "case $SWAMR_TASK_ID in A) echo two > package.json;; B) echo x > deps.cfg;; C) echo C >> NOTES; touch c;; esac"
    )
    start(CHAIN, agent, install_inputs=["*.cfg"]).swamr("run")
    assert notes() == ["install1", "install1", "C"]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("leaves", "installs"),
    [
        ("touch x.tmp deps/extra; mkdir -p deps/more/deep", 1),
        ("echo patched >> deps/from", 2),
        ("rm deps/from", 2),
        ("cp deps/from x.tmp; mv x.tmp deps/from", 1),
        ("mv deps $HOME/elsewhere; ln -s $HOME/elsewhere deps; echo deps >> .gitignore", 2),
    ],
)
def test_nothing_else_of_one_task_reaches_the_next(start, notes, leaves, installs):
    fresh = 'test "$(ls deps)" = from && cmp package.json deps/from && test ! -e x.tmp'
    agent = f"{fresh} && {ONE_FILE} && if [ $SWAMR_TASK_ID = A ]; then {leaves}; fi"
    start({"A": [], "B": ["A"]}, agent, "[run]\nmax_attempts = 1").swamr("run")
    assert len(notes()) == installs


def test_keep_paths_stay_and_may_change(start, notes):
    agent = "echo $SWAMR_TASK_ID >> target/built; mkdir -p deps/.cache; echo x >> deps/.cache/n; "
    agent += "cat target/built deps/.cache/n > seen"
    install = ["echo install >> NOTES; mkdir -p deps target; touch target/built"]
    project = start(CHAIN, agent, install=install, keep=["target/", "deps/.cache"])
    project.swamr("run")
    assert (project.read("seen").split(), notes()) == (["A", "B", "C", "x", "x", "x"], ["install"])


def test_a_kept_path_inside_an_installed_folder_does_not_hide_the_next_install(start, notes):
    agent = f"test -e deps/from && mkdir -p deps/.cache && touch deps/.cache/x && echo two > package.json && {ONE_FILE}"
    install = ["echo install >> NOTES; mkdir -p deps; touch deps/from"]
    project = start(CHAIN, agent, "[run]\nmax_attempts = 1", install=install, keep=["deps/.cache"])
    project.swamr("run")
    assert len(notes()) == 2


def test_checks_do_not_pass_on_installed_files_that_the_agent_patched(start):
    more = '[qa]\ncommands = ["grep patched deps/from"]\n[run]\nmax_attempts = 1'
    project = start(independent("A"), f"echo patched > deps/from; {ONE_FILE}", more)
    project.swamr("run", code=1)
    assert "deps/from is not as `install` left it" in project.swamr("logs", "A").stdout


def test_what_stays_is_not_committed_even_if_git_does_not_ignore_it(start, notes):
    agent = f"test -e vendor/x && mkdir -p out && touch vendor/new out/x && {ONE_FILE} && "
    agent += "git stash -qu && git stash pop -q && git add -A && git commit -qm Mine"
    install = ["echo install >> NOTES; mkdir vendor; touch vendor/x lock; echo 2 >> package.json"]
    project = start(CHAIN, agent, install=install, keep=["out/"])
    project.swamr("run")
    assert project.git("diff", "--name-only", "main~3", "main").split() == ["A.txt", "B.txt", "C.txt"]
    assert notes() == ["install"]


def test_installs_start_side_by_side_for_as_many_slots_as_the_graph_can_use(start, notes):
    install = ['echo $SWAMR_SLOT >> NOTES; until [ "$(wc -l < NOTES)" = 3 ]; do sleep 0.02; done']
    project = start({"A": [], "B": ["A"], "C": ["A"]}, more='[integration]\ncommands = ["true"]', install=install)
    project.swamr("run", "-j", 8)
    assert sorted(notes()) == ["0", "1", "2"]


@pytest.mark.parametrize("table", ["qa", "integration"])
def test_a_broken_warm_workspace_is_rebuilt_before_anyone_is_blamed(start, notes, table):
    check = "test ! -e target/poison; mkdir -p target; if [ -e A.txt ]; then touch target/poison; fi"
    project = start({"A": [], "B": ["A"]}, more=f'[{table}]\ncommands = ["{check}"]', keep=["target/"])
    project.swamr("run")
    assert project.task("B")["attempts"] == 1


def test_a_set_up_that_fails_in_a_warm_workspace_is_repeated_in_a_new_one(start, notes):
    project = start({"A": [], "B": ["A"]}, setup=["mkdir target"], keep=["target/"], install=[])
    project.swamr("run")
    assert project.task("B")["attempts"] == 1 and "it is rebuilt" in project.swamr("logs", "B").stdout


def test_a_task_that_really_fails_costs_one_rebuild(start, notes):
    project = start(independent("A"), more='[qa]\ncommands = ["false"]', keep=["target/"])
    project.swamr("run", code=1)
    assert (project.task("A")["attempts"], len(notes())) == (3, 2)


def test_a_failing_install_is_no_fault_of_the_task(start):
    project = start(independent("A"), install=["echo no registry; false"])
    project.swamr("run", code=1)
    task = project.task("A")
    assert task["blocked_on"] == "setup" and "no registry" in task["blocked_reason"]


@pytest.mark.slow
def test_an_install_that_was_cut_off_is_not_taken_for_whole(start, notes, tmp_path):
    install = [f"mkdir deps; echo install >> NOTES; test -e {tmp_path}/go || sleep 600; touch deps/whole"]
    project = start(independent("A"), f"test -e deps/whole && {ONE_FILE}", install=install)
    for stop in ("terminate", "kill"):
        runner, before = project.start("run"), notes()
        wait_for(lambda before=before: notes() != before)
        getattr(runner, stop)()
        runner.wait()
    (tmp_path / "go").touch()
    project.swamr("run")
    assert (landed(project), processes_of(project)) == (["A"], [])


def test_teardown_follows_each_set_up_and_its_failure_is_only_a_warning(start, notes):
    agent = f"echo work >> NOTES; test $SWAMR_ATTEMPT = 2 && {ONE_FILE}"
    commands = {
        "setup": ["echo up$SWAMR_SLOT >> NOTES"],
        "teardown": ["echo down$SWAMR_SLOT >> NOTES; touch litter; false"],
    }
    project = start(independent("A"), agent, '[integration]\ncommands = ["true"]', install=[], **commands)
    assert project.swamr("run").stderr.count("the teardown failed") == 4
    assert notes() == ["up0", "down0", *["up1", "work", "down1"] * 2, "up0", "down0"]
    assert project.git("show", "--format=", "--name-only") == "A.txt"


def test_teardown_runs_when_the_attempt_is_stopped(start, notes):
    project = start(independent("A"), "echo work >> NOTES; sleep 600", install=[], teardown=["echo down >> NOTES"])
    project.start("run")
    wait_for(notes)
    project.swamr("stop", "--now")
    assert notes() == ["work", "down"]


@pytest.mark.slow
@pytest.mark.parametrize(("command", "advised"), [("sleep 1.5", True), ("true", False)])
def test_a_run_that_spent_much_of_its_time_in_set_up_suggests_install(start, command, advised):
    project = start(independent("AB"), install=[], setup=[command])
    assert ("from `setup` to `install`" in project.swamr("run", "-j", 8).stdout) == advised


@pytest.mark.parametrize("pattern", ["../cache", "~/.cache", "", "."])
def test_keep_names_only_paths_in_the_repository(project, pattern):
    prepare(project, independent("A"), config=f'[workspace]\nkeep = ["{pattern}"]')
    assert "workspace.keep" in project.swamr("run", code=2).stderr
