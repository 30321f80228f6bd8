import os
import pty
import subprocess
import threading
from contextlib import suppress

import pytest

from swamr.cli.live import last_line
from tests.support import BIN, table, wait_for


@pytest.mark.parametrize(
    ("log", "line"),
    [
        (b"", ""),
        (b"one\n\x1b[32mtwo  \t words\x1b[0m\n---\n\n", "two words"),
        (b"fetching 10%\rfetching 90%\r", "fetching 90%"),
        ("é".encode() * 3000 + b"\n\xff end", "\ufffd end"),
    ],
)
def test_the_last_line_of_a_log_is_the_last_with_words(tmp_path, log, line):
    assert last_line(tmp_path / "log") == ""
    (tmp_path / "log").write_bytes(log)
    assert last_line(tmp_path / "log") == line


@pytest.mark.slow
def test_a_terminal_shows_what_the_run_does_what_it_has_cost_and_each_agents_last_line(project):
    wait = "until [ -e $SWAMR_DIR/../../{} ]; do sleep 0.1; done".format
    agent = f"""
        echo '{{"cost_usd": 0.6}}' > $SWAMR_AGENT_DIR/usage.json; touch $SWAMR_TASK_ID
        if [ $SWAMR_TASK_ID = B ]; then
            echo Reading the [bold] parser and all of the files that it imports; {wait("agent")}
        fi
    """
    config = f'[workspace]\ninstall = ["{wait("install")}"]\n[integration]\ncommands = ["true"]'
    project.init(table("A | One | —", "B | Two | A"), config, agent).commit()
    screen, terminal = pty.openpty()
    environment = {**os.environ, "TERM": "xterm", "COLUMNS": "80"}
    shown = bytearray()

    def read():
        with suppress(OSError):
            while chunk := os.read(screen, 4096):
                shown.extend(chunk)

    with subprocess.Popen([BIN / "swamr", "run"], cwd=project.path, env=environment, stderr=terminal) as run:
        os.close(terminal)
        threading.Thread(target=read, daemon=True).start()
        try:
            wait_for(lambda: b"Installing in 2 workspaces; testing main by itself" in shown)
            (project.path.parent / "install").touch()
            wait_for(
                lambda: b"Reading the [bold] parser and all of the files that it imports" in shown and b"$1.20" in shown
            )
        finally:
            for gate in ("install", "agent"):
                (project.path.parent / gate).touch()
    os.close(screen)
    assert run.returncode == 0


@pytest.mark.slow
def test_a_run_whose_reader_has_gone_finishes_and_exits_0(project):
    project.init(table("A | One | —"), agent="touch A").commit()
    reader, writer = os.pipe()
    os.close(reader)
    with os.fdopen(writer) as closed:
        assert subprocess.run([BIN / "swamr", "run"], cwd=project.path, stdout=closed, stderr=closed).returncode == 0
    assert project.statuses() == {"A": "completed"}
