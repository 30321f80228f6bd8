"""`swamr daemon`, `swamr drop` and `swamr init --inbox`, through the real command."""

import os
import shutil
import signal
import subprocess
import time

import pytest

from swamr.cli.daemon import drop
from swamr.errors import SwamrError
from tests.inbox.harness import COPY
from tests.support import require, table, wait_for

# Says that it has started, and holds until the test lets it go.
HOLD = 'touch "$SWAMR_AGENT_DIR/started"; until test -e "$SWAMR_DIR/go"; do sleep 0.05; done\n'
SEND = """echo '{"operation": "send"}' >> "$SWAMR_AGENT_DIR/effects/ledger.jsonl"\n"""


def started(box):
    return list(box.tasks.glob("running/*/.agent/started"))


def test_from_nothing_to_a_finished_item(box):
    project = box.project
    assert "swamr init --inbox" in project.swamr("daemon", code=2).stderr
    project.swamr("init", "--inbox")
    project.configure("[inbox]\ninbox_settle_seconds = 3600")
    project.commit()
    project.swamr("drop", "-m", "Count the beans")
    assert "--ignore-settle" in project.swamr("daemon", "--once").stderr
    assert project.json("status")["folders"]["inbox"] == 1
    project.swamr("daemon", "--once", "--ignore-settle")
    assert "count-the-beans" in box.only("done").name
    assert (box.only("done") / "request.md").read_text() == "Count the beans\n"
    assert "inbox 0, running 0, needs_revision 0, needs_human 0, done 1" in project.swamr("status").stdout
    assert project.git("status", "--porcelain") == "M swamr/state.json"


@pytest.mark.slow
def test_a_live_daemon_does_the_plan_and_two_items_of_one_name_and_outlives_bad_items(box):
    box.project.init(table("A | Planned | -"))
    box.set_up('cat "$SWAMR_TASK_DIR"/request > "$SWAMR_TASK_ID.txt"; true')
    daemon = box.project.start("daemon")
    wait_for(lambda: box.landed() == ["A"])
    os.mkfifo(box.inbox / os.fsdecode(b"pipe-\xff"))
    wait_for(lambda: box.held("dead_letter"))
    for text in ("first", "second"):
        box.put("request", text)
        wait_for(lambda: not (box.inbox / "request").exists())
    wait_for(lambda: len(box.landed()) == 3)
    assert {box.project.read(f"{task_id}.txt") for task_id in box.landed()[:2]} == {"first", "second"}
    assert "another runner" in box.project.swamr("daemon", "--once", code=5).stderr
    box.project.swamr("stop")
    assert daemon.wait(60) == 0
    assert "Traceback" not in daemon.output.read_text()


@pytest.mark.slow
def test_a_slow_copy_is_not_taken_early(box):
    box.set_up('cat "$SWAMR_TASK_DIR"/sub/big > got.txt', inbox="inbox_settle_seconds = 3")
    daemon = box.project.start("daemon")
    wait_for(lambda: "Watching" in daemon.output.read_text())
    (box.inbox / "upload" / "sub").mkdir(parents=True)
    with (box.inbox / "upload" / "sub" / "big").open("wb", buffering=0) as file:
        for _ in range(50):
            file.write(b"x")
            os.utime(file.fileno(), (0, 0))
            time.sleep(0.1)
    wait_for(box.landed)
    assert box.project.read("got.txt") == "x" * 50


def test_sigterm_lets_the_attempt_finish_and_takes_nothing_more(box):
    box.set_up(HOLD + COPY, "[run]\nconcurrency = 1")
    box.put("first")
    box.put("second")
    daemon = box.project.start("daemon")
    wait_for(lambda: started(box))
    daemon.terminate()
    box.project.write("swamr/go", "")
    assert daemon.wait(60) == 0
    assert box.landed() == [box.only("done").name]
    assert [path.name for path in box.inbox.iterdir()] == ["second"]


