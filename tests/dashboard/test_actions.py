"""An action does what the person meant, to the task that they saw, in Chromium and in Firefox."""

import pytest
from playwright.sync_api import expect

from tests.dashboard.pages import ask, expect_status, press
from tests.support import table, wait_for

pytestmark = [pytest.mark.external, pytest.mark.parametrize("browser", ["chromium", "firefox"], indirect=True)]

APPROVAL = "[integration]\nrequire_approval = true"
AGENT = 'grep -o "Use [A-Za-z]*" > "$SWAMR_TASK_ID.txt"; true'


def waiting_for_approval(project, ids):
    project.init(table(*(f"{name} | Task {name} | -" for name in ids)), APPROVAL, AGENT).commit()
    project.swamr("run", code=1)


def test_a_second_click_in_the_same_place_approves_nothing_more(project, serve, page):
    waiting_for_approval(project, "ABCDE")
    page.goto(serve().link)
    button = page.get_by_role("article", name="Approval: A").get_by_role("button", name="Approve")
    place = button.bounding_box()
    button.dblclick()
    expect_status(page, "A", "integrating")
    page.mouse.click(place["x"] + 10, place["y"] + 10)
    project.swamr("skip", "E")
    expect_status(page, "E", "skipped")
    expect(page.locator(".cards > *").first).to_have_text("Settled")
    assert [project.task(name)["status"] for name in "BCD"] == ["blocked"] * 3
    page.mouse.move(0, 0)
    expect(page.locator(".settled")).to_have_count(0)


def test_a_stale_page_is_refused_and_the_refusal_outlives_the_card(project, serve, page):
    waiting_for_approval(project, "AB")
    page.route(lambda address: "/changes?" in address, lambda _: None)
    page.goto(serve().link)
    first, second = (page.get_by_role("article", name=f"Approval: {name}") for name in "AB")
    press(first, "Skip")
    project.swamr("approve", "A")
    press(first, "Skip it")
    expect(first).to_have_count(0)
    expect(page.get_by_role("alert")).to_contain_text("Skip A was not done. A has changed since you saw it")

    project.swamr("answer", "B", "Use tabs")
    press(second, "Approve")
    expect(second).to_have_count(0)
    expect(page.get_by_role("alert")).to_have_count(2)
    assert project.statuses() == {"A": "integrating", "B": "pending"}
    for _ in "AB":
        page.get_by_role("button", name="Dismiss").first.click()
    expect(page.get_by_role("alert")).to_have_count(0)


def test_retry_takes_the_hint_and_approve_does_not_drop_a_request(project, serve, page):
    config = f"{APPROVAL}\n[run]\nmax_attempts = 1\n[qa]\ncommands = ['test -s A.txt -o -e B.txt']"
    project.init(table("A | First | -", "B | Second | -"), config, AGENT).commit()
    project.swamr("run", code=1)
    page.goto(serve().link)
    page.get_by_label("Answer for A").fill("Use SQLite")
    press(page.get_by_role("article", name="Escalated: A"), "Retry")
    expect_status(page, "A", "pending")
    page.get_by_label("Answer for B").fill("Use tabs")
    press(page, "Approve")
    expect(page.get_by_text("What you typed will not be sent.")).to_be_visible()
    press(page, "Cancel")
    press(page, "Ask for changes")
    expect_status(page, "B", "pending")
    project.swamr("run", code=1)
    assert [project.git("show", f"task/{name}:{name}.txt").strip() for name in "AB"] == ["Use SQLite", "Use tabs"]


def test_a_question_is_answered_and_its_task_is_reverted(project, serve, page):
    project.init(table("A | First | -"), agent=AGENT).commit()
    ask(project, "A", "Which database?")
    page.goto(serve().link)
    page.get_by_label("Answer for A").fill("Use SQLite")
    press(page, "Answer")
    expect_status(page, "A", "pending")
    project.swamr("run")
    assert project.read("A.txt") == "Use SQLite\n"
    page.locator(".chips").get_by_role("link", name="Completed").click()
    press(page, "Revert")
    page.get_by_label("Reason for A").fill("Too slow.")
    press(page, "Revert it")
    expect_status(page, "A", "pending")
    wait_for(lambda: not (project.path / "A.txt").exists())
