import pytest

from swamr.board.errors import UnavailableError
from swamr.board.models import ClaimedError
from swamr.errors import SwamrError
from tests.board.commands import swamr, swamr_json
from tests.board.servers import serve


@pytest.fixture(autouse=True)
def in_project(project, monkeypatch):
    monkeypatch.chdir(project.path)


@pytest.mark.slow
@pytest.mark.parametrize("through_a_server", [False, True])
def test_the_commands_work_alike_with_a_server_and_without(through_a_server, start, tmp_path):
    where = ["--server", start(tmp_path).url] if through_a_server else []

    def board(member, *args):
        return swamr("board", *args, "--as", member, *where)

    board("ann", "join", "--name", "Ann")
    board("bob", "post", "#general", "src/lex.py is \x1b[31mslow")
    assert "bob: src/lex.py is slow" in board("ann", "read")
    board("ann", "claim", "T1", "mine")
    board("ann", "touch", "T1")
    with pytest.raises(ClaimedError, match="Already claimed by Ann"):
        board("bob", "claim", "T1")
    board("bob", "claim-file", "./src/")
    board("ann", "assign", "T2", "bob", "yours")
    assert board("bob", "claims", "--mine") == "T2: bob: yours\nfile:src: bob: Editing src\n"
    assert "[task T2]: yours" in swamr("mail", "--as", "bob", *where)
    board("ann", "report", "T1", "done", "sped up", "--file", "src/lex.py")
    assert "Ann: sped up" in board("bob", "briefing", "profile src/lex.py")
    shown = board("ann", "read").split()[0]
    assert board("bob", "reply", shown, "good") == board("ann", "reply", shown) == "bob: good\n"
    assert "score 20" in board("ann", "score")
    assert "score 20" in board("ann", "score", "--history")
    assert "OPEN CLAIMS" in board("ann", "summary")
    assert "Nothing is waiting" in board("ann", "suggest")
    assert "ops\n" in board("ann", "channels")
    assert board("ann", "expire", "--minutes", 0) == "Expired T2, file:src.\n"
    board("ann", "remove", "bob")
    assert board("ann", "members") == "ann (agent): alive\n"


def test_reading_makes_no_board(project):
    with pytest.raises(SwamrError, match="no board here yet"):
        swamr("board", "read")
    assert swamr_json("team", "list") == {"teams": []}
    assert not list(project.path.iterdir())


def test_a_server_that_is_not_there_is_named(start, tmp_path):
    server = start(tmp_path)
    server.stop()
    with pytest.raises(UnavailableError, match="is `swamr serve` running"):
        swamr("board", "read", "--server", server.url)
    with pytest.raises(SwamrError, match="http://HOST:PORT"):
        swamr("board", "read", "--server", "ftp://")


def test_a_taken_claim_is_exit_5(project):
    swamr("board", "claim", "T1", "--as", "ann")
    assert "Already claimed by ann" in project.swamr("board", "claim", "T1", "--as", "bob", code=5).stderr


def test_local_commands_use_the_database_of_a_running_server_and_not_of_a_killed_one(project):
    process = serve(project, "--db", "../elsewhere.db")
    swamr("board", "post", "general", "hello", "--as", "ann")
    assert "ann: hello" in swamr("board", "read", "--server", process.url, "--as", "bob")
    process.kill()
    process.wait()
    with pytest.raises(SwamrError, match="no board here yet"):
        swamr("board", "read")


def test_a_file_is_one_claim_however_its_path_is_typed(project, monkeypatch):
    monkeypatch.chdir(project.write("src/a.py", "").parent)
    monkeypatch.setenv("SWAMR_DIR", str(project.path / "swamr"))
    swamr("board", "claim-file", "src/a.py", "--as", "ann")
    for typed in ("a.py", "../src/a.py", "src/a.py", project.path / "src/a.py"):
        with pytest.raises(ClaimedError):
            swamr("board", "claim-file", typed, "--as", "bob")
    with pytest.raises(SwamrError, match="is a pattern"):
        swamr("board", "claim-file", "src/*.py", "--as", "bob")
    swamr("board", "report", "src/a.py", "done", "--as", "bob")
    swamr("board", "touch", "src/a.py", "--as", "ann")
    swamr("board", "report", "./src/a.py", "done", "--as", "ann")
    assert swamr_json("board", "claims") == {"claims": []}


def test_a_mistyped_hub_is_refused_and_so_is_mine_without_a_name():
    swamr("board", "join", "--hub", "crew", "--as", "ann")
    with pytest.raises(SwamrError, match="no hub crow; did you mean crew"):
        swamr("board", "post", "general", "hello", "--hub", "crow")
    with pytest.raises(SwamrError, match="--as NAME"):
        swamr("board", "claims", "--mine")
