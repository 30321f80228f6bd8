"""The dashboard as a person uses it: Chromium, the real server, and changes made by other processes."""

import json
import re
from contextlib import closing
from datetime import UTC, datetime, timedelta

import pytest
from playwright.sync_api import expect

from swamr.board.project import ProjectBoard
from swamr.pipeline.api import Pipeline
from tests.dashboard.pages import ask, expect_status, press, show
from tests.support import table, wait_for

pytestmark = pytest.mark.external

VIEWS = ["Overview", "Tasks", "Graph", "Timeline", "Executors", "Board", "Review"]
MARKUP = "<script>alert(1)</script><img src=x onerror=alert(2)>"
PLAN = table("A | First | -", "B | Second | -", "C | Third | A, B")

# Each task goes on only when the test makes its gate, so every status stays until it has been seen.
GATED_AGENT = """
    echo "working on $SWAMR_TASK_ID"
    until [ -e "$SWAMR_DIR/../../go-$SWAMR_TASK_ID-$SWAMR_ATTEMPT" ]; do
        cat "$SWAMR_DIR/../../say" 2>/dev/null && rm "$SWAMR_DIR/../../say"
        sleep 0.1
    done
    if [ "$SWAMR_TASK_ID" = A ] && ! grep -o 'Use SQLite' "$SWAMR_PROMPT_FILE" > choice.txt; then
        echo 'Which database?' > "$SWAMR_AGENT_DIR/needs_human.md"
        exit
    fi
    echo "made by $SWAMR_TASK_ID" > "$SWAMR_TASK_ID.txt"
"""


def test_a_run_is_watched_and_a_question_is_answered_in_place(project, serve, page):
    project.init(PLAN, agent=GATED_AGENT).commit()
    gates = project.path.parent
    page.goto(serve().link)
    expect_status(page, "A", "pending")
    assert "token" not in page.url

    run = project.start("run")
    expect_status(page, "A", "in_progress")
    expect(page.locator(".brand")).to_contain_text("Running")
    (gates / "go-A-1").touch()
    question = page.get_by_role("article", name="Question: A")
    expect(question).to_contain_text("Which database?")
    expect(page).to_have_title(re.compile(r"^\(1\) 0/3"))

    page.get_by_role("region", name="Under way").get_by_role("link", name="Second").click()
    page.get_by_role("link", name="Log", exact=True).click()
    expect(page.get_by_label("Log", exact=True)).to_contain_text("working on B")
    project.write("say", "\x1b[32m10%\r100% there\x1b[0m\n").rename(gates / "say")
    expect(page.get_by_label("Log", exact=True)).to_contain_text("working on B\n100% there")
    page.keyboard.press("Escape")

    question.get_by_role("textbox").fill("Use SQLite")
    press(question, "Answer")
    expect_status(page, "A", "in_progress")
    expect(question).to_have_count(0)
    for gate in ("go-A-2", "go-B-1", "go-C-1"):
        (gates / gate).touch()
    expect(page.get_by_text("The plan is finished.")).to_be_visible()
    assert run.wait() == 0 and project.read("choice.txt") == "Use SQLite\n"

    show(page, "Executors")
    expect(page.locator(".executor")).to_contain_text("Breaker closed")
    show(page, "Timeline")
    expect(page.locator(".lane h3")).to_have_text(["Slot 1", "Slot 2", "Merge queue", "Waiting for you"])
    expect(page.locator(".lane", has_text="Slot").locator("a")).to_have_count(4)
    page.locator(".lane", has_text="Slot").locator("a[data-tone=blocked]").click()
    expect(page.locator(".attempts .pill")).to_have_text(["passed", "blocked"])
    page.get_by_role("link", name="Diff", exact=True).click()
    expect(page.locator(".file summary code")).to_have_text(["A.txt", "choice.txt"])
    expect(page.locator(".file .added")).to_have_text(["+made by A", "+Use SQLite"])


def test_a_running_task_is_steered_from_its_page_and_reopened_with_a_reason(project, serve, page):
    agent = """grep -o 'Use [A-Za-z]*' > choice.txt || { echo waiting; sleep 600; }"""
    project.init(table("A | First | -"), "[run]\nmax_attempts = 1", agent).commit()
    run = project.start("run")
    page.goto(f"{serve().link}&task=A")
    panel = page.locator(".panel")
    wait_for(lambda: (log := project.path / "swamr/.local/tasks/A/attempt-1.log").exists() and log.read_text())
    panel.get_by_role("textbox", name="Words for A").press_sequentially("Use SQLite")
    expect(page.get_by_role("article")).to_have_count(0)
    press(panel, "Send")
    expect(panel.locator("blockquote")).to_contain_text(re.compile("Use SQLite.*Delivered"))
    assert run.wait() == 0 and project.read("choice.txt") == "Use SQLite\n"

    expect(panel.get_by_role("textbox")).to_have_count(0)
    press(panel, "Reopen")
    panel.get_by_role("textbox", name="Reason for A").fill("Use Postgres")
    press(panel, "Reopen it")
    expect(panel.locator("blockquote").last).to_contain_text("Use PostgresNot delivered yet")
    project.swamr("run")
    assert project.read("choice.txt") == "Use SQLite\nUse Postgres\n"


