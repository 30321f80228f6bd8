import json

from tests.support import table, wait_for


def test_a_run_honours_file_claims_quotes_the_board_and_posts_its_transitions(project):
    plan = table("A | Fix the tokenizer | — | src/lex.py", columns="ID | Task | Depends On | Files")
    project.init(plan, agent="cat > prompt.txt")
    project.swamr("board", "post", "general", "The tokenizer in src/lex.py breaks on tabs", "--as", "scout")
    project.swamr("board", "claim-file", "src", "--as", "scout")
    runner = project.start("run")
    wait_for(lambda: "waits for scout, who has claimed src" in runner.output.read_text())
    assert project.task("A")["attempts"] == 0
    project.swamr("board", "report", "file:src", "done", "finished", "--as", "scout")
    assert runner.wait() == 0
    assert "> #general scout (message): The tokenizer in src/lex.py breaks on tabs" in project.read("prompt.txt")
    posts = json.loads(project.swamr("board", "read", "plan", "--json").stdout)["posts"]
    assert [(post["task_key"], post["kind"]) for post in (posts[-1], posts[0])] == [("A", "claim"), ("A", "result")]


def test_a_board_that_fails_earns_one_warning_and_stops_nothing(project):
    plan = table("A | First | — | a.py", "B | Second | A | b.py", columns="ID | Task | Depends On | Files")
    project.init(plan, agent="true")
    project.write("swamr/.local/board/board.db", "not a database" * 100)
    done = project.swamr("run")
    assert (done.stdout + done.stderr).count("warning: the board cannot be used") == 1
    assert project.statuses() == {"A": "completed", "B": "completed"}
