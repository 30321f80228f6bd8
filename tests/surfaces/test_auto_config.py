"""`swamr init --auto-config`, and the detection behind it."""

import json
import os
import pty
import shutil
import subprocess
import tomllib

import pytest

from swamr.config.kinds import kinds
from swamr.config.starter import config_text, is_edited
from tests.support import BIN, require, table

ACTIVE = ". .venv/bin/activate && "
VENV = "python3 -m venv .venv && echo '*' > .venv/.gitignore"
PIP, PYTEST = ".venv/bin/pip install -q ", f"{ACTIVE}python -m pytest -q"
PROJECT = "[project]\nname = 'a'\n"
UNITTEST = "import unittest, calc\nclass T(unittest.TestCase):\n    def test(self): self.assertEqual(calc.ONE, 1)\n"


def package(**scripts):
    return json.dumps({"name": "a", "version": "1.0.0", "scripts": scripts})


@pytest.mark.parametrize(
    ("files", "install", "qa"),
    [
        ({}, [], []),
        (
            {"pyproject.toml": PROJECT, "uv.lock": 'name = "pytest"'},
            ["uv sync --locked"],
            ["uv run --locked python -m pytest -q"],
        ),
        (
            {"pyproject.toml": "[dependency-groups]\ndev = ['ruff']\n'q a' = ['pytest']", "uv.lock": ""},
            ["uv sync --locked --group 'q a'"],
            ["uv run --locked --group 'q a' --with pytest python -m pytest -q"],
        ),
        (
            {"pyproject.toml": f"\ufeff{PROJECT}[project.optional-dependencies]\r\ndocs = []\r\ntests = ['pytest']"},
            [VENV, f"{PIP}-e '.[tests]' pytest"],
            [PYTEST],
        ),
        ({"setup.py": "extras_require={'test': []}"}, [VENV, f"{PIP}-e '.[test]' pytest"], [PYTEST]),
        (
            {"setup.py": "", "tox.ini": "[testenv]\ndeps =\n  pytest\n  freezegun>=1\n  py27: mock\n  -r {x}"},
            [VENV, f"{PIP}-e . pytest 'freezegun>=1'"],
            [PYTEST],
        ),
        (
            {"pyproject.toml": "[tool.ruff]", "requirements.txt": "", "requirements-dev.txt": ""},
            [VENV, f"{PIP}-r requirements.txt -r requirements-dev.txt pytest"],
            [PYTEST],
        ),
        (
            {"pyproject.toml": "not TOML", "package.json": "[1]"},
            [VENV, f"{PIP}pytest", "npm install --no-package-lock"],
            [PYTEST],
        ),
        ({"tests/test_a.py": UNITTEST}, [], ["python3 -m unittest discover -s tests"]),
        ({"tests/test_a.py": UNITTEST, "tests/test_b.py": "def test(): pass"}, [VENV, f"{PIP}pytest"], [PYTEST]),
        ({"package.json": package(test="jest"), "package-lock.json": ""}, ["npm ci"], ["npm test"]),
        ({"package.json": package(test="jest --watch"), "package-lock.json": ""}, ["npm ci"], []),
        (
            {"package.json": package(test="react-scripts test"), "yarn.lock": ""},
            ["yarn install --frozen-lockfile"],
            ["CI=true yarn test"],
        ),
        (
            {"package.json": package(test="x"), "yarn.lock": "\n__metadata:"},
            ["yarn install --immutable"],
            ["yarn test"],
        ),
        ({"package.json": '{"packageManager": "npm@10"}', "yarn.lock": "", "package-lock.json": ""}, ["npm ci"], []),
        (
            {"go.mod": "", "web ui/package.json": package(test="x"), "web ui/pnpm-lock.yaml": "", "docs/setup.py": ""},
            ["cd './web ui' && pnpm install --frozen-lockfile"],
            ["go vet ./...", "go test ./...", "cd './web ui' && pnpm test"],
        ),
        (
            {"Cargo.toml": "[workspace]", "Cargo.lock": ""},
            ["cargo fetch --locked"],
            ["cargo test --locked --workspace"],
        ),
        ({"Cargo.toml": "", "Makefile": "test := 1\ntest-all:\ncheck:\n"}, ["cargo fetch"], ["cargo test"]),
        ({"uv.lock": "", "Makefile": "test: build\n"}, ["uv sync --locked"], ["uv run --locked make test"]),
        ({"GNUmakefile": "all check::\n"}, [], ["make check"]),
    ],
)
def test_commands_follow_the_kind_of_project(project, files, install, qa):
    for name, text in files.items():
        project.write(name, text)
    found = kinds(project.path)
    assert [command for kind in found for command in kind.install] == install
    assert [command for kind in found for command in kind.qa] == qa