def test_a_run_that_stays_goes_on_once_its_last_question_is_answered(project, serve, page):
    project.init(table("A | First | -"), agent="echo made > A.txt").commit()
    ask(project, "A", "Which database?")
    page.goto(serve().link)
    hint = page.get_by_text("swamr run --stay")
    expect(hint).to_be_visible()
    run = project.start("run", "--stay")
    expect(hint).to_have_count(0)
    page.get_by_role("textbox").fill("SQLite")
    press(page, "Answer")
    expect(page.get_by_text("The plan is finished.")).to_be_visible()
    assert run.wait() == 0


def test_approvals_and_escalations_are_settled_in_place(project, serve, page):
    config = "[run]\nmax_attempts = 1\n[integration]\nrequire_approval = true\n[qa]\ncommands = ['cat A.txt']"
    plan = table("A | First | -", "B | Second | -", "C | Third | -")
    project.init(plan, config, agent='echo made > "$SWAMR_TASK_ID.txt"').commit()
    project.swamr("run", code=1)
    page.goto(serve().link)

    approval = page.get_by_role("article", name="Approval: A")
    approval.get_by_role("link", name="View diff").click()
    expect(page.locator(".file .added")).to_have_text("+made")
    press(page.locator(".panel"), "Approve")
    expect_status(page, "A", "integrating")
    page.get_by_role("link", name="Close").click()
    expect(page.get_by_role("article", name="No run is under way")).to_contain_text("In the merge queue: A.")

    second, third = (page.get_by_role("article", name=f"Escalated: {task_id}") for task_id in "BC")
    expect(second).to_contain_text("A.txt: No such file")
    press(second, "Retry")
    press(third, "Skip")
    expect_status(page, "B", "pending")
    assert project.task("C")["status"] == "escalated"
    press(third, "Skip it")
    expect(page.get_by_role("article", name="Escalated")).to_have_count(0)
    assert project.statuses() == {"A": "integrating", "B": "pending", "C": "skipped"}

    page.locator(".chips").get_by_role("link", name="Skipped").click()
    press(page, "Reopen")
    expect(page.get_by_role("button", name="Cancel")).to_be_focused()
    press(page, "Reopen it")
    expect_status(page, "C", "pending")


def test_a_landed_task_is_reverted_with_a_reason_and_a_refusal_is_shown(project, serve, page):
    tests = '[integration]\ncommands = ["test -e A.txt -o ! -e C.txt"]'
    project.init(PLAN, tests, agent="touch $SWAMR_TASK_ID.txt").commit()
    project.swamr("run")
    page.goto(serve().link)
    page.locator(".chips a[href$='task=A']").click()
    press(page, "Revert")
    expect(page.get_by_text("These depend on it: C.")).to_be_visible()
    press(page, "Revert it")
    expect(page.locator(".panel")).to_contain_text("It was not reverted. The integration tests fail without its work.")

    page.get_by_role("link", name="Close").click()
    page.locator(".chips a[href$='task=C']").click()
    press(page, "Revert")
    page.get_by_label("Reason for C").fill("Too slow.")
    press(page, "Revert it")
    expect_status(page, "C", "pending")
    assert project.git("ls-files", "*.txt").split() == ["A.txt", "B.txt"]
    assert project.task("C")["answers"][0]["text"].endswith("Too slow.")

    project.git("revert", "--no-edit", project.task("B")["commit"])
    page.reload()
    expect(page.get_by_role("article", name="Question: B")).to_contain_text("was reverted by")


def test_an_open_breaker_says_why_and_for_how_long(project, serve, page):
    project.init(PLAN, "cooldown_seconds = 3000", agent="echo 'Error: it broke' >&2; exit 1")
    project.swamr("run", "--no-wait", code=1)
    page.goto(f"{serve().link}&view=executors")
    expect(page.locator(".executor")).to_contain_text(re.compile(r"Breaker open.*runtime error.*tried again in \d+m"))


def test_a_board_with_no_plan_says_how_to_make_one(project, serve, page):
    page.goto(serve().link)
    expect(page.get_by_role("alert")).to_contain_text("swamr init")
    show(page, "Board")
    expect(page.get_by_text("No posts yet")).to_be_visible()


