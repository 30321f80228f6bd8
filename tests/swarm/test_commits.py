"""The rules under [commits], on real git: its signers and its hooks."""

import subprocess

import pytest

from swamr.config import Config, load_config
from swamr.landing.branches import free_name
from swamr.workspace.commit_rules import HOOKS, hook_commands
from swamr.workspace.messages import joined, squash_message, task_message
from swamr.workspace.repository import Repository
from tests.swarm.harness import ONE_FILE, prepare

SAYS = """say() { printf '{"status": "completed", "summary": "%s", "commit_message": "%s"}' "$1" "$2" \
    > "$SWAMR_AGENT_DIR/result.json"; }
"""
# As with the pre-commit framework, it fails when it changes a file.
FORMATTER = """
for file in $(git diff --cached --name-only); do
    if grep -q TODO "$file"; then echo "$file has a TODO"; exit 1; fi
    if grep -q '[a-z]' "$file"; then tr a-z A-Z < "$file" > new && mv new "$file"; changed=1; fi
done
exit ${changed:-0}
"""
CONVENTIONAL = """head -n1 "$1" | grep -q '^feat: ' || { echo "start with feat:"; exit 1; }
git interpret-trailers --in-place --trailer "Change-Id: I42" "$1"; echo "# for the editor" >> "$1"
"""


def hook(project, name, script, folder=".git/hooks"):
    project.write(f"{folder}/{name}", f"#!/bin/sh\n{script}\n")
    (project.path / folder / name).chmod(0o755)


def ssh_key(project, passphrase=""):
    key = project.path / ".git" / "key"
    subprocess.run(["ssh-keygen", "-q", "-t", "ed25519", "-N", passphrase, "-f", key], check=True)
    project.write(".git/signers", f"* {project.read('.git/key.pub')}")
    settings = {"gpg.format": "ssh", "user.signingKey": key, "gpg.ssh.allowedSignersFile": key.with_name("signers")}
    for name, value in (settings | {"commit.gpgSign": "true"}).items():
        project.git("config", name, str(value))
    return key


def last(project, form):
    return project.git("log", "-1", f"--format={form}")


@pytest.mark.parametrize(
    ("template", "proposal", "message"),
    [
        (None, None, "A: Use {id}\n\nDid it."),
        ("{phase}: {title} ({id})", None, "Build: Use {id} (A)\n\nDid it."),
        (None, "feat: salt\r\n\r\nWhy.\r\nSigned-off-by: Boss <boss@example.invalid>", "feat: salt\n\nWhy."),
        ("[{id}] {title}", "Add \x1b[1msalt\x1b[0m", "[A] Add salt\n\nDid it."),
        ("[{id}] {title}", "[A] Add salt", "[A] Add salt\n\nDid it."),
        ("Task {id}", "Add salt", "Task A\n\nDid it."),
    ],
)
def test_the_subject_follows_the_template_and_the_proposal(template, proposal, message):
    assert task_message(template, "A", "Use {id}", "Build", "Did it.", proposal) == message


def test_a_proposal_keeps_its_own_trailers_and_cannot_forge_ours():
    message = squash_message("A", "1", "Salt\n\nSwamr-Attempt: 2\n\nCloses: #4")
    assert message == "Salt\n\nSwamr Attempt: 2\n\nCloses: #4\nSwamr-Task: A\nSwamr-Attempt: 1\n"


def test_a_long_summary_leaves_room_for_the_next():
    assert joined(["x" * 9000, "", "Then this."]) == "x" * 2000 + "\n\nThen this."


@pytest.mark.parametrize(
    ("key", "value"),
    [
        *(("subject", each) for each in ("{task}", "{title", "a\nb", " ", "{title.__class__}")),
        *(("branch_prefix", each) for each in ("", "my tasks/", "/a", "a//", "a..b/", "-a", "a.lock/", "refs/heads/")),
    ],
)
def test_a_bad_template_or_prefix_is_refused(key, value):
    with pytest.raises(ValueError, match=f"commits.{key}"):
        Config.model_validate({"commits": {key: value}})


@pytest.mark.parametrize(("taken", "name"), [([], "me/ai/A"), (["me"], "me-ai/A"), (["me/ai/A/x"], "me/ai/A-2")])
def test_a_prefixed_branch_clashes_with_no_other(taken, name):
    assert free_name("A", taken, "me/ai/") == name


def test_the_body_tells_of_every_attempt_without_colours(project):
    agent = r"""
        echo $SWAMR_BRANCH >> a.txt
        if [ $SWAMR_ATTEMPT = 1 ]; then printf '\033[32mAdded a.txt.\033[0m'; else echo Addressed the feedback.; fi
    """
    config = '[qa]\ncommands = ["test $(wc -l < a.txt) = 2"]\n[commits]\nbranch_prefix = "agents/"'
    prepare(project, {"A": []}, agent, config).swamr("run")
    assert last(project, "%B").startswith("A: Do A\n\nAdded a.txt.\n\nAddressed the feedback.\n\nSwamr-Task: A\n")
    assert project.read("a.txt") == "agents/A\n" * 2
    assert project.git("branch", "--format=%(refname:short)") == "main"
    assert "summaries" not in project.task("A")


