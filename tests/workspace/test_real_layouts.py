"""Repositories as real projects have them: submodules, filters, and shallow, partial and sparse clones."""

import os
import shutil
import subprocess

import pytest

from tests.support import TOOLS, Project, require, table
from tests.swarm.harness import ONE_FILE, independent, landed, prepare

ONE_TRY = "[run]\nmax_attempts = 1\n"


def changed(project):
    return project.git("show", "--format=", "--name-only", "main").split()


def library(folder, name):
    made = Project(folder / name)
    made.write(f"{name}.txt", "v1\n")
    made.commit()
    return made


@pytest.fixture
def lib(project, tmp_path):
    """The project has `lib`, which has `inner`, checked out. It also has `unused`, which the user has left empty."""
    project.git("config", "--global", "protocol.file.allow", "always")
    inner, lib, unused = (library(tmp_path, name) for name in ("inner", "lib", "unused"))
    lib.git("submodule", "-q", "add", inner.path, "inner")
    lib.commit()
    project.commit()
    for each in (lib, unused):
        project.git("submodule", "-q", "add", each.path, f"vendor/{each.path.name}")
    project.git("submodule", "-q", "update", "--init", "--recursive")
    prepare(project, {"A": [], "B": ["A"]})
    project.git("submodule", "-q", "deinit", "vendor/unused")
    return lib


@pytest.mark.slow
def test_submodules_are_checked_out_as_the_user_has_them(project, lib):
    check = "grep v1 vendor/lib/inner/inner.txt && test ! -e vendor/unused/unused.txt && test ! -e vendor/lib/litter"
    config = f'[qa]\ncommands = ["{check}; touch vendor/lib/litter"]\n[integration]\ncommands = ["{check}"]'
    project.configure(config, f"{check} && git submodule -q update && git status --short > status && {ONE_FILE}")
    project.swamr("run", "-j", 1)
    assert (landed(project), project.read("status").split()) == (["A", "B"], ["M", "status"])


@pytest.mark.slow
@pytest.mark.parametrize(
    ("script", "where"),
    [
        ("echo fix >> vendor/lib/lib.txt", "lib"),
        ("echo fix > vendor/lib/new.txt", "lib"),
        ("echo fix >> vendor/lib/inner/inner.txt", "lib"),
        ("cd vendor/lib; echo fix >> lib.txt; git commit -qam Fix; cd ../..; git commit -qam Bump", "lib"),
        ("git submodule -q update --init; cd vendor/unused; echo fix >> unused.txt; git commit -qam Fix", "unused"),
        ("echo fix > vendor/unused/new.txt", "unused"),
    ],
)
def test_work_inside_a_submodule_fails_with_the_reason_and_is_kept(project, lib, script, where):
    project.configure(ONE_TRY, f"{ONE_FILE}; {script}")
    project.swamr("run", code=1)
    (patch,) = project.path.glob("swamr/.local/tasks/A/.agent/set-aside/*.patch")
    feedback = project.task("A")["qa_feedback"]
    assert f"the submodule vendor/{where}" in feedback and str(patch) in feedback and landed(project) == []
    assert project.swamr("diff", "A", "--name-only").stdout.split() == ["A.txt"]
    project.git("submodule", "-q", "update", "--init")
    assert project.git("-C", f"vendor/{where}", "status", "--short") == ""
    project.git("-C", f"vendor/{where}", "apply", patch)
    assert project.git("-C", f"vendor/{where}", "status", "--short") != ""


def test_work_left_on_a_branch_of_a_submodule_is_kept_and_named(project, lib):
    inside = "git switch -qc fix; echo fix >> lib.txt; git commit -qam Fix; git checkout -q -"
    project.configure(agent=f"{ONE_FILE}; cd vendor/lib; {inside}")
    warnings = project.swamr("run", "--only", "A").stderr
    (patch,) = project.path.glob("swamr/.local/tasks/A/.agent/set-aside/*.patch")
    assert str(patch) in warnings and "+fix" in patch.read_text()


