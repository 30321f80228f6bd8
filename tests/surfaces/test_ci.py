"""The workflow, the hooks and the jq checks are run as they are written."""

import json
import os
import re
import shlex
import shutil
import subprocess

import pytest
import yaml

from swamr.resources import TEMPLATES
from tests.support import ROOT, TOOLS, require, table


def steps():
    workflow = yaml.safe_load((TEMPLATES / "ci/github-actions.yml").read_text())
    return workflow["env"], [step["run"] for step in workflow["jobs"]["plan"]["steps"] if "run" in step]


def shell(script, project, **env):
    return subprocess.run(["sh", "-ec", script], cwd=project.path, env=os.environ | env, capture_output=True, text=True)


@pytest.mark.parametrize("source", [{}, {"SWAMR_SOURCE": "swamr"}])
def test_the_workflow_installs_nothing_until_it_has_a_git_url(project, source):
    env, (install, *_) = steps()
    done = shell(f'python() {{ echo "would run $*"; }}\n{install}', project, **env | source)
    assert done.returncode == 1 and "Set SWAMR_SOURCE" in done.stdout and "would run" not in done.stdout


@pytest.mark.external
def test_the_workflow_passes_actionlint():
    require((linter := TOOLS / "git/bin/actionlint").exists(), "actionlint is not in .tools/git")
    done = subprocess.run([linter, TEMPLATES / "ci/github-actions.yml"], capture_output=True, text=True)
    assert done.returncode == 0, done.stdout


@pytest.mark.slow
def test_the_workflow_reports_and_then_gates(project):
    project.init(table("A | First | —"))
    _, (_, *checks) = steps()
    assert [shell(script, project, GITHUB_STEP_SUMMARY="summary.md").returncode for script in checks] == [0, 0, 1]
    assert "0 of 1 tasks finished" in project.read("summary.md")
    assert "<testcase" in project.read("swamr-report/junit.xml") and "<svg" in project.read("swamr-report/report.html")


def test_each_hook_passes_a_sound_file_and_stops_a_broken_one(project):
    project.write("swamr/plan.md", table("A | First | —"))
    project.swamr("init")
    hooks = yaml.safe_load((TEMPLATES / "ci/pre-commit-config.yaml").read_text())["repos"][0]["hooks"]
    for hook, name in zip(hooks, ["swamr/state.json", "swamr/plan.md"], strict=True):
        assert re.search(hook["files"], name)
        sound, command = project.read(name), [*shlex.split(hook["entry"])[1:], name]
        project.swamr(*command)
        project.write(name, "{")
        project.swamr(*command, code=2)
        project.write(name, sound)


@pytest.mark.external
@pytest.mark.parametrize(
    ("second", "passes"),
    [
        ({"status": "skipped"}, [True, True, True, True]),
        ({"status": "pending"}, [False, True, True, True]),
        ({"status": "escalated"}, [False, False, True, True]),
        ({"status": "finito"}, [False, True, False, True]),
        ({"status": "completed", "depends_on": ["Z"]}, [True, True, False, True]),
        ({"status": "completed", "depends_on": ["A"]}, [True, True, True, False]),
    ],
)
def test_the_jq_checks_in_the_docs_agree_with_swamr(project, second, passes):
    require(shutil.which("jq"), "jq is missing")
    *checks, progress = re.findall(r"```sh\n(jq .*?)```", (ROOT / "docs/ci.md").read_text(), re.DOTALL)
    tasks = {"A": {"description": "a", "status": "completed", "depends_on": ["B"]}, "B": {"description": "b", **second}}
    project.write("swamr/state.json", json.dumps({"tasks": tasks}))
    assert [shell(check, project).returncode for check in checks] == [0 if ok else 1 for ok in passes]
    assert second["status"] in shell(progress, project).stdout
    project.swamr("status", "--require-complete", code=2 if not all(passes[2:]) else 0 if passes[0] else 1)
