import json
import shutil
import subprocess
import tempfile
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path

import psutil
import pytest

from swamr.board import mail, members, teams
from swamr.board.caller import Board
from swamr.board.locations import BoardPaths
from swamr.board.requests import NewMail
from swamr.errors import ConflictError, SwamrError
from tests.board.commands import swamr, swamr_json
from tests.support import BIN, require, wait_for


@pytest.fixture
def board(project, monkeypatch):
    """A team for three members. Any tmux server here is the test's own."""
    monkeypatch.chdir(project.path)
    with tempfile.TemporaryDirectory(dir="/tmp") as sockets, closing(Board(BoardPaths.find())) as opened:
        monkeypatch.setenv("TMUX_TMPDIR", sockets)
        teams.create(opened, "crew", 3, "boss")
        yield opened
        for team in teams.listing(opened):
            teams.shut_down(opened, team.name)
        for socket in Path(sockets).glob("*/default"):
            subprocess.run(["tmux", "-S", socket, "kill-server"], capture_output=True)


@pytest.fixture
def tmux(board):
    require(shutil.which("tmux"), "tmux is not installed")
    return lambda *args: subprocess.run(["tmux", *args], capture_output=True).returncode == 0


def inbox(board, name):
    return [json.loads(line) for line in board.locations.inbox("crew", name).read_text().splitlines()]


def send(board, sender, to, text):
    mail.send(members.caller_for(board, "crew", sender), NewMail(to=to, content=text))


def gone(pid):
    return not psutil.pid_exists(pid) or psutil.Process(pid).status() == psutil.STATUS_ZOMBIE


def test_ten_processes_racing_for_three_places_fill_three(project, board):
    racers = [project.start("team", "join", "crew", "--as", f"m{number}", "--no-spawn") for number in range(10)]
    assert sorted(racer.wait() for racer in racers) == [0] * 3 + [5] * 7
    assert sum("crew is full" in racer.output.read_text() for racer in racers) == 7
    assert [message["type"] for message in inbox(board, "boss")] == ["joined"] * 3


def test_ten_joins_racing_for_three_places_fill_three(new_database, tmp_path):
    database = new_database()

    def join(number):
        with closing(Board(BoardPaths.find(tmp_path), database)) as own:
            try:
                return teams.join(own, "crew", f"m{number}", None) is None
            except ConflictError:
                return False

    with closing(Board(BoardPaths.find(tmp_path), database)) as board, ThreadPoolExecutor(10) as pool:
        teams.create(board, "crew", 3, "boss")
        assert sum(pool.map(join, range(10))) == len(teams.find(board, "crew").members) == 3


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["crow", "--as", "bob", "--no-spawn"], "no team crow; the teams are crew"),
        (["crew", "--as", "ANN", "--no-spawn"], "name ANN is in use"),
        (["crew", "--as", "leader", "--no-spawn"], "name leader is in use"),
        (["crew", "--as", "../bob", "--no-spawn"], "letters, digits"),
        (["crew", "--as", "bob"], "no agent is configured"),
        (["crew", "--as", "bob", "--", "no-such-agent"], "no-such-agent was not found"),
    ],
)
def test_a_refused_join_changes_nothing(board, arguments, cause):
    teams.join(board, "crew", "ann", None)
    with pytest.raises(SwamrError, match=cause):
        swamr("team", "join", *arguments)
    assert (teams.find(board, "crew").members, len(inbox(board, "boss"))) == (["ann"], 1)


def test_joining_over_http_keeps_to_the_places_too(board, project, start):
    server = start(project.path)
    with pytest.raises(SwamrError, match="letters, digits"):
        server.join("crew", "..")
    for name in "abc":
        server.join("crew", name)
    with pytest.raises(ConflictError, match="full"):
        server.join("crew", "d")


@pytest.mark.slow
def test_mail_is_read_once_and_also_lands_in_the_inbox_file(board):
    joined = swamr_json("team", "join", "crew", "--as", "ann", "--no-spawn")
    assert (joined["session"], joined["mailbox"]) == (None, str(board.locations.inbox("crew", "ann")))
    swamr("board", "assign", "T1", "ann", "Write the lexer", "--team", "crew")
    assert "ann: alive; no session; 1 unread; holds T1" in swamr("team", "status")
    (task,) = swamr_json("mail", "--as", "ann")["messages"]
    assert (task["type"], task["sender"], inbox(board, "ann")) == ("task", "boss", [task])
    assert swamr_json("mail", "--as", "ann", "--wait", "--timeout", 0.1, code=4) == {"messages": []}
    assert swamr_json("mail", "--as", "ann", "--reader", "monitor") == {"messages": [task]}
    swamr("mail", "--as", "ann", "--to", "leader", "--type", "completion", "--msg", "Lexed")
    assert "completion: Lexed" in swamr("team", "status", "crew")
    swamr("team", "leave", "--as", "ann")
    assert [message["type"] for message in swamr_json("mail")["messages"]] == ["joined", "completion", "left"]
    assert len(swamr_json("mail", "--all")["messages"]) == 3
    assert swamr("team", "list") == "crew: 0 of 3 members, led by boss\n"
    with pytest.raises(ConflictError, match="shutdown"):
        swamr("team", "leave", "--as", "boss")


