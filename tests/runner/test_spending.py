import pytest

from swamr.plan.values import seconds
from tests.support import table

THREE = table("A | One | —", "B | Two | A", "C | Three | B")
PAID = """echo '{"tokens": 1000, "cost_usd": 0.6}' > "$SWAMR_AGENT_DIR/usage.json" """


@pytest.mark.slow
def test_a_budget_ends_the_run_resumably(project):
    done = project.init(THREE, "[budget]\ndollars = 1", PAID).swamr("run", code=1)
    assert "budget of $1.00 is spent ($1.20)" in done.stdout
    assert project.statuses() == {"A": "completed", "B": "completed", "C": "pending"}
    project.swamr("run")
    assert (project.state["metrics"]["tokens"], project.state["metrics"]["cost_usd"]) == (3000, 1.8)


def test_unknown_cost_is_not_zero_and_tokens_still_bound_it(project):
    project.init(THREE, agent="""echo '{"tokens": 700}' > "$SWAMR_AGENT_DIR/usage.json" """)
    done = project.swamr("run", "--budget-tokens", "500", "--budget-dollars", "5", code=1)
    assert "reports no cost" in done.stderr and "cost unknown" in done.stdout
    assert project.state["metrics"]["tasks_completed"] == 1
    assert "cost_usd" not in project.state["metrics"]


def test_a_rate_limit_is_waited_out_and_uses_no_attempt(project):
    config = "cooldown_seconds = 1\n[run]\nmax_attempts = 1"
    done = project.init(table("A | One | —"), config, "test -f seen || { touch seen; exit 75; }").swamr("run")
    assert "Waiting: A cannot start: agent is paused until" in done.stderr
    assert project.task("A")["attempts"] == 2


def test_no_wait_ends_the_run_at_a_rate_limit(project):
    done = project.init(table("A | One | —"), agent="exit 75").swamr("run", "--no-wait", code=1)
    assert "is paused until" in done.stdout
    assert project.task("A")["status"] == "pending"


def test_a_login_failure_ends_in_a_message(project):
    done = project.init(THREE, agent="echo not logged in; exit 77").swamr("run", code=1)
    assert "not logged in" in done.stdout
    assert (project.task("A")["status"], project.task("A")["attempts"]) == ("pending", 1)


@pytest.mark.slow
def test_after_max_time_nothing_starts_and_running_work_lands(project):
    project.init(THREE, agent="sleep 2.1; touch $SWAMR_TASK_ID").commit()
    run = project.swamr("run", "--max-time", "2s", code=1)
    assert "it reached its --max-time of 2 s" in run.stdout
    # A slow machine may use the time up before A starts.
    assert project.task("A")["status"] == ("completed" if "A started" in run.stderr else "pending")
    assert project.task("B")["attempts"] == 0
    assert "such as 8h" in project.swamr("run", "--max-time", "overnight", code=2).stderr


def test_max_time_ends_a_run_that_waits_for_a_person(project):
    project.init(THREE, agent="echo Why? > $SWAMR_AGENT_DIR/needs_human.md")
    assert "--max-time" in project.swamr("run", "--stay", "--max-time", "1", code=1).stdout


@pytest.mark.parametrize(
    ("text", "length"),
    [
        *[("8h", 28800), ("1h30m", 5400), ("1 Hour 30 mins", 5400), ("1.5 d", 129600), ("90", 90), ("2 secs", 2)],
        *[(text, None) for text in ("0", "0h", "1h30", "500ms", "-1h", "h", "", "1e9")],
    ],
)
def test_a_length_of_time_is_read_as_people_type_it(text, length):
    assert seconds(text) == length
