"""The page stays readable with long ids, many tasks and a busy board."""

import json

import pytest
from playwright.sync_api import expect

from swamr.pipeline.api import Pipeline
from tests.board.conftest import cluster, new_database  # noqa: F401 (fixtures)
from tests.dashboard.pages import ask, show
from tests.support import table

pytestmark = pytest.mark.external

PREFIX = "FileDiscoveryService.implementation."
FONT_PX = "node => parseFloat(getComputedStyle(node).fontSize) * node.getBoundingClientRect().width / node.offsetWidth"


@pytest.fixture
def long_ids(project):
    rows = (
        f"{PREFIX}step{n} | Index shelf {n} quickly | {f'{PREFIX}step{n // 2}' if n > 1 else '-'}"
        for n in range(1, 201)
    )
    ask(project.init(table(*rows)), f"{PREFIX}step50", "Which shelf?")


def test_the_graph_is_readable_and_a_search_zooms_and_outlives_a_reload(long_ids, serve, page):
    page.goto(f"{serve().link}&view=graph")
    label = page.locator(".node b").get_by_text("…173", exact=True)
    assert label.evaluate(FONT_PX) > 8.5
    expect(page.locator(".node em")).to_have_text(["holds up 3"])
    page.get_by_label("Find a task").fill("quickly 173 SHELF")
    for _ in range(2):
        expect(page.locator(".node:not(.dim)")).to_be_in_viewport()
        assert label.evaluate(FONT_PX) > 12
        page.reload()
    show(page, "Tasks")
    page.get_by_label("Status").select_option("blocked")
    page.reload()
    expect(page.locator("table .id")).to_have_text(["…50"])


def test_on_a_phone_an_id_keeps_to_one_line(long_ids, project, serve, page):
    page.set_viewport_size({"width": 360, "height": 740})
    page.goto(f"{serve().link}&task={PREFIX}step50")
    expect(page.locator(".panel .facts")).to_be_visible()
    assert max(page.locator(".id").evaluate_all("ids => ids.map(id => id.offsetHeight)")) < 30
    page.goto("about:blank")
    page.set_content(project.swamr("report", "--format", "html").stdout)
    expect(page.locator("svg text.id").get_by_text("…173", exact=True)).to_be_visible()
    assert max(page.locator("summary b").evaluate_all("ids => ids.map(id => id.offsetHeight)")) < 30


def test_the_board_keeps_members_posts_with_their_replies_through_a_long_run(new_database, project, serve, page):  # noqa: F811
    database = new_database()
    project.init(
        table(*(f"T{n} | Step | -" for n in range(110))), f'[board]\ndatabase = "{database}"' if database else ""
    )
    page.goto(f"{serve().link}&view=board")
    post = json.loads(
        project.swamr("board", "post", "general", "Is the schema settled?", "--as", "ann", "--json").stdout
    )
    project.swamr("board", "reply", post["post_id"], "It is now.", "--as", "bob")
    project.swamr("board", "assign", "the-docs", "bob", "Please write these", "--as", "ann")
    pipeline = Pipeline(project.path / "swamr")
    for n in range(110):
        pipeline.update(f"T{n}", "completed")
    expect(page.get_by_role("region", name="The plan's progress")).to_contain_text("T109 is completed")
    posts = page.get_by_role("region", name="Posts")
    expect(posts.get_by_role("list", name="Replies")).to_contain_text(["It is now."])
    expect(posts.locator(".posts > li > header b")).to_have_text(["ann", "ann"])
    assert "ann (for bob) [claim" in project.swamr("board", "read").stdout
