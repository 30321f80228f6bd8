"""Reading what a run did, in Chromium."""

import re
import shlex

import pytest
from playwright.sync_api import expect

from swamr.pipeline.api import Pipeline
from swamr.pipeline.state import PullRequest
from tests.agents.real import real
from tests.dashboard.pages import ask, show
from tests.support import table, wait_for

__all__ = ["real"]
pytestmark = pytest.mark.external


def test_the_review_the_timeline_and_the_diff_tell_what_happened(project, serve, page):
    agent = """
        echo '{"cost_usd": 0.001}' > "$SWAMR_AGENT_DIR/usage.json"
        echo '{"status": "passed", "summary": "Did **it**"}' > "$SWAMR_AGENT_DIR/result.json"
        echo made > $SWAMR_TASK_ID.txt
        test $SWAMR_TASK_ID != B || { seq 130000 > a.lock; seq 600 > long.py; touch c.py d.py e.py; }
    """
    config = "[run]\nmax_attempts = 1\n[integration]\nmax_revision_rounds = 1\n"
    config += """commands = ["seq 90; test ! -e C.txt || { echo 'KeyError: port'; exit 1; }"]"""
    project.init(table("A | First | -", "B | Second | -", "C | Third | -"), config, agent).commit()
    project.swamr("run", code=1)
    page.goto(serve().link)
    failure = page.get_by_role("article", name="Escalated: C")
    expect(failure.locator("mark")).to_have_text("KeyError: port")
    expect(failure.locator("mark")).to_be_in_viewport()

    show(page, "Executors")
    expect(page.locator(".executor")).to_contain_text(re.compile(r"50%pass rate.*\$0.004.*2 failed the integration"))
    show(page, "Timeline")
    expect(page.locator(".lane h3").last).to_have_text("Waiting for you")
    expect(page.locator(".lane", has_text="Merge queue").locator("a b")).to_have_count(4)
    expect(page.get_by_label("Time, summed over tasks")).to_contain_text(re.compile(r"set-up .*agent .*merge queue"))

    show(page, "Review")
    expect(page.get_by_label("Totals")).to_contain_text("$0.004")
    expect(page.get_by_role("region", name="Stuck")).to_contain_text("KeyError: port")
    landed = page.get_by_role("region", name="Landed")
    expect(landed.locator("h3")).to_have_text(["B Second", "A First"])
    expect(landed.locator("strong")).to_have_text(["it", "it"])
    expect(landed).to_contain_text("passed integration tests")
    landed.get_by_role("link", name="6 files, +601 −0, and 130,000 generated lines").click()
    index = page.get_by_role("list", name="Files")
    expect(index.locator("code")).to_have_text(["B.txt", "c.py", "d.py", "e.py", "long.py", "a.lock"])
    expect(index.locator(".pill")).to_have_text(["large", "generated"])
    expect(page.locator(".file .added")).to_have_text(["+made"])
    index.get_by_role("button", name="a.lock").click()
    expect(page.locator(".file").last).to_contain_text("too long to show whole")
    expect(page.locator(".file summary").last).to_be_in_viewport()


def test_a_revision_is_shown_beside_what_was_asked(project, serve, page):
    project.write("long.txt", "".join(f"line {number}\n" for number in range(1, 4001)))
    agent = "if test -e A.txt; then echo stray >> long.txt; else echo first > A.txt; fi"
    project.init(table("A | First | -"), "[integration]\nrequire_approval = true", agent).commit()
    project.swamr("run", code=1)
    project.swamr("answer", "A", "Rename it")
    project.swamr("run", code=1)
    page.goto(serve().link)
    card = page.get_by_role("article", name="Approval: A")
    expect(card).to_contain_text("Rename itSince your last review: 1 file, +1 −0: long.txt")
    card.get_by_role("link", name="View diff").click()
    revision = page.get_by_role("region", name="Since your last review")
    expect(revision.locator("blockquote")).to_have_text("You asked: Rename it")
    expect(revision.locator(".added")).to_have_text(["+stray"])