@pytest.mark.external
@pytest.mark.parametrize("option", ["--ref-format=reftable", "--object-format=sha256"])
def test_other_formats_of_repository(project, option, monkeypatch):
    require((TOOLS / "git/bin/git").exists(), "git 2.56 is not in .tools/git")
    monkeypatch.setattr(Project, "PATH", f"{TOOLS / 'git/bin'}{os.pathsep}{Project.PATH}")
    monkeypatch.setenv("PATH", Project.PATH)
    project.git("init", "-q", option)
    agent = f"{ONE_FILE}; git stash -qu && git stash pop -q && git add -A && git commit -qm Mine"
    release = "`touch B.txt && git add -A && git commit -qm Release && git tag v1`"
    prepare(project, {"A": [], "B": ["A"]}, agent, ONE_TRY, run={"B": release}, verify={"B": "`git show HEAD:B.txt`"})
    project.swamr("run")
    assert (landed(project), project.git("ls-tree", "--name-only", "v1", "A.txt")) == (["A", "B"], "A.txt")


@pytest.mark.slow
def test_a_move_to_a_commit_that_the_remote_has_lands_and_later_tasks_get_it(project, lib):
    lib.write("lib.txt", "v2\n")
    lib.commit()
    agent = f"test $SWAMR_TASK_ID = A && git submodule -q update --remote vendor/lib; {ONE_FILE}"
    project.configure('[qa]\ncommands = ["grep v2 vendor/lib/lib.txt"]', agent)
    project.swamr("run")
    assert project.git("rev-parse", "main:vendor/lib") == lib.git("rev-parse", "HEAD")


@pytest.mark.slow
@pytest.mark.parametrize("key", ["setup", "install"])
def test_what_preparation_does_in_submodules_is_no_work(project, lib, key):
    command = "git submodule -q update --init; touch vendor/lib/built vendor/unused/built"
    agent = f"test -e vendor/lib/built -a -e vendor/unused/built && git -C vendor/unused log && {ONE_FILE}"
    project.configure(f'{ONE_TRY}[workspace]\n{key} = ["{command}"]', agent)
    project.swamr("run", "-j", 1)
    assert changed(project) == ["B.txt"]


def test_a_submodule_can_be_removed(project, lib):
    project.configure(agent=f"git rm -q vendor/lib; {ONE_FILE}")
    project.swamr("run", "--only", "A")
    assert changed(project) == [".gitmodules", "A.txt", "vendor/lib"]


def test_repositories_nested_in_one_another_land_as_their_files(site):
    script = "mkdir -p app/sub; cd app/sub; echo y > y; "
    script += "for n in 1 2; do git init -q; git add -A; git commit -qm n; cd ..; done"
    assert site.attempt(script).files == ("app/sub/y",)


def test_an_ignored_file_follows_the_agents_index(site):
    site.sh("echo old > old.log; git add -f old.log; git commit -qm Old")
    assert site.attempt("echo x | tee new.log other.log; git add -f new.log; git rm -q --cached old.log").files == (
        "new.log",
        "old.log",
    )


@pytest.mark.slow
@pytest.mark.parametrize(
    "options", ["--depth=1", "--filter=blob:none", "--filter=tree:0", "--sparse --filter=blob:none"]
)
def test_shallow_partial_and_sparse_clones(project, tmp_path, options):
    upstream = Project(tmp_path / "upstream")
    for version in ("old", "new"):
        upstream.write("deep/file", f"{version}\n")
        upstream.commit(version)
    upstream.git("config", "uploadpack.allowFilter", "true")
    project.git("clone", "-q", *options.split(), f"file://{upstream.path}", ".")
    if "sparse" in options:
        project.git("sparse-checkout", "set", "swamr")
    agent = f"git log -p > /dev/null && echo $SWAMR_TASK_ID >> deep/file && git commit -qam Mine && {ONE_FILE}"
    prepare(project, {"A": [], "B": ["A"]}, agent, '[integration]\ncommands = ["grep new deep/file"]')
    project.swamr("run")
    assert project.git("show", "main:deep/file") == "new\nA\nB"
    assert (project.path / "deep").exists() != ("sparse" in options)
    assert project.git("status", "--short") == "M swamr/state.json"


