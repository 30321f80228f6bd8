import json
import re
import shutil
from html.parser import HTMLParser
from xml.etree import ElementTree

import pytest
from markdown_it import MarkdownIt

from swamr.report.formats import FORMATS, summarise
from tests.support import require, table
from tests.surfaces.states import AWKWARD, NOW, busy_state, state_of

MIXED = {
    "A": {"description": "First", "status": "completed", "attempts": 2, "cost_usd": 1.5, "unpriced": 1},
    "B": {"description": "Second", "status": "in_progress", "attempts": 1, "depends_on": ["A"]},
    "C": {"description": "Third", "status": "escalated", "attempts": 3, "qa_feedback": "\x1b[31mred\x1b[0m\x00\nmore"},
    "D": {"description": "Fourth", "status": "blocked", "blocked_on": "question", "blocked_reason": "Which port?"},
    "E": {"description": "Fifth", "status": "pending", "depends_on": ["A"]},
    "F": {"description": "Sixth", "status": "pending", "depends_on": ["B"]},
    "G": {"description": "Seventh", "status": "skipped"},
}


def report(state, form):
    return FORMATS[form](summarise(state, NOW))


def awkward_state():
    task = {"description": AWKWARD, "status": "escalated", "qa_feedback": AWKWARD, "summary": AWKWARD}
    tasks = {AWKWARD: task, "B": {"description": "two\n# lines", "status": "pending", "depends_on": [AWKWARD]}}
    phases = [{"id": "p", "name": AWKWARD, "tasks": [AWKWARD]}, {"id": "q", "name": "```", "tasks": ["B"]}]
    return state_of(tasks, project={"name": AWKWARD, "description": AWKWARD}, phases=phases)


