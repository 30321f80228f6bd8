"""When only a person can move things on, the page and `status` both say why, and what to do."""

from datetime import UTC, datetime, timedelta

import psutil
import pytest
from playwright.sync_api import expect

from swamr.pipeline.api import Pipeline
from tests.dashboard.pages import expect_status, press, show
from tests.support import table, wait_for

pytestmark = pytest.mark.external

PLAN = table("A | First | -", "B | Second | A")
WRITES = 'echo made > "$SWAMR_TASK_ID.txt"'


def expect_alert(project, page, title, *words):
    for each in words:
        expect(page.get_by_role("article", name=title)).to_contain_text(each)
    expect(page.get_by_text("Nothing needs you.")).to_have_count(0)
    said = project.swamr("status").stdout
    assert f"{title}:" in said and all(each in said for each in words), said


def test_a_killed_run_is_not_running_and_skip_stops_its_agent(project, serve, page):
    project.init(PLAN, agent='echo $$ > "$SWAMR_DIR/../../pid"; exec sleep 600').commit()
    page.goto(serve().link)
    run, record = project.start("run"), project.path.parent / "pid"
    agent = psutil.Process(int(wait_for(lambda: record.exists() and record.read_text())))
    expect(page.get_by_text("Nothing needs you.")).to_be_visible()
    run.kill()
    expect_alert(project, page, "The run was cut off", "Its attempts at A were cut off", "swamr run")
    expect(page.locator(".brand")).to_contain_text("No run")
    assert "killed" in project.swamr("history").stdout
    page.get_by_role("region", name="Under way").get_by_role("link", name="First").click()
    expect(page.locator(".panel .pill")).to_have_text(["Stalled", "cut off"])
    assert agent.is_running()
    press(page, "Skip")
    press(page, "Skip it")
    expect_status(page, "A", "skipped")
    assert not agent.is_running() or agent.status() == psutil.STATUS_ZOMBIE


def test_a_landing_that_an_uncommitted_file_holds_has_a_card_until_it_lands(project, serve, page):
    project.init(PLAN, agent=WRITES).commit()
    mine = project.write("A.txt", "mine")
    page.goto(serve().link)
    run = project.start("run", "--stay")
    expect_alert(project, page, "Cannot land", "A.txt", "lands it by itself")
    mine.unlink()
    expect(page.get_by_text("The plan is finished.")).to_be_visible()
    assert run.wait() == 0


@pytest.mark.parametrize(
    ("config", "agent", "title", "cause"),
    [
        ("[integration]\ncommands = ['echo 3 failed; false']", WRITES, "The run has ended", "main is red"),
        (
            "[budget]\ndollars = 1",
            f"""{WRITES}; echo '{{"cost_usd": 2}}' > $SWAMR_AGENT_DIR/usage.json""",
            "The run has ended",
            "the budget of $1.00 is spent",
        ),
        ("cooldown_seconds = 3000", "echo 'Error: 429 rate limit' >&2; exit 1", "An executor cannot work", "is paused"),
        ("[agent]\ncommand = ['no-such-agent']", None, "An executor cannot work", "no-such-agent"),
    ],
    ids=["red target", "spent budget", "paused executor", "missing program"],
)
def test_why_a_run_ended_is_shown_afterwards(project, serve, page, config, agent, title, cause):
    project.init(PLAN, config, agent).commit()
    project.swamr("run", "--no-wait", code=1)
    page.goto(serve().link)
    expect_alert(project, page, title, cause, "swamr run")


def test_a_lease_that_ran_out_is_not_running(project, serve, page):
    project.init(PLAN)
    Pipeline(project.path / "swamr", clock=lambda: datetime.now(UTC) - timedelta(hours=9)).next(claim=True, holder="x")
    page.goto(serve().link)
    expect_alert(project, page, "No run is under way", "A has stopped: its lease ran out")
    show(page, "Tasks")
    expect(page.locator("table .pill")).to_have_text(["Stalled", "Pending"])
