"""Outages, rate limits and tokens, on the stand-in for GitHub, which can be told to have them."""

import time

import pytest
from jsonschema import ValidationError

from tests.forge.openapi import Operation
from tests.forge.team import AGENT, only_github
from tests.support import wait_for

pytestmark = [pytest.mark.external, pytest.mark.slow]


@only_github
def test_in_an_outage_work_goes_on_and_the_next_run_pushes_it(team, forge):
    project = team.begin({"A": [], "B": ["A"]})
    forge.interfere = lambda *_: (503, {}, b"<html>Unicorn!</html>")

    output = team.run("--no-wait", code=1)
    assert "Work goes on here" in output
    assert (project.statuses(), forge.pulls()) == (dict.fromkeys("AB", "completed"), [])

    forge.interfere = lambda *_: None
    team.run()
    assert list(team.files("swamr/test")) == ["A", "B"]
    assert [pull["draft"] for pull in forge.pulls()] == [False]


@only_github
@pytest.mark.parametrize("limit", ["primary", "secondary"])
def test_no_request_is_made_until_a_rate_limit_ends(team, forge, limit):
    team.begin({"A": []})
    times = []

    def limit_the_first(method, path):
        if path.startswith("/api/"):
            times.append(time.time())
            spent = {"X-RateLimit-Remaining": 0, "X-RateLimit-Reset": int(time.time()) + 4}
            headers = spent if limit == "primary" else {"Retry-After": 3}
            return (403, headers, b'{"message": "API rate limit exceeded"}') if len(times) == 1 else None
        return None

    forge.interfere = limit_the_first
    assert "limits the rate of requests, until" in team.run()
    assert times[1] - times[0] >= 2.9
    assert len(forge.pulls()) == 1


def test_with_an_expired_token_work_goes_on_and_status_says_what_is_needed(team, forge):
    project = team.begin({"A": []})

    output = team.run(env={"SWAMR_FORGE_TOKEN": "0123expired"}, code=1)

    assert "put a new one in SWAMR_FORGE_TOKEN" in output
    assert "put a new one in SWAMR_FORGE_TOKEN" in project.swamr("status").stdout
    assert project.statuses() == {"A": "completed"}
    team.run()
    assert len(forge.pulls()) == 1
    assert "SWAMR_FORGE_TOKEN" not in project.swamr("status").stdout


@only_github
def test_polls_are_conditional_and_leave_the_state_unlocked(team, forge):
    project = team.begin({"A": []})
    run = project.start("run", "--pr", "--stay")
    team.wait(run, lambda: sum(status == 304 for *_, status in forge.requests) > 20)
    assert {status for _, path, status in forge.requests[-8:] if path.startswith("/api/")} == {304}

    held, released = [], []
    forge.interfere = lambda _, path: held.append(path) or (wait_for(lambda: released) and None)
    wait_for(lambda: held)
    project.swamr("add", "More", "--id", "B")
    team.wait(run, lambda: project.statuses()["B"] == "completed")
    released.append(True)
    team.wait(run, lambda: "B" in team.files("swamr/test"))


@only_github
def test_the_token_reaches_no_agent_check_log_or_state(team, forge, tmp_path):
    show = f"env | tee -a {tmp_path}/seen; git config --list"
    config = f'[workspace]\nsetup = ["{show}"]\n[qa]\ncommands = ["{show}"]\n[integration]\ncommands = ["{show}"]'
    project = team.begin({"A": []}, f"{show}\n{AGENT}", config)
    project.git("config", "--global", "credential.helper", "store")
    output = team.run()
    forge.check(team.tip("swamr/test"), f"curl -H 'Authorization: {forge.token}'")
    output += team.run()

    assert "Authorization: [token]" in team.prompt("ci-1")
    assert (tmp_path / "seen").read_text().count("SWAMR_TASK_ID=A") >= 3
    assert forge.token not in output
    files = [path for folder in (tmp_path, tmp_path.home()) for path in folder.rglob("*") if path.is_file()]
    assert [path for path in files if forge.token.encode() in path.read_bytes()] == []


def test_the_stand_in_is_held_to_githubs_description(github):
    operation = Operation("POST", "/repos/{owner}/{repo}/pulls")
    operation.check_request({}, {"head": "a", "base": "b"})
    with pytest.raises(ValidationError, match="'base' is a required property"):
        operation.check_request({}, {"head": "a"})
    with pytest.raises(ValidationError, match="not of type 'integer'"):
        operation.reply(201, {"number": "1"})


@only_github
def test_a_run_warns_when_agents_inherit_the_token_that_it_uses(team, forge):
    team.begin({"A": []}, "printenv GH_TOKEN > A.txt")

    output = team.run(env={"SWAMR_FORGE_TOKEN": "", "GH_ENTERPRISE_TOKEN": "", "GH_TOKEN": forge.token})

    assert "agents and checks inherit GH_TOKEN" in output
    assert team.files("swamr/test") == {"A": forge.token}
    assert "inherit" not in team.run()