@pytest.fixture
def calc(project):
    project.write("calc.py", "ONE = 1\n")
    project.write("test_calc.py", UNITTEST)
    project.write(".gitignore", "__pycache__\n")
    project.write("plan.md", table("A | Break it | —"))
    project.commit()
    return project


def programs(tmp_path, **scripts):
    """A PATH with these programs first, and with a sandbox that does not start unless they name another."""
    (folder := tmp_path / "bin").mkdir(exist_ok=True)
    for name, script in {"bwrap": "echo No permissions; exit 1", **scripts}.items():
        (folder / name).write_text(f"#!/bin/sh\n{script}\n")
        (folder / name).chmod(0o755)
    return {"PATH": f"{folder}:{os.environ['PATH']}"}


def config(project):
    return tomllib.loads(project.read("swamr/config.toml"))


def test_a_first_run_is_checked(calc, tmp_path):
    env = programs(tmp_path, codex=f"touch {tmp_path}/called; echo ONE = 22 > calc.py")
    said = calc.swamr("init", "plan.md", "--auto-config", env=env).stdout
    checks = {"commands": ["python3 -m unittest"]}
    assert config(calc) == {"agent": {"preset": "codex"}, "qa": checks, "integration": checks}
    assert "$ python3 -m unittest\n    passed" in said and "Sandbox: left off" in said and "No permissions" in said
    assert not (tmp_path / "called").exists()
    assert calc.git("status", "--short") == "?? swamr/"
    calc.configure(
        f"[qa]\ncommands = {config(calc)['qa']['commands']}\n[run]\nmax_attempts = 1", agent="echo ONE = 22 > calc.py"
    )
    calc.swamr("run", code=None)
    assert "22 != 1" in calc.task("A")["qa_feedback"]


def test_only_what_is_committed_is_tried_and_a_failure_is_shown_and_left_off(calc, tmp_path):
    calc.write("calc.py", "ONE = 2\n")
    calc.commit()
    calc.write("calc.py", "ONE = 1\n")
    said = calc.swamr("init", "--auto-config", env=programs(tmp_path)).stdout
    assert "FAILED" in said and "2 != 1" in said and "NO CHECKS" in said and "Agent: none of claude" in said
    assert config(calc) == {}
    calc.git("commit", "-qam", "Mend it")
    calc.swamr("init", "--auto-config", env=programs(tmp_path))
    assert config(calc)["qa"] == {"commands": ["python3 -m unittest"]}


def test_a_runner_that_finds_no_test_is_no_check(calc, tmp_path):
    calc.write("test_calc.py", "from unittest import TestCase\n")
    calc.write("go.mod", "")
    calc.write("Makefile", "test:\n")
    calc.git("add", "test_calc.py")
    calc.git("commit", "-qm", "No tests")
    assert "found no tests" in calc.swamr("init", "--auto-config", env=programs(tmp_path)).stdout
    assert config(calc) == {}


def test_a_missing_program_and_a_failed_install_leave_the_other_parts_on(project, tmp_path):
    project.write("plan.md", table("A | One | —"))
    for name, text in {"mix.exs": "", "Cargo.toml": "", "go.mod": ""}.items():
        project.write(name, text)
    project.commit()
    env = programs(tmp_path, cargo="echo the lock file is stale; exit 101", go='touch left; test "$1" = test')
    said = project.swamr("init", "--auto-config", env=env).stdout
    assert config(project)["qa"] == {"commands": ["go test ./..."]} and "workspace" not in config(project)
    assert "mix is not on PATH" in said and "the lock file is stale" in said
    assert "Nothing checks the part with Cargo.toml, mix.exs" in said and "leave left, which git does not" in said