def test_a_waiting_reader_is_woken_by_another_process(project, board):
    reader = project.start("mail", "--wait")
    send(board, "boss", "boss", "wake up")
    assert reader.wait(120) == 0
    assert "boss [message]: wake up" in reader.output.read_text()


def test_an_inbox_file_is_whole_and_in_order_after_racing_senders_and_a_torn_line(board):
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda number: send(board, "boss", "leader", f"line\u2028{number}\n"), range(20)))
    path = board.locations.inbox("crew", "boss")
    path.write_bytes(path.read_bytes()[:-30])
    send(board, "boss", "leader", "last")
    assert inbox(board, "boss") == swamr_json("mail")["messages"]
    assert len(inbox(board, "boss")) == 21


def test_an_inbox_file_goes_on_after_a_change_of_database(board, tmp_path):
    for text in ("old", "older"):
        send(board, "boss", "leader", text)
    with closing(Board(board.locations, str(tmp_path / "other.db"))) as other:
        teams.create(other, "crew", 3, "boss")
        for text in ("new", "newer"):
            send(other, "boss", "leader", text)
    assert [message["content"] for message in inbox(board, "boss")] == ["old", "older", "new", "newer"]


@pytest.mark.slow
def test_the_leader_hears_of_a_command_that_fails(project, board):
    project.swamr("team", "join", "crew", "--as", "ann", "--", "/bin/sh", "-c", "exit 3")
    said = "My agent stopped: /bin/sh ended with status 3"
    wait_for(lambda: said in board.locations.inbox("crew", "boss").read_text(), 120)
    wait_for(lambda: "ann: dead" in project.swamr("team", "status").stdout)


def test_a_team_that_is_shut_down_admits_nobody_until_it_is_made_again(board):
    teams.join(board, "crew", "ann", None)
    with pytest.raises(ConflictError, match="already"):
        swamr("team", "create", "crew")
    swamr("team", "shutdown", "crew")
    with pytest.raises(SwamrError, match="no team crew"):
        teams.join(board, "crew", "bob", None)
    with pytest.raises(ConflictError, match="shut down"):
        swamr("board", "join", "--hub", "crew", "--as", "bob")
    assert swamr_json("team", "create", "crew", "--max-members", 1)["members"] == []
    swamr("team", "join", "crew", "--as", "ann", "--no-spawn")


@pytest.mark.external
def test_a_real_tmux_join_runs_the_configured_agent_until_it_leaves(project, board, tmux):
    assert tmux("new-session", "-d", "-s", "bystander", "sleep 600")
    project.configure(
        agent="""
        cat > prompt.txt
        swamr mail --to leader --type ready --msg "$SWAMR_AS has $ONLY_IN_THE_CALLER"
        echo $$ > agent.pid
        exec sleep 600
        """
    )
    printed = project.swamr("team", "join", "crew", "--as", "ann", env={"ONLY_IN_THE_CALLER": "its key"}).stdout
    assert "Session: swamr-crew-ann" in printed
    assert "tmux attach -t swamr-crew-ann" in printed
    pid = int(wait_for(lambda: (project.path / "agent.pid").exists() and project.read("agent.pid"), 120))
    assert tmux("has-session", "-t", "=swamr-crew-ann")
    assert {message["type"]: message["content"] for message in inbox(board, "boss")}["ready"] == "ann has its key"
    assert "You are ann, a member of the team crew" in project.read("prompt.txt")
    swamr("team", "leave", "crew", "--as", "ann")
    assert gone(pid)
    assert not tmux("has-session", "-t", "=swamr-crew-ann")
    assert tmux("has-session", "-t", "=bystander")


@pytest.mark.external
def test_a_session_of_that_name_refuses_the_join_and_is_left_running(board, tmux):
    assert tmux("new-session", "-d", "-s", "swamr-crew-ann", "sleep 600")
    with pytest.raises(ConflictError, match="swamr-crew-ann is still running"):
        swamr("team", "join", "crew", "--as", "ann", "--no-spawn")
    swamr("team", "join", "crew", "--as", "an", "--no-spawn")
    assert teams.find(board, "crew").members == ["an"]
    swamr("team", "shutdown", "crew")
    assert tmux("has-session", "-t", "=swamr-crew-ann")


def test_without_tmux_the_agent_is_detached_and_shutdown_stops_what_it_started(project, board):
    script = "/bin/sleep 600 & echo $! > child.pid; wait"
    printed = project.swamr(
        "team", "join", "crew", "--as", "ann", "--", "/bin/sh", "-c", script, env={"PATH": str(BIN)}
    )
    assert "(process " in printed.stdout
    pid = int(wait_for(lambda: (project.path / "child.pid").exists() and project.read("child.pid"), 120))
    swamr("board", "remove", "ann", "--hub", "crew")
    with pytest.raises(ConflictError, match="still running"):
        teams.join(board, "crew", "ann", None)
    swamr("team", "shutdown", "crew")
    assert gone(pid)