def test_a_project_in_a_subfolder_of_a_monorepo(project):
    app = Project(project.path / "apps" / "web")
    project.write("packages/shared.txt", "shared\n")
    app.write(".gitignore", "deps/\nout/\n")
    app.write("lock", "1")
    workspace = '[workspace]\ninstall = ["mkdir deps"]\ninstall_inputs = ["lock"]\nkeep = ["out/cache/"]'
    agent = "test -d deps && mkdir -p out/cache && touch out/cache/$SWAMR_TASK_ID "
    agent += f"&& ls out/cache >> ../../packages/shared.txt && {ONE_FILE}"
    app.init(table("A | One | -", "B | Two | A"), workspace, agent)
    project.commit()
    app.swamr("run")
    assert changed(project) == ["apps/web/B.txt", "packages/shared.txt"]
    assert project.read("packages/shared.txt").split() == ["shared", "A", "A", "B"]


def test_a_filter_finds_what_it_keeps_in_the_git_folder(project):
    project.commit()
    project.write(".git/vault/key", "")
    for way in ("clean", "smudge"):
        project.git("config", f"filter.rot.{way}", 'test -e "$(git rev-parse --git-dir)/vault/key" && tr a-z n-za-m')
    project.git("config", "filter.rot.required", "true")
    project.write(".gitattributes", "secret filter=rot\n")
    project.write("secret", "abc\n")
    prepare(project, independent("A"), "grep abc secret && echo def >> secret && git commit -qam Mine")
    project.swamr("run")
    assert (project.read("secret"), project.git("show", "main:secret")) == ("abc\ndef\n", "nop\nqrs")


@pytest.mark.external
@pytest.mark.parametrize(
    ("tool", "start", "attributes", "stored"),
    [
        ("lfs", "install", "filter=lfs diff=lfs merge=lfs -text", b"version https://git-lfs"),
        ("crypt", "init", "filter=git-crypt diff=git-crypt", b"\0GITCRYPT"),
    ],
)
def test_git_lfs_and_git_crypt(project, tool, start, attributes, stored):
    require(shutil.which(f"git-{tool}"), f"git-{tool} is not installed")
    project.commit()
    project.git(tool, start)
    project.write(".gitattributes", f"*.bin {attributes}\n")
    project.write("data.bin", "plain\n")
    agent = "git checkout -q . && grep plain data.bin && echo $SWAMR_TASK_ID >> data.bin && git commit -qam Mine"
    prepare(
        project, {"A": [], "B": ["A"]}, f"rm data.bin; {agent}", '[integration]\ncommands = ["grep plain data.bin"]'
    )
    project.swamr("run")
    assert (project.read("data.bin"), changed(project)) == ("plain\nA\nB\n", ["data.bin"])
    blob = project.git("unpack-file", "main:data.bin")
    assert (project.path / blob).read_bytes().startswith(stored)


@pytest.mark.external
@pytest.mark.parametrize("scope", ["--local", "--global"])
def test_hooks_that_are_named_in_the_config_do_not_run(project, tmp_path, scope):
    require((TOOLS / "git/bin/git").exists(), "git 2.56 is not in .tools/git")
    prepare(project, independent("A"), f"{ONE_FILE} && git add -A && git commit -qm Mine", ONE_TRY)
    for event in ("reference-transaction", "post-index-change", "post-checkout", "pre-commit"):
        project.git("config", scope, "--add", "hook.lint.event", event)
    project.git("config", scope, "hook.lint.command", f"touch {tmp_path}/ran; false")
    env = {"PATH": f"{TOOLS / 'git/bin'}{os.pathsep}{Project.PATH}"}
    project.swamr("run", env=env)
    assert changed(project) == ["A.txt"] and not (tmp_path / "ran").exists()
    subprocess.run(["git", "branch", "mine"], cwd=project.path, env=os.environ | env, capture_output=True)
    assert (tmp_path / "ran").exists()