class Page(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.tags, self.links, self.texts = set(), [], []
        self.feed(html)

    def handle_starttag(self, tag, attrs):
        self.tags.add(tag)
        self.links += [value for name, value in attrs if name in ("href", "src")]

    def handle_data(self, data):
        self.texts.append(data.replace("\u200b", ""))


def test_json_puts_each_task_in_one_group():
    data = json.loads(report(state_of(MIXED), "json"))
    assert data["groups"] == {
        "blocked": ["C", "D"],
        "under_way": ["B"],
        "next": ["E"],
        "waiting": ["F"],
        "done": ["A", "G"],
    }
    assert data["critical_path"] == ["B", "F"]
    assert (data["metrics"]["total_attempts"], data["metrics"]["cost_usd"]) == (6, 1.5)


def test_markdown_has_every_section_the_attempts_the_cost_and_a_graph():
    text = report(state_of(MIXED), "markdown")
    headings = ["Blocked (2)", "Under way (1)", "Next (1)", "Waiting (1)", "Done (2)", "Dependencies"]
    assert re.findall(r"^### (.*)", text, re.MULTILINE) == headings
    assert "Attempts: 6" in text and "Cost: $1.50 + 1 unpriced" in text and "Which port?" in text
    assert "```mermaid\nflowchart" in text


def test_an_unknown_cost_is_not_zero():
    assert "Cost: unknown" in report(state_of({"A": {"description": "x", "status": "completed"}}), "markdown")


def test_junit_has_one_case_a_task_and_totals_that_agree():
    root = ElementTree.fromstring(report(state_of(MIXED), "junit"))
    verdicts = {
        case.get("name")[0]: [part.tag for part in case if part.tag != "system-out"] for case in root.iter("testcase")
    }
    assert verdicts == {"A": [], "C": ["failure"], **{task_id: ["skipped"] for task_id in "BDEFG"}}
    assert [root.get(name) for name in ("tests", "failures", "skipped")] == ["7", "1", "5"]
    assert root.find(".//failure").text == "red\nmore"


def test_text_stays_text_in_markdown_and_mermaid():
    text = report(awkward_state(), "markdown")
    parser = MarkdownIt("commonmark").enable(["table", "strikethrough"])
    page = Page(parser.render(text))
    assert page.tags <= {"h2", "h3", "p", "strong", "table", "thead", "tbody", "tr", "th", "td", "pre", "code"}
    assert page.texts.count(AWKWARD) == 3
    assert not re.search(r"<script|@team|http://", text)
    (graph,) = [token.content for token in parser.parse(text) if token.type == "fence"]
    assert not re.search("[<`]", graph) and all(line.count('"') in (0, 2) for line in graph.splitlines())


def test_text_stays_text_in_xml_and_html():
    root = ElementTree.fromstring(report(awkward_state(), "junit"))
    assert root.get("name") == root.find(".//failure").text == AWKWARD
    page = Page(report(awkward_state(), "html"))
    assert not page.tags & {"script", "img", "iframe"}
    assert AWKWARD in page.texts
    assert all(link.startswith(("#", "data:")) for link in page.links)


@pytest.mark.parametrize("title", ["Short", "<&>" * 60])
def test_markdown_of_a_large_plan_fits_a_comment_and_mermaid(title):
    state = busy_state(500)
    for number, task in enumerate(state.tasks.values()):
        task.description = title
        task.depends_on += [f"T{n}" for n in range(202, number) if f"T{n}" not in task.depends_on]
    text = report(state, "markdown")
    assert len(text) < 65_536 and "T201" in text and "more; the HTML" in text
    assert 0 < len(re.findall(r"^  n\d+ \S+> n\d+$", text, re.MULTILINE)) <= 500


@pytest.mark.parametrize("form", FORMATS)
def test_a_state_with_no_tasks_has_a_report(form):
    assert re.search(r'0 of 0 tasks|tests="0"|"tasks": \[\]', report(state_of({}), form))


def test_a_read_only_clone_with_only_the_state_is_enough(project, tmp_path):
    project.init(table("A | First | —", "B | Second | A"))
    project.swamr("update", "A", "--status", "completed", "--force")
    clone = tmp_path / "clone"
    (clone / "swamr").mkdir(parents=True)
    shutil.copy(project.path / "swamr/state.json", clone / "swamr")
    for path in (clone / "swamr/state.json", clone / "swamr", clone):
        path.chmod(0o555)
    assert "completed (forced)" in project.swamr("report", cwd=clone).stdout
    assert project.swamr("report", "--format", "junit", cwd=clone).stdout.count("<testcase") == 2
    project.swamr("report", "-o", tmp_path / "out/page.html", cwd=clone)
    assert (tmp_path / "out/page.html").read_text().startswith("<!doctype html>")
    project.swamr("validate", cwd=clone)
    project.swamr("status", "--require-complete", cwd=clone, code=1)
    assert "own files" in project.swamr("report", "-o", "swamr/state.json", cwd=clone, code=2).stderr
    assert [path.name for path in clone.rglob("*")] == ["swamr", "state.json"]


@pytest.mark.external
def test_the_page_asks_for_nothing_runs_nothing_and_fits_a_phone(tmp_path):
    from playwright.sync_api import sync_playwright

    require(chromium := shutil.which("chromium"), "Chromium is missing")
    (tmp_path / "awkward.html").write_text(report(awkward_state(), "html"))
    (tmp_path / "large.html").write_text(report(busy_state(500), "html"))
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=chromium).new_page(viewport={"width": 380, "height": 800})
        asked, said = [], []
        page.on("request", lambda request: asked.append(request.url))
        page.on("console", lambda message: said.append(message.text))
        page.goto((tmp_path / "awkward.html").as_uri())
        assert AWKWARD in page.inner_text("h1") and not page.locator("script").count()
        assert page.evaluate("document.documentElement.scrollWidth") <= 380
        page.goto((tmp_path / "large.html").as_uri())
        assert page.locator(".task").count() == 500
        page.locator('svg a[href="#task-500"]').click()
        page.locator("#task-500").wait_for(state="visible")
    assert all(url.startswith("file:") for url in asked) and not said