def test_markup_stays_text_in_every_view(project, serve, page):
    tasks = {MARKUP: {"description": MARKUP, "agent": MARKUP, "status": "pending", "body": MARKUP}}
    state = {"project": {"name": MARKUP}, "phases": [{"id": "p", "name": MARKUP, "tasks": [MARKUP]}], "tasks": tasks}
    project.write("swamr/state.json", json.dumps(state))
    project.configure(
        "[run]\nmax_attempts = 1\n[qa]\ncommands = ['cat *.html; false']", f"echo '{MARKUP}' | tee '<b>.html'"
    )
    project.commit()
    project.swamr("run", code=1)
    with closing(ProjectBoard(Pipeline(project.path / "swamr"))) as board:
        board.post(MARKUP, member="scout")
    page.goto(serve().link)

    def check(scope):
        expect(page.locator(scope)).to_contain_text(MARKUP[:20])
        expect(page.locator("#app script, #app img:not(.logo)")).to_have_count(0)

    expect(page.get_by_role("heading", level=1)).to_have_text(MARKUP)
    for view in ("Board", "Tasks", "Graph", "Overview"):
        show(page, view)
        check("main")
    page.locator(".need h3 a").click()
    for tab in ("Log", "Diff", "Details"):
        page.get_by_role("link", name=tab, exact=True).click()
        check(f".tab.{tab.lower()}")


def test_typing_and_focus_outlive_updates_and_a_reload(project, serve, page):
    ask(project.init(PLAN), "B", "Which port?")
    page.goto(serve().link)
    box = page.get_by_label("Answer for B")
    box.fill("Port 80")
    box.press("ArrowLeft")
    ask(project, "A", "A question that comes first")
    expect(page.locator(".need")).to_have_count(2)
    page.keyboard.type("08")
    expect(box).to_have_value("Port 8080")
    page.reload()
    expect(box).to_have_value("Port 8080")

    box.focus()
    project.swamr("retry", "B")
    expect(page.get_by_text("What you typed was not sent.")).to_be_visible()
    expect(box).to_be_focused()
    ask(project, "B", "Which host?")
    expect(page.get_by_role("article", name="Question: B")).to_contain_text("before the task changed, and it was not")
    expect(box).to_have_value("")
    press(page, "Use it now")
    box.press("Control+Enter")
    assert wait_for(lambda: project.task("B").get("answers"))[0]["text"] == "Port 8080"


def test_it_outlives_a_damaged_state_and_a_restart_of_the_server(project, serve, page):
    ask(project.init(PLAN), "A", "Which database?")
    server = serve()
    page.goto(server.link)
    page.get_by_label("Answer for A").fill("SQLite")
    project.write("swamr/state.json", "{")
    expect(page.get_by_role("alert")).to_contain_text("swamr recover")
    expect_status(page, "A", "blocked")
    project.swamr("recover")
    expect(page.get_by_role("alert")).to_have_count(0)

    server.terminate()
    server.wait(60)
    assert "Traceback" not in server.output.read_text()
    expect(page.locator(".signal")).to_have_text("Offline")
    press(page, "Answer")
    expect(page.locator(".refusal")).to_contain_text("cannot be reached")
    project.swamr("skip", "B")
    serve()
    expect_status(page, "B", "skipped")
    expect(page.locator(".signal")).to_have_text("Live")
    press(page, "Answer")
    expect_status(page, "A", "pending")


def test_the_board_shows_posts_members_and_claims_as_they_come(project, serve, page):
    project.init(PLAN)
    page.goto(serve().link)
    show(page, "Board")
    expect(page.get_by_text("No posts yet")).to_be_visible()
    with closing(ProjectBoard(Pipeline(project.path / "swamr"))) as board:
        board.post("The schema is settled", member="scout")
    project.swamr("next", "--claim", "--as", "builder")
    expect(page.get_by_role("region", name="Members").get_by_role("listitem")).to_contain_text(
        [re.compile("scout.*alive")]
    )
    expect(page.get_by_role("region", name="Claims")).to_contain_text("Firstbuilder")
    expect(page.locator(".posts > li")).to_have_count(2)
    expect(page.get_by_role("region", name="Posts").locator(".prose")).to_have_text(["The schema is settled"])


def test_the_board_dates_a_transition_by_when_it_happened(project, serve, page):
    project.init(PLAN)
    pipeline = Pipeline(project.path / "swamr", clock=lambda: datetime.now(UTC) - timedelta(hours=3))
    pipeline.update("A", "blocked", qa_feedback="Which database?")
    page.goto(f"{serve().link}&view=board")
    expect(page.get_by_role("region", name="The plan's progress").locator("time")).to_have_text("3h ago")


def test_without_the_token_it_asks_for_the_link(project, serve, page):
    project.init(PLAN)
    link = serve().link
    page.goto(link.partition("#")[0])
    page.get_by_label("Link or token").fill("wrong")
    press(page, "Open")
    expect(page.get_by_role("alert")).to_contain_text("not this server's")
    page.get_by_label("Link or token").fill(link)
    press(page, "Open")
    expect_status(page, "A", "pending")


