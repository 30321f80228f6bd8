"""Where the time goes, on a clock that the test turns."""

import os
import signal
from datetime import UTC, datetime, timedelta

import pytest

from swamr.config import Config
from swamr.pipeline.transaction import Transaction
from swamr.report.summary import summarise
from swamr.report.times import all_spans, times
from swamr.wording import dollars
from tests.support import table, wait_for
from tests.surfaces.states import state_of

START = datetime(2026, 3, 1, 22, tzinfo=UTC)


def minute(number):
    return START + timedelta(minutes=number)


class Night:
    def __init__(self, **config):
        self.state = state_of({name: {"description": name, "status": "pending"} for name in "AB"})
        self.config, self.task = Config.model_validate(config), self.state.tasks["A"]

    def at(self, number, actor=None):
        return Transaction(self.state, minute(number), self.config, actor)

    def work(self):
        self.at(0).start(self.task, "run", executor="agent", slot=1)
        self.at(2).record_set_up(self.task, minute(1))
        self.at(11).submit(self.task)
        self.at(13).record_files(self.task, ["a.py"])
        self.at(13).accept(self.task, head="abc", lands=True)

    def minutes(self, now, alive):
        found = times(all_spans(self.state, minute(now), minute(alive)))
        return {share.activity: share.seconds / 60 for share in found.split if share.seconds}


def test_each_activity_has_its_share_and_the_queue_waits_for_a_run():
    night = Night(integration={"require_approval": True})
    night.work()
    assert night.minutes(100, alive=13) == {"setup": 1, "agent": 10, "checks": 2, "person": 87}
    night.at(500).approve(night.task)
    assert "queue" not in night.minutes(590, alive=13)
    night.at(600).record_downtime(night.task, minute(13))
    night.at(603).land(night.task, "def", "main")
    assert night.minutes(900, alive=604) == {"setup": 1, "agent": 10, "checks": 2, "person": 487, "queue": 3}
    summary = summarise(night.state, minute(900))
    assert (summary.times.text, summary.times.ended, summary.tasks[0].seconds) == ("16 min", minute(603), 13 * 60)


@pytest.mark.parametrize("ending", ["none", "skip", "next run"])
def test_the_time_after_a_kill_is_not_work(ending):
    night = Night()
    night.at(0).start(night.task, "run", executor="agent", slot=1)
    night.at(1).record_set_up(night.task, minute(1))
    if ending == "skip":
        night.at(300).skip(night.task)
    assert night.minutes(400, alive=5) == {"setup": 1, "agent": 4}
    night.at(480).record_downtime(night.task, minute(5))
    if ending == "next run":
        night.at(480).release(night.task, "its run was cut off")
    assert night.minutes(600, alive=599) == {"setup": 1, "agent": 4}


def test_an_outside_agent_works_until_its_lease_runs_out():
    night = Night(run={"lease_seconds": 600})
    night.at(0, "one").start(night.task, "one")
    night.at(5, "two").start(night.state.tasks["B"], "two")
    assert night.minutes(100, alive=0) == {"agent": 20}
    night.at(200, "three").release(night.task, "taken over")
    assert night.minutes(300, alive=0) == {"agent": 20}
    assert times(all_spans(night.state, minute(300), None)).text == "15 min"


@pytest.mark.parametrize(
    ("amount", "text"), [(0, "$0.00"), (0.00001, "<$0.0001"), (0.004, "$0.004"), (0.01, "$0.01"), (1234.5, "$1,234.50")]
)
def test_a_cost_is_never_shown_as_nothing(amount, text):
    assert dollars(amount) == text


@pytest.mark.slow
def test_a_killed_run_ends_when_it_was_last_seen(project):
    agent = "touch A.txt; test $SWAMR_ATTEMPT = 2 || sleep 600"
    config = '[qa]\ncommands = ["true"]\n[workspace]\nsetup = ["sleep 0.2"]'
    project.init(table("A | First | -"), config, agent).commit()
    run = project.start("run")
    wait_for(lambda: "agent" in project.task("A").get("history", [{}])[0].get("activities", {}).values())
    heartbeat = project.path / "swamr/.local/run/heartbeat"
    seen = heartbeat.stat().st_mtime
    wait_for(lambda: heartbeat.stat().st_mtime > seen)
    os.kill(run.pid, signal.SIGKILL)
    run.wait()
    killed = project.json("history")["runs"][0]["id"]
    before = project.json("status", killed)
    project.swamr("run")
    assert project.json("status", killed)["split"] == before["split"]
    assert [share["activity"] for share in before["split"] if share["seconds"]] == ["setup", "agent"]
    assert sum(share["seconds"] for share in before["split"]) <= before["seconds"]
    latest = project.json("history")["runs"][0]["id"]
    split = {share["activity"]: share["seconds"] for share in project.json("status", latest)["split"]}
    assert split.pop("person") == 0 and all(split.values()) and split["setup"] >= 0.2
    assert "merge queue" in project.swamr("status", latest).stdout
