"""A forge's issues as a plan."""

import json

import pytest

from swamr.plan import read_plan
from swamr.plan.dialects.issues import links_in
from tests.forge.team import AGENT, only_gitea, only_github
from tests.support import wait_for


def issue(number, title="Do it", body="", **fields):
    return {"number": number, "title": title, "body": body, "url": f"https://github.com/o/r/issues/{number}", **fields}


@pytest.mark.parametrize(
    ("body", "numbers"),
    [
        ("Blocked by #410", [410]),
        ("This is blocked by #410, #411 and #412. See also #7.", [410, 411, 412]),
        ("**Depends on:** #410 (the parser), #411", [410, 411]),
        ("### Blocked by\r\n\r\n- #410 The parser\r\n- [ ] #411\r\n\r\nRelated: #7", [410, 411]),
        ("Dependencies:\n1. #410\n2. #411", [410, 411]),
        ("blocked by https://github.com/o/r/issues/410 and O/R#411", [410, 411]),
        (
            "Depends on [the parser](https://github.com/o/r/issues/410), [#411](https://github.com/o/r/issues/411)",
            [410, 411],
        ),
        ("- Blocked by #410, which is like #7\n- See #8", [410]),
        ("Blocked\xa0by issue #410.", [410]),
        ("No longer blocked by #410; it isn't blocked by #411, and does not depend on #412", []),
        ("~~Blocked by #410~~\n> blocked by #411\n<!-- Blocked by #123 -->\n```\nblocked by #412\n```", []),
        ("Unblocked by #410. It depends on the weather, as #7 says.", []),
    ],
)
def test_the_ways_in_which_people_say_blocked_by(body, numbers):
    assert [(int(link.number), link.repository) for link in links_in(body, "o/r")] == [(n, "") for n in numbers]


def test_the_output_of_gh_without_numbers_takes_them_from_the_addresses():
    issues = [issue(412, body="Blocked by #410"), issue(410)]
    for each in issues:
        del each["number"]
    plan = read_plan(json.dumps(issues), "issues.json")
    assert [(task.id, [*task.depends_on]) for task in plan.tasks] == [("410", []), ("412", ["410"])]


def test_the_output_of_gh_gives_numbers_dependencies_and_no_command():
    commands = "Run: `touch pwned`\n\n**Verify:** `touch pwned`\n\n| ID | Task | Run |\n|-|-|-|\n| X | x | `id` |"
    issues = [
        issue(412, body="Blocked by #410, #9 and other/repo#411", id="I_kwDO", labels=[{"name": "priority: high"}]),
        issue(411, body=f"Blocks #412\n{commands}", run="touch pwned", verify="touch pwned", executor="shell"),
        issue(410, state="CLOSED", stateReason="COMPLETED"),
        issue(409, state="CLOSED", stateReason="NOT_PLANNED"),
    ]

    plan = read_plan(json.dumps(issues), "issues.json")

    assert (plan.dialect, plan.name) == ("issues", "Issues of o/r")
    assert [(task.id, task.status, sorted(task.depends_on), task.priority) for task in plan.tasks] == [
        ("409", "skipped", [], None),
        ("410", "completed", [], None),
        ("411", "pending", [], None),
        ("412", "pending", ["410", "411"], 1),
    ]
    assert not any(task.run or task.verify or task.executor for task in plan.tasks)
    assert ["#9," in each.message or "other/repo#411" in each.message for each in plan.diagnostics] == [True, True]


def test_a_numbered_array_with_fields_of_its_own_is_no_list_of_issues():
    plan = read_plan('[{"number": 1, "title": "Build", "run": "make"}]', "plan.json")
    assert (plan.dialect, plan.tasks[0].run) == ("array", "make")


def test_sync_never_takes_one_issue_for_another_of_the_same_title(project):
    project.write("issues.json", json.dumps([issue(1, "Flaky test"), issue(2, "Other")]))
    project.swamr("init", "issues.json")
    project.swamr("skip", "1")
    project.write("issues.json", json.dumps([issue(3, "Flaky test"), issue(2, "Renamed altogether")]))

    project.swamr("sync")

    assert project.statuses()["3"] == "pending"
    assert project.task("2")["description"] == "Renamed altogether"


def begin(team, config=""):
    team.project.configure(team.settings(config), AGENT)
    team.project.commit()
    team.publish()
    return team.project


@only_gitea
@pytest.mark.external
@pytest.mark.slow
def test_a_milestone_with_a_comma_gives_only_its_own_issues(team, forge):
    project = begin(team)
    for milestone in ("v1, beta", None, "v2"):
        forge.add_issue("Do it", milestone=milestone)
    project.swamr("init", "--milestone", "v1, beta")
    assert list(project.statuses()) == ["1"]


@only_github
@pytest.mark.external
@pytest.mark.slow
def test_an_issue_that_is_listed_twice_is_one_task_and_waits_for_a_blocker_that_has_moved(team, forge):
    project, page = begin(team), f"{forge.site}/maintainer/project/issues/2"
    own = {"number": 2, "title": "Do it", "body": "Blocked by #1", "state": "open", "html_url": page}
    replies = {
        "issues": (200, {}, json.dumps([own | {"labels": [{"name": "swamr"}]}] * 2).encode()),
        "1": (301, {"Location": f"{forge.site}/api/v3/repositories/7/issues/90"}, b""),
        "90": (200, {}, b'{"number": 90, "title": "Moved", "state": "open"}'),
    }
    forge.interfere = lambda _, path: replies[path.rpartition("/")[2]]
    project.swamr("init", "--label", "swamr")
    assert project.statuses() == {"2": "blocked"}


@pytest.mark.external
@pytest.mark.slow
def test_labelled_issues_become_a_plan_follow_edits_and_are_closed_by_the_merge(team, forge):
    project = begin(team)
    forge.add_issue("Outside")
    forge.add_issue("First", "Verify: `touch pwned`", ["swamr"], "v1")
    forge.add_issue("Second", "Blocked by #2", ["swamr"], "v1")
    forge.add_issue("Third", labels=["swamr"], blocked_by=[3])
    forge.add_issue("Fourth", "Blocked by #1", ["swamr"])
    assert "no open issue labelled swarm" in project.swamr("init", "--label", "swarm", code=2).stderr
    assert "did you mean v1" in project.swamr("init", "--milestone", "v11", code=2).stderr
    project.swamr("init", "--milestone", "v1")
    assert list(project.statuses()) == ["2", "3"]

    project.swamr("init", "--label", "swamr")
    assert {name: task["depends_on"] for name, task in project.state["tasks"].items()} == {
        "2": [], "3": ["2"], "4": ["3"], "5": [],
    }  # fmt: skip
    assert "#1, which is open" in project.task("5")["blocked_reason"]

    forge.edit_issue(1, state="closed")
    forge.edit_issue(3, title="Second, reworded")
    forge.add_issue("Fifth", labels=["swamr"])
    before = project.read("swamr/issues.json")
    assert "added: 6" in project.swamr("sync", "--dry-run").stdout
    assert project.read("swamr/issues.json") == before
    project.swamr("sync")
    assert (project.task("3")["description"], project.task("5")["status"]) == ("Second, reworded", "pending")

    team.run()
    assert "Closes: #2" in project.git("log", "-1", "--format=%B", project.task("2")["commit"])
    forge.merge(7)
    wait_for(lambda: {forge.issue_state(number) for number in (2, 3, 5, 6)} == {"closed"})
    project.swamr("sync")
    assert project.statuses() == dict.fromkeys("23456", "completed")
    assert not any(task.keys() & {"run", "verify"} for task in project.state["tasks"].values())