@pytest.mark.slow
@pytest.mark.parametrize("how", [signal.SIGTERM, signal.SIGKILL])
def test_an_interrupted_task_waits_for_a_person_only_if_it_has_logged_effects(box, how):
    agent = f'test -e "$SWAMR_TASK_DIR/mail" -a "$SWAMR_ATTEMPT" = 1 && {SEND}{HOLD}{COPY}'
    box.set_up(agent, inbox="inbox_settle_seconds = 0\ngrace_seconds = 0.2")
    box.put("mail")
    box.put("plain")
    daemon = box.project.start("daemon")
    wait_for(lambda: len(started(box)) == 2)
    daemon.send_signal(how)
    daemon.wait(60)
    box.project.write("swamr/go", "")

    box.put("untaken")
    box.project.swamr("run", code=1)
    waiting = box.only("needs_human")
    assert "-mail-" in waiting.name and "ledger.jsonl" in box.reason(waiting)
    assert box.landed() == [box.only("done").name] and (box.inbox / "untaken").exists()

    box.move_back(waiting)
    assert box.drain().ok and len(box.landed()) == 3


def test_a_daemon_that_stops_by_itself_says_why_and_exits_1(box):
    box.set_up(COPY, '[integration]\ncommands = ["false"]')
    assert "is red" in box.project.swamr("daemon", code=1).stdout


def test_drop_copies_each_path_and_never_overwrites_or_hides_one(box, tmp_path):
    box.set_up(git=False)
    paths = [box.project.write(name, name) for name in ("a/x.txt", "b/x.txt", ".env", "notes.tmp", "dir/sub/y")]
    drop([*paths[:4], box.project.path / "dir"], None, box.project.path / "swamr")
    box.drain()
    copies = [path for folder in box.held("done") for path in folder.rglob("*") if ".agent" not in path.parts]
    assert sorted(path.read_text() for path in copies if path.is_file()) == sorted(p.read_text() for p in paths)
    assert list(box.inbox.iterdir()) == []


def test_a_message_paths_and_stdin_make_one_item(box):
    box.set_up(git=False)
    box.project.write("scan.pdf", "scan")
    box.project.swamr("drop", "scan.pdf", "-", "-m", "../Zahle 発注\nby Friday", input="From: accounts")
    item = box.only("inbox")
    assert item.name == "Zahle 発注"
    texts = {path.name: path.read_text() for path in item.iterdir()}
    assert texts == {"scan.pdf": "scan", "input.txt": "From: accounts", "request.md": "../Zahle 発注\nby Friday\n"}


@pytest.mark.parametrize(
    ("names", "message", "words"),
    [
        ([], None, "nothing to drop"),
        ([], " ", "message is empty"),
        (["request.md", "absent"], None, "No such file"),
        (["pipe"], None, "is a pipe"),
        (["swamr"], None, "the inbox lies within it"),
        (["request.md"], "Do it", "two parts"),
    ],
)
def test_a_refused_drop_publishes_nothing(box, names, message, words):
    box.set_up(git=False)
    box.project.write("request.md", "text")
    os.mkfifo(box.project.path / "pipe")
    with pytest.raises(SwamrError, match=words):
        drop([box.project.path / name for name in names], message, box.project.path / "swamr")
    assert list(box.inbox.iterdir()) == []


def unit_for_an_odd_path(project):
    project.swamr("init", "--inbox", "--dir", 'my "100%" $HOME/swamr')
    return project.swamr("daemon", "--systemd", "-j", "2", "--dir", 'my "100%" $HOME/swamr').stdout


def test_an_empty_path_is_not_the_current_folder(box):
    box.set_up(git=False)
    assert "a path to drop is empty" in box.project.swamr("drop", "", code=2).stderr
    assert list(box.inbox.iterdir()) == []


def test_the_systemd_unit_has_the_flags_and_the_paths_quoted(project):
    unit = unit_for_an_odd_path(project)
    assert f'"daemon" "-j" "2" "--dir" "{project.path}/my \\"100%%\\" $$HOME/swamr"\n' in unit
    assert "TimeoutStopSec=120\n" in unit


@pytest.mark.external
def test_systemd_accepts_the_unit(project):
    require(shutil.which("systemd-analyze"), "systemd-analyze is not installed")
    path = project.write("swamr.service", unit_for_an_odd_path(project))
    checked = subprocess.run(["systemd-analyze", "verify", path], capture_output=True, text=True)
    assert checked.returncode == 0 and "swamr.service" not in checked.stderr, checked.stderr