def test_an_edited_config_is_kept(calc, tmp_path):
    calc.swamr("init")
    edited = calc.write("swamr/config.toml", calc.read("swamr/config.toml") + "# Mine\n").read_bytes()
    assert "has been edited" in calc.swamr("init", "--auto-config", "--force", env=programs(tmp_path)).stdout
    assert (calc.path / "swamr/config.toml").read_bytes() == edited
    assert "qa" in tomllib.loads(calc.read("swamr/.local/auto-config.toml"))


def test_what_counts_as_edited(tmp_path):
    path, text = tmp_path / "config.toml", config_text([], {"qa.commands": ["true"]})
    for content, edited in [
        (text, False),
        (text.replace("\n", "\r\n"), False),
        (text.replace('["true"]', '["false"]'), True),
        (text.partition("\n")[2], True),
        ("", True),
    ]:
        path.write_bytes(content.encode())
        assert is_edited(path) == edited


@pytest.mark.parametrize("git", [False, True])
def test_with_no_commit_nothing_is_tried(project, tmp_path, git):
    project.write("plan.md", table("A | One | —"))
    project.write("Makefile", "test:\n\ttouch ran\n")
    if git:
        project.git("init", "-q")
    assert "starts from a commit" in project.swamr("init", "--auto-config", env=programs(tmp_path)).stdout
    assert config(project) == {} and not (project.path / "ran").exists()


@pytest.mark.parametrize(
    ("typed", "accepted"), [(b"\n", True), (b"n\n", False), pytest.param(b"\x04", False, marks=pytest.mark.slow)]
)
def test_plain_init_offers_it_on_a_terminal(calc, tmp_path, typed, accepted):
    keyboard, terminal = pty.openpty()
    os.write(keyboard, typed)
    env = os.environ | programs(tmp_path)
    subprocess.run([BIN / "swamr", "init"], cwd=calc.path, env=env, stdin=terminal, stdout=terminal, check=True)
    assert b"Do that now? [Y/n]" in os.read(keyboard, 4096)
    os.close(keyboard)
    os.close(terminal)
    assert ("qa" in config(calc)) == accepted


@pytest.mark.external
@pytest.mark.parametrize(("test", "sandboxed"), [("true", True), ("touch $$HOME/outside", False)])
def test_the_sandbox_is_on_unless_it_breaks_the_tests(calc, test, sandboxed):
    require(shutil.which("bwrap"), "bubblewrap is not installed")
    calc.git("rm", "-q", "test_calc.py")
    calc.write("Makefile", f"test:\n\t{test}\n")
    calc.commit()
    calc.swamr("init", "--auto-config")
    assert config(calc)["qa"] == {"commands": ["make test"]}
    assert ("sandbox" in config(calc)) == sandboxed


@pytest.mark.external
def test_a_stale_lock_file_cannot_land(project, tmp_path):
    require(shutil.which("npm"), "npm is not installed")
    project.write("package.json", package(test="true"))
    project.write("lib/package.json", '{"name": "lib", "version": "1.0.0"}')
    project.write("plan.md", table("A | Depend on lib | —"))
    subprocess.run(["npm", "install", "--offline"], cwd=project.path, check=True)
    project.commit()
    project.swamr("init", "--auto-config", env=programs(tmp_path))
    agent = "[agent]\ncommand = ['npm', 'pkg', 'set', 'dependencies.lib=file:lib']\n[run]\nmax_attempts = 1\n"
    project.write("swamr/config.toml", project.read("swamr/config.toml") + agent)
    project.swamr("run", code=None, env={"npm_config_offline": "true"})
    assert "`npm ci` exited with 1" in project.task("A")["qa_feedback"]