def test_a_question_has_its_markdown_and_a_log_its_colours(project, serve, page):
    agent = r"printf 'plain \033[1;31mred\033[0m\n\033[38;5;2m10%%\rgreen\033[m\n\033[32mok\033[m'; touch A.txt"
    project.init(table("A | First | -", "B | Second | -"), agent=agent).commit()
    ask(
        project,
        "B",
        "Use `sha1`?\n\n- **yes**\n- [no](javascript:alert(1)) <img src=x> ![i](https://example.invalid/i)",
    )
    project.swamr("run", code=1)
    page.goto(serve().link)
    question = page.get_by_role("article", name="Question: B").locator(".markdown")
    expect(question.locator("code, li strong")).to_have_text(["sha1", "yes"])
    expect(question.locator("a, img")).to_have_text(["i"])
    expect(question).to_contain_text("<img src=x>")
    page.locator(".chips a[href$='task=A']").click()
    page.get_by_role("link", name="Log", exact=True).click()
    log = page.get_by_label("Log", exact=True)
    expect(log.locator("span")).to_have_text(["red", "green", "ok"])
    expect(log.get_by_text("red", exact=True)).to_have_css("color", "rgb(197, 48, 61)")
    expect(log.get_by_text("green", exact=True)).to_have_css("color", "rgb(23, 116, 58)")


@pytest.mark.timeout(600)
def test_a_real_agents_log_grows_in_the_page_and_its_cost_follows(real, page):
    project, gate = real.project, real.home / "go"
    wait = f"until test -e {shlex.quote(str(gate))}; do sleep 0.1; done; touch made.txt"
    real.agent("claude-code").steps = ["RUN: echo first step", f"RUN: {wait}", "RUN: echo last step"]
    project.init(table("A | First | -"), '[agent]\npreset = "claude-code"').commit()
    server = project.start("serve", "--port", 0, env=real.env)
    link = wait_for(lambda: re.search(r"http\S+#token=\S+", server.output.read_text()))[0]
    run = project.start("run", "--trust", env=real.env)
    page.goto(f"{link}&task=A&tab=log")
    log = page.get_by_label("Log", exact=True)
    expect(log).to_contain_text("until test -e", timeout=300_000)
    expect(page.get_by_text("Following")).to_be_visible()
    expect(log).not_to_contain_text("last step")
    gate.touch()
    expect(log).to_contain_text("last step")
    assert run.wait() == 0, run.output.read_text()
    cost = re.search(r"Cost: (\$[\d.]+)", project.swamr("report").stdout)[1]
    assert float(cost[1:]) == pytest.approx(project.task("A")["cost_usd"], abs=0.005) and float(cost[1:]) > 0
    expect(page.get_by_role("region", name="Progress")).to_contain_text(f"{cost}spent")
    page.get_by_role("link", name="Details").click()
    expect(page.locator(".attempts")).to_contain_text(cost)


def test_the_review_links_to_the_pull_request_and_says_why_the_plan_is_stuck(project, serve, page):
    agent = """echo '{"cost_usd": 2}' > "$SWAMR_AGENT_DIR/usage.json"; touch $SWAMR_TASK_ID.txt"""
    project.init(table("A | First | -", "B | Second | A"), agent=agent).commit()
    project.swamr("run", "--budget-dollars", 1, code=1)
    pull = PullRequest(branch="b", base="main", mark="m", status="draft", number=7, url="https://example.invalid/7")
    with Pipeline(project.path / "swamr")._edit() as transaction:
        transaction.record_pull_request(None, pull)
    page.goto(serve().link)
    page.get_by_role("link", name="See what landed").click()
    expect(page.get_by_role("link", name="Pull request #7 (draft)")).to_have_attribute("href", pull.url)
    expect(page.get_by_role("article", name="The run has ended")).to_contain_text("budget of $1.00 is spent")
    assert re.search(r"(?s)\[#7\].*The run has ended.*budget.*Landed \(1\)", project.swamr("report").stdout)
