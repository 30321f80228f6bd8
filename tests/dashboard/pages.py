"""Steps that the browser tests share."""

from playwright.sync_api import expect

from swamr.pipeline.api import Pipeline


def show(page, view):
    tab = page.get_by_role("navigation", name="Views").get_by_role("link", name=view)
    tab.click()
    expect(tab).to_have_attribute("aria-current", "page")
    expect(page.locator(".loading")).to_have_count(0)


def press(scope, name):
    scope.get_by_role("button", name=name, exact=True).click()


def expect_status(page, task_id, status):
    expect(page.locator(f".chips a[href$='task={task_id}']")).to_have_attribute("data-tone", status)


def ask(project, task_id, question):
    Pipeline(project.path / "swamr").update(task_id, "blocked", qa_feedback=question)
