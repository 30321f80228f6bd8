import pytest

SQUASH = "git reset -q --soft start; git commit -qm All"
MINE = "git add -A; git commit -qm Mine"


@pytest.mark.parametrize(
    ("rewrite", "lost"),
    [
        ("git reset -q --hard start", "ABC"),
        ("git reset -q --hard HEAD~2", "BC"),
        (f"git reset -q --hard start; echo mine | tee A.txt shared.txt > C.bin; {MINE}", "ABC"),
        ("git rebase -q --onto HEAD~2 HEAD~", "B"),
        ("git rm -q C.bin; git commit -q --amend --allow-empty --no-edit", "C"),
        ("echo mine > C.bin; git commit -qa --amend --no-edit", ""),
        ("git commit -q --amend -m Reworded", ""),
        (f"git checkout -q start; echo mine > mine; {MINE}; git rebase -q HEAD main", ""),
        (SQUASH, ""),
        (f"{SQUASH}; echo mine | tee A.txt shared.txt > C.bin; {MINE}", ""),
        (f"echo more >> A.txt; git add -A; {SQUASH}", ""),
        (f"git rm -q C.bin; {SQUASH}", "C"),
        ("git revert --no-edit HEAD", ""),
    ],
)
def test_work_is_lost_by_a_rewrite_only_if_its_lines_are_gone(site, rewrite, lost):
    site.git("tag", "start")
    scripts = {
        "A": "echo A > A.txt; seq 5 > shared.txt",
        "B": "echo B > shared.txt",
        "C": "printf '\\0C' > C.bin",
    }
    commits = {}
    for task, script in scripts.items():
        site.sh(f"{script}; git add -A; git commit -qm {task} -m 'Swamr-Attempt: {task}'")
        commits[site.git("rev-parse", "HEAD")] = task
    site.sh(rewrite)
    lacking = site.repository.lacks(site.git("rev-parse", "main"), commits, commits)
    assert "".join(sorted(map(commits.get, lacking))) == lost