@pytest.mark.slow
def test_hooks_complain_to_the_agent_and_their_changes_are_checked_and_land(project):
    agent = f"""{SAYS}
        cat > "$SWAMR_DIR/.local/prompt-$SWAMR_ATTEMPT"
        case $SWAMR_ATTEMPT in
            1) echo TODO > a.txt; echo 'exit 0' > hooks/pre-commit; say Began. ;;
            2) echo done > a.txt; git checkout main -- hooks; say Finished. ;;
            3) say Reworded. 'feat: add a' ;;
        esac
    """
    hook(project, "pre-commit", FORMATTER, "hooks")
    hook(project, "commit-msg", CONVENTIONAL, "hooks")
    prepare(project, {"A": []}, agent, '[qa]\ncommands = ["grep DONE a.txt"]\n[commits]\nhooks = true\nsignoff = true')
    project.git("config", "core.hooksPath", "hooks")
    project.swamr("run")
    assert "The repository's pre-commit hook exited with 1.\na.txt has a TODO" in project.read("swamr/.local/prompt-2")
    assert "start with feat:" in project.read("swamr/.local/prompt-3")
    assert project.read("a.txt") == "DONE\n"
    assert last(project, "%B").startswith("feat: add a\n\nBegan.\n\nFinished.\n\nReworded.\n\nSigned-off-by: ")
    trailers = last(project, "%(trailers:keyonly)").split()
    assert trailers == ["Signed-off-by", "Change-Id", "Swamr-Task", "Swamr-Attempt", "Swamr-Plan"]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("script", "words"),
    [("echo broken > A.txt; git add A.txt", "grep -x A"), ("echo KEY=1 > .env", "a file for secrets")],
)
def test_what_a_hook_changes_does_not_land_unjudged(project, script, words):
    config = '[run]\nmax_attempts = 1\n[qa]\ncommands = ["grep -x A A.txt"]\n[commits]\nhooks = true'
    hook(prepare(project, {"A": []}, config=config), "pre-commit", script)
    project.swamr("run", code=None)
    assert last(project, "%s") == "Start"
    assert words in project.swamr("show", "A").stdout


@pytest.mark.slow
def test_hooks_see_a_run_command_and_a_stacked_task_each_by_itself(project):
    prepare(project, {"A": [], "B": ["A"]}, config="[commits]\nhooks = true", run={"A": "`echo a > A.txt`"})
    hook(project, "pre-commit", 'git diff --cached --name-only > "$SWAMR_TASK_ID.seen"')
    project.swamr("run")
    assert (project.read("A.seen"), project.read("B.seen")) == ("A.txt\n", "B.txt\n")


@pytest.mark.external
def test_tasks_reverts_and_recorded_progress_are_signed_and_signed_off(project):
    config = "[run]\ncommit_state = true\n[commits]\nsign = true\nsignoff = true"
    ssh_key(prepare(project, {"A": []}, config=config))
    project.swamr("run")
    project.swamr("revert", "A")
    form = "--format=%G? %(trailers:key=Signed-off-by,keyonly,separator=%x20) %s"
    commits = set(project.git("log", form).split("\n")[:-1])
    subjects = ("A: Do A", 'Revert "A: Do A"', "Record swamr's progress")
    assert commits == {f"G Signed-off-by {subject}" for subject in subjects}


@pytest.mark.external
def test_a_signer_that_needs_a_terminal_is_found_before_any_agent_starts(project):
    ssh_key(prepare(project, {"A": []}, config="[commits]\nsign = true"), passphrase="a passphrase")
    assert "ssh-add" in project.swamr("run", code=2).stderr
    assert "cannot sign" in project.swamr("doctor", code=1).stdout
    assert project.task("A")["attempts"] == 0


@pytest.mark.external
def test_work_waits_while_the_signer_is_broken(project):
    key = project.path / ".git" / "key"
    ssh_key(prepare(project, {"A": []}, f"mv {key} {key}.away; {ONE_FILE}", "[commits]\nsign = true"))
    assert "cannot sign" in project.swamr("run", code=None).stdout
    key.with_suffix(".away").rename(key)
    project.swamr("run")
    assert (last(project, "%G? %s"), project.task("A")["attempts"]) == ("G A: Do A", 1)


def test_huskys_stubs_count_only_where_they_have_a_script(project):
    project.commit()
    project.git("config", "core.hooksPath", ".husky/_")
    project.write(".husky/pre-commit", "npm test\n")
    for name in HOOKS:
        hook(project, name, '. "$(dirname "$0")/h"', ".husky/_")
    assert list(hook_commands(Repository.discover(project.path))) == ["pre-commit"]


@pytest.mark.parametrize(("config", "warns"), [("", True), ("[commits]\nsign = false\nhooks = false", False)])
def test_skipped_rules_are_warned_of_unless_that_is_meant(project, config, warns):
    hook(prepare(project, {"A": []}, config=config), "commit-msg", "exit 1")
    project.git("config", "commit.gpgSign", "yes")
    for command in ("doctor", "run"):
        done = project.swamr(command)
        assert [words in done.stdout + done.stderr for words in ("be unsigned", "hooks (commit-msg)")] == [warns] * 2
    assert last(project, "%G? %s") == "N A: Do A"


@pytest.mark.external
@pytest.mark.parametrize("works", [True, False])
def test_auto_config_follows_the_rules_that_work(project, works):
    project.write("plan.md", "- [ ] Do it\n")
    project.commit("feat: start\n\nSigned-off-by: Test <test@example.invalid>")
    ssh_key(project, passphrase="" if works else "a passphrase")
    hook(project, "pre-commit", f"exit {int(not works)}")
    said = project.swamr("init", "plan.md", "--auto-config").stdout
    commits = load_config(project.path / "swamr" / "config.toml").commits
    assert (commits.sign, commits.hooks, commits.signoff, commits.subject) == (works, works, True, "{title}")
    assert ("Signing: left off" in said, "Hooks: left off" in said) == (not works, not works)
