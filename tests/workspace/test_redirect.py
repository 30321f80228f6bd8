"""The checks judge the workspace, whatever in the user's shell leads to the checkout."""

import json
import os
import subprocess
import sys
import venv

import pytest

from swamr.processes.redirect import Redirect
from tests.support import table

# The shape of what setuptools installs for a project whose packages lie at its top.
HOOK = """
import sys
from importlib.util import spec_from_file_location
class Finder:
    @classmethod
    def find_spec(cls, name, path=None, target=None):
        return spec_from_file_location(name, {!r}) if name == "calc" else None
sys.meta_path.append(Finder)
"""


def editable(project, how):
    """Make a virtual environment in the checkout that imports `calc` from it. Return what activates it."""
    project.write(".gitignore", ".venv\n__pycache__\n")
    source = project.write("src/calc.py", "VALUE = 1\n")
    venv.create(project.path / ".venv", symlinks=True)
    site = next(project.path.glob(".venv/lib/*/site-packages"))
    if how == "path":
        (site / "calc.pth").write_text(f"{source.parent}\n")
    else:
        (site / "__editable___calc_finder.py").write_text(HOOK.format(str(source)))
        (site / "calc.pth").write_text("import __editable___calc_finder\n")
        origin = {"url": project.path.as_uri(), "dir_info": {"editable": True}}
        project.write(site / "calc-1.dist-info/direct_url.json", json.dumps(origin))
    (site / "dependency.py").write_text("")
    (site / "sitecustomize.py").write_text("OWN = True\n")
    return {"VIRTUAL_ENV": str(project.path / ".venv"), "PATH": f"{project.path}/.venv/bin:{os.environ['PATH']}"}


@pytest.mark.slow
@pytest.mark.parametrize(
    ("how", "stage"), [pytest.param("path", "qa", marks=pytest.mark.slow), ("hook", "integration")]
)
def test_an_editable_install_does_not_let_broken_work_land(project, how, stage):
    env = editable(project, how)
    check = "python -c 'import calc, dependency, sitecustomize; assert calc.VALUE == 1 and sitecustomize.OWN'"
    project.init(
        table("A | Break it | —", "B | Delete it | —", "C | Leave it | —"),
        f"[{stage}]\ncommands = [{json.dumps(check)}]\n"
        + ("max_revision_rounds = 0\nretries = 0\n" if stage == "integration" else "[run]\nmax_attempts = 1\n"),
        agent="case $SWAMR_TASK_ID in A) echo VALUE = 22 > src/calc.py;; B) rm src/calc.py;; C) touch c;; esac",
    )
    project.commit()
    project.swamr("run", env=env, code=None)
    assert project.statuses() == {"A": "escalated", "B": "escalated", "C": "completed"}
    assert "No module named 'calc'" in project.task("B")["qa_feedback"]
    findings = [each for each in project.json("doctor", env=env)["checks"] if each["subject"] == "environment"]
    assert [each["status"] for each in findings] == ["warning", "warning"]
    assert "has an editable install of" in findings[0]["message"] and "--auto-config" in findings[0]["message"]


def test_a_program_on_path_is_the_tasks_for_checks_and_the_users_as_the_agent(project):
    project.write("bin/check", "#!/bin/sh\nexit 0\n").chmod(0o755)
    project.write("bin/agent", "#!/bin/sh\nexit 9\n").chmod(0o755)
    config = "[agent]\ncommand = ['agent']\n[qa]\ncommands = ['check']\n[run]\nmax_attempts = 1\n"
    project.init(table("A | Break it | —"), config).commit()
    project.write("bin/agent", "#!/bin/sh\nsed -i 's/exit 0/exit 7/' bin/check\n")
    project.swamr("run", env={"PATH": f"{project.path}/bin:{os.environ['PATH']}"}, code=None)
    assert "`check` exited with 7" in project.task("A")["qa_feedback"]


def test_update_checks_the_callers_worktree(project, tmp_path):
    env = editable(project, "path")
    project.init(table("A | Break it | —"), "[qa]\ncommands = ['python -c \"import calc; exit(calc.VALUE - 1)\"']\n")
    project.commit()
    project.git("worktree", "add", "-q", tmp_path / "other")
    (tmp_path / "other/src/calc.py").write_text("VALUE = 22\n")
    project.swamr("next", "--claim", "--as", "me")
    project.swamr("update", "A", "--status", "completed", "--as", "me", cwd=tmp_path / "other", env=env, code=None)
    assert "exited with 21" in project.task("A")["qa_feedback"]


@pytest.mark.parametrize("name", ["PATH", "PYTHONPATH", "NODE_PATH"])
def test_search_paths_keep_only_what_is_not_the_projects_code(project, tmp_path, name):
    project.write("lib/a.js", "")
    project.commit()
    project.write("tools/tool", "")
    (project.path / "node_modules/@own").mkdir(parents=True)
    (project.path / "node_modules/@own/lib").symlink_to("../../lib")
    (tmp_path / "alias").symlink_to(project.path)
    here, there = project.path, project.path / "clones/slot-1"
    becomes = {
        f"{here}": f"{there}",
        f"{here}/lib/": f"{there}/lib",
        f"{tmp_path}/alias/lib": f"{there}/lib",
        f"{here}/tools": f"{there}/tools:{here}/tools",
        f"{here}/node_modules": f"{there}/node_modules",
        **{same: same for same in ("lib", "", f"{here}-other/lib", f"{there}/lib")},
    }
    _, env = Redirect(here, there).apply(["sh"], {name: ":".join(becomes)})
    assert env == {name: ":".join(becomes.values())}


@pytest.mark.external
@pytest.mark.parametrize("layout", ["src/calc", "calc"])
def test_what_setuptools_really_installs(project, tmp_path, layout):
    project.write("setup.py", "from setuptools import setup; setup(name='calc')")
    for name in ("__init__", "kept", "deleted"):
        project.write(f"{layout}/{name}.py", "")
    project.commit()
    project.git("clone", "-q", ".", tmp_path / "workspace")
    (tmp_path / "workspace" / layout / "deleted.py").unlink()
    subprocess.run([sys.executable, "-m", "venv", tmp_path / "env"], check=True)
    subprocess.run([tmp_path / "env/bin/pip", "install", "-q", "--use-pep517", "-e", project.path], check=True)
    code = "import calc.kept; print(calc.kept.__file__); import calc.deleted"
    redirect = Redirect(project.path, tmp_path / "workspace")
    command, env = redirect.apply(["python", "-c", code], {"PATH": f"{tmp_path}/env/bin"})
    done = subprocess.run(command, env=env, cwd="/", capture_output=True, text=True)
    assert done.stdout == f"{tmp_path}/workspace/{layout}/kept.py\n"
    assert "No module named 'calc.deleted'" in done.stderr
