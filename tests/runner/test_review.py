import json

import pytest

from tests.support import table

PLAN = table("A | Greet | — | It says hello", columns="ID | Task | Depends On | Criteria")
AGENT = 'if grep -q "too curt"; then echo hello > a.txt; else echo hi > a.txt; fi'


def with_reviewer(script):
    return f'[qa]\nreviewer = "judge"\n[executors.judge]\ncommand = {json.dumps(["sh", "-c", script])}\n'


@pytest.mark.slow
def test_a_reviewer_judges_the_diff_and_its_own_edits_do_not_land(project):
    judge = """
        prompt=$(cat); touch scribble; echo "$prompt" | grep -q "It says hello" || exit 1
        if echo "$prompt" | grep -q '+hello'; then status=completed; else status=failed; fi
        echo "{\\"status\\": \\"$status\\", \\"summary\\": \\"too curt\\"}" > "$SWAMR_AGENT_DIR/result.json"
    """
    project.init(PLAN, with_reviewer(judge), AGENT).commit()
    project.swamr("run")
    assert (project.read("a.txt"), project.task("A")["attempts"]) == ("hello\n", 2)
    assert project.task("A")["output_files"] == ["a.txt"]


@pytest.mark.slow
def test_a_reviewer_that_gives_no_verdict_passes_nothing_and_uses_no_attempt(project):
    project.init(PLAN, with_reviewer("echo fine") + "[run]\nmax_attempts = 1\nmax_setup_failures = 2", AGENT).commit()
    done = project.swamr("run", code=1)
    assert "gave no verdict" in done.stdout
    assert project.task("A")["status"] == "blocked"
    assert not (project.path / "a.txt").exists()


APPROVE = """echo '{"status": "completed"}' > "$SWAMR_AGENT_DIR/result.json" """
LIMITED_TWICE = 'for n in 1 2; do mkdir "$SWAMR_DIR/.local/limited-$n" && exit 75; done; ' + APPROVE


@pytest.mark.slow
def test_a_rate_limited_reviewer_is_waited_for_and_its_limit_is_not_the_workers(project):
    config = with_reviewer(LIMITED_TWICE) + "cooldown_seconds = 0.5\n[run]\nmax_attempts = 1\nmax_setup_failures = 1"
    project.init(PLAN, config, 'grep -q "was not rejected" && echo told > told.txt; echo hi > a.txt').commit()
    project.swamr("run")
    run = project.json("status", project.json("history")["runs"][0]["id"])
    changes = [(change["executor"], change["state"]) for change in run["breaker_changes"]]
    assert changes == [("judge", state) for state in ("OPEN", "HALF_OPEN", "OPEN", "HALF_OPEN", "CLOSED")]
    assert (run["attempts"], run["success_rate"], run["provider_failures"]) == (3, 1, 0)
    assert project.task("A")["output_files"] == ["a.txt", "told.txt"]


@pytest.mark.parametrize(("code", "why"), [(75, "is paused until"), (77, "cannot work")])
def test_no_work_starts_while_the_reviewer_cannot_judge_it(project, code, why):
    project.init(PLAN, with_reviewer(f"exit {code}"), AGENT).commit()
    assert f"its reviewer judge {why}" in project.swamr("run", "--no-wait", code=1).stdout
    assert (project.task("A")["status"], project.task("A")["attempts"]) == ("pending", 1)


def test_a_reviewers_cost_does_not_hide_that_the_workers_is_unknown(project):
    paid = APPROVE + """; echo '{"cost_usd": 0.1}' > "$SWAMR_AGENT_DIR/usage.json" """
    project.init(PLAN, with_reviewer(paid), AGENT).commit()
    warnings = project.swamr("run", "--budget-dollars", 5).stderr
    assert "agent reports no cost" in warnings and "judge reports no cost" not in warnings