def test_the_graph_is_walked_by_keyboard(project, serve, page):
    project.init(table("A | First | -", "B | Second | A", "C | Third | B", "D | Aside | -"))
    page.goto(serve().link)
    expect_status(page, "A", "pending")
    page.keyboard.press("3")
    expect(page.locator(".node.critical b")).to_have_text(["A", "B", "C"])
    page.get_by_role("button", name="Fit").focus()
    for key in ("Tab", "ArrowRight", "Enter"):
        page.keyboard.press(key)
    expect(page.get_by_label("Task B")).to_be_focused()
    expect(page.locator(".node.dim b")).to_have_text(["D"])
    page.keyboard.press("Escape")
    expect(page.get_by_role("link", name="B: Second")).to_be_focused()


def test_the_graph_is_zoomed_and_dragged(project, serve, page):
    project.init(table(*(f"T{n} | Step | {f'T{n // 2}' if n > 1 else '-'}" for n in range(1, 40))))
    page.goto(f"{serve().link}&view=graph")
    node = page.get_by_role("link", name="T5: Step")
    fitted = node.bounding_box()
    for _ in range(2):
        press(page, "Zoom in")
    zoomed = node.bounding_box()
    assert zoomed["width"] == pytest.approx(fitted["width"] * 1.4**2, abs=1)
    frame = page.get_by_label("Dependency graph").bounding_box()
    page.mouse.move(frame["x"] + 3, frame["y"] + 200)
    page.mouse.down()
    page.mouse.move(frame["x"] + 3, frame["y"] + 140, steps=3)
    page.mouse.up()
    assert node.bounding_box()["y"] == pytest.approx(zoomed["y"] - 60, abs=1)
    press(page, "Fit")
    assert node.bounding_box() == fitted


def test_the_theme_follows_the_system_until_it_is_switched(project, serve, page):
    project.init(PLAN)
    page.emulate_media(color_scheme="dark")
    page.goto(serve().link)
    expect(page.locator("body")).to_have_css("background-color", "rgb(18, 20, 23)")
    press(page, "Switch between light and dark")
    page.reload()
    expect(page.locator("body")).to_have_css("background-color", "rgb(246, 246, 244)")


def test_500_tasks_fit_a_narrow_screen_and_can_be_searched(project, serve, page):
    project.init(table(*(f"T{n} | Step {n} {'long ' * 20} | {f'T{n // 2}' if n > 1 else '-'}" for n in range(1, 501))))
    project.swamr("next", "--claim", "--as", "a-holder-with-a-long-name")
    ask(project, "T2", "unbroken" * 100)
    page.set_viewport_size({"width": 360, "height": 740})
    page.goto(serve().link)
    expect(page.locator(".cells a")).to_have_count(500)
    for view in VIEWS:
        show(page, view)
        assert page.evaluate("document.documentElement.scrollWidth") <= 360, view
    show(page, "Graph")
    expect(page.locator(".node")).to_have_count(500)
    page.keyboard.press("/")
    page.keyboard.type("step 499")
    expect(page.locator(".node:not(.dim)")).to_be_in_viewport()
    show(page, "Tasks")
    page.get_by_label("Status").select_option("blocked")
    expect(page.locator("table .id")).to_have_text(["T2"])


def test_wide_phases_are_drawn_and_listed_through_their_barrier(project, serve, page):
    project.init("".join(f"## Phase {p}\n" + "".join(f"- [ ] T{p}{n:02} [P] do\n" for n in range(20)) for p in (1, 2)))
    project.swamr("skip", "T100")
    page.goto(f"{serve().link}&view=graph")
    graph = page.get_by_label("Dependency graph")
    expect(graph.get_by_text("1 of 20 finished")).to_have_count(1)
    graph.get_by_role("link", name="T205").click()
    expect(page.get_by_role("heading", name="Depends on")).to_be_visible()
    expect(graph.locator(".node:not(.dim)")).to_have_count(22)
    show(page, "Tasks")
    expect(page.get_by_role("row", name="T205")).to_contain_text("T101, T102 +17")


def test_the_menu_switches_between_plans(project, page, serve):
    project.init(table("A | Parse the dates | -"))
    project.swamr("init", project.write("docs.md", "# Docs\n\n- [ ] Write the guide\n"), "--name", "docs")
    page.goto(serve().link)
    expect(page.get_by_text("Parse the dates").first).to_be_visible()
    page.get_by_label("Plan", exact=True).select_option("docs")
    expect(page.get_by_text("Write the guide").first).to_be_visible()
    expect(page.get_by_text("Parse the dates")).to_have_count(0)
    expect(page.get_by_label("Plan", exact=True)).to_have_value("docs")
