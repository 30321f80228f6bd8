"""The checks judge the files that land, and not those that an agent made and git ignores."""

import json
from pathlib import Path

import pytest

from tests.swarm.harness import ONE_FILE, independent, landed, prepare


def run(project, agent, check, config="", code=0, **fields):
    project.write(".gitignore", "lib/\nnode_modules/\n.env\n")
    checks = f"[qa]\ncommands = {json.dumps([check] if check else [])}"
    config = f"[run]\nmax_attempts = 1\n{checks}\n[workspace]\n{config}"
    prepare(project, independent("A"), f"{ONE_FILE}; {agent}", config, **fields)
    project.swamr("run", code=code)
    return project.task("A")


def test_a_check_that_needs_an_ignored_file_fails_and_the_file_is_named_and_saved(project):
    agent = "mkdir -p lib node_modules/p; echo mine > lib/util.py; touch node_modules/p/i.js"
    feedback = run(project, agent, "test -e lib || test -e node_modules", code=1)["qa_feedback"]
    assert "without them: lib/util.py." in feedback
    assert "node_modules/ cannot land" in feedback
    saved = Path(feedback.partition("saved in ")[2].partition(". If")[0])
    assert {path.name: path.read_text() for path in saved.rglob("*.*")} == {"util.py": "mine\n"}


INSTALL = 'install = ["mkdir -p node_modules; touch node_modules/declared"]'
GENERATE = 'setup = ["mkdir -p lib; echo made > lib/base; test ! -e A.txt || cp A.txt lib/generated"]'
CASES = {
    "added beside installed files": ("touch node_modules/extra", "test -e node_modules/extra", INSTALL, 1),
    "installed": ("touch node_modules/extra", "test -e node_modules/declared", INSTALL, 0),
    "an edit of what set-up made": ("echo edited > lib/base", "grep edited lib/base", GENERATE, 1),
    "generated again by set-up": ("cp A.txt lib/generated", "test -e lib/generated", GENERATE, 0),
    "kept": ("mkdir lib; touch lib/x", "test -e lib/x", 'keep = ["lib/"]', 0),
    "added by force": ("mkdir lib; touch lib/x; git add -f lib/x", "test -e lib/x", "", 0),
    "ignored by its own rule": ("touch x; echo x >> .gitignore", "test -e x", "", 1),
    "a link": ("ln -s A.txt .env", "test -e .env", "", 1),
    "a name that is not Unicode": ("mkdir lib; touch lib/$(printf '\\377')", "test -e lib", "", 1),
}


@pytest.mark.slow
@pytest.mark.parametrize(("agent", "check", "config", "code"), CASES.values(), ids=CASES)
def test_the_checks_see_what_the_next_task_would(project, agent, check, config, code):
    run(project, agent, check, config, code)
    assert landed(project) == ([] if code else ["A"])


@pytest.mark.slow
def test_a_run_commands_verify_sees_what_it_built(project):
    assert run(project, "true", "test -e .env", run={"A": "`touch .env`"})["status"] == "completed"


@pytest.mark.slow
def test_with_no_check_to_tell_the_ignored_files_are_a_flag(project):
    flag = run(project, "mkdir lib; touch lib/util.py", None)["flags"][0]
    assert (flag["kind"], flag["paths"]) == ("ignored_files", ["lib/util.py"])
