"""What was spent before a kill is counted, once, and a sum that lacks something says so."""

import json
import shutil

import pytest

from tests.agents.test_runs import WORK, executor
from tests.support import table, wait_for


def report(cost):
    return f"""echo '{json.dumps({"tokens": 100, "cost_usd": cost})}' > "$SWAMR_AGENT_DIR/usage.json" """


def killed(project, tmp_path, first):
    """A run is killed once its agent has done `first`. The second attempt costs $6.50."""
    shell = f"test $SWAMR_ATTEMPT = 2 || {{ {first}; touch {tmp_path}/began; sleep 600; }}; {report(6.5)}; {WORK}"
    project.init(table("A | One |"), executor("only", shell)).commit()
    run = project.start("run")
    wait_for((tmp_path / "began").exists)
    run.kill()
    run.wait()
    return project.path / "swamr/.local/spending"


def test_what_a_killed_runs_agent_had_reported_counts_once(project, tmp_path):
    records = killed(project, tmp_path, report(8))
    shutil.copytree(records, tmp_path / "records")
    project.swamr("run")
    assert not list(records.iterdir())
    # As after a second kill, between saving the state and deleting the record.
    shutil.copytree(tmp_path / "records", records, dirs_exist_ok=True)
    project.swamr("run")
    assert ", 200 tokens, $14.50\n" in project.swamr("status").stdout
    first_run = project.json("history")["runs"][-1]["id"]
    assert project.json("status", first_run)["cost_usd"] == 8


@pytest.mark.slow
@pytest.mark.parametrize("power_cut", [False, True])
def test_a_sum_says_what_is_unknown(project, tmp_path, power_cut):
    records = killed(project, tmp_path, report(8) if power_cut else "true")
    for record in records.iterdir() if power_cut else ():
        record.write_text("")
    project.swamr("run")
    assert "at least 100 tokens, $6.50 and 1 attempt of unknown cost" in project.swamr("status").stdout


@pytest.mark.slow
def test_the_summary_of_a_run_says_so_too(project):
    shell = f"test $SWAMR_TASK_ID = B || {report(6.5)}; {WORK}"
    project.init(table("A | One | -", "B | Two | -"), executor("only", shell)).commit()
    assert "at least 100 tokens, $6.50 and 1 attempt of unknown cost" in project.swamr("run").stdout


@pytest.mark.slow
def test_a_session_that_a_program_had_printed_outlives_a_killed_run(project, tmp_path):
    began = json.dumps({"type": "thread.started", "thread_id": "talk-1"})
    ended = json.dumps({"type": "turn.completed"})
    shell = f"""echo '{began}'; test $SWAMR_ATTEMPT = 2 || sleep 600; echo $SWAMR_SESSION > got.txt; echo '{ended}'"""
    project.init(table("A | One |"), f'[agent]\ncommand = {json.dumps(["sh", "-c", shell])}\noutput = "codex"').commit()
    run = project.start("run")
    records = project.path / "swamr/.local/spending"
    wait_for(lambda: any("talk-1" in path.read_text() for path in records.glob("*") if not path.suffix))
    run.kill()
    run.wait()
    project.swamr("run")
    assert project.read("got.txt") == "talk-1\n"
