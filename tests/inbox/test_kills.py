"""`kill -9` between any two steps of taking, moving and landing."""

from itertools import count

import pytest

from tests.inbox.harness import COPY, Box, agent_json
from tests.support import Project

# The real command, killed just before the Nth rename, removal of a folder or git command that matches a pattern.
DOOMED = """
import os, re, signal, sys
from swamr.cli import main

pattern, left = sys.argv[1], [int(sys.argv[2])]

def hook(event, args):
    if event in ("os.rename", "os.rmdir", "subprocess.Popen") and re.search(pattern, f"{event} {args[:2]}"):
        left[0] -= 1
        if not left[0]:
            os.kill(os.getpid(), signal.SIGKILL)

sys.addaudithook(hook)
sys.argv[1:] = ["daemon", "--once"]
main()
"""
EVERY_STEP = r"^os\.\w+ .*/swamr/(tasks|state)|merge-tree|commit-tree|update-ref|read-tree"
TEXTS = {"file": "bare", "folder": "wrapped"}


def killed_at(box, pattern, number):
    script = box.project.write("../doomed.py", DOOMED)
    done = box.project.swamr(pattern, number, script=script, code=None)
    assert done.returncode in (0, -9), done.stderr
    return done.returncode == -9


def with_two_items(box):
    box.set_up(COPY, inbox="inbox_settle_seconds = 0\nkeep_finished = 1")
    box.put("file", TEXTS["file"])
    (box.inbox / "folder" / ".agent").mkdir(parents=True)
    (box.inbox / "folder" / ".agent" / "result.json").write_text("theirs")
    (box.inbox / "folder" / "file").write_text(TEXTS["folder"])
    return box


def assert_recovers(box):
    assert box.drain().ok, box.said
    done = box.held("done")
    assert {folder.name.split("-")[1]: (folder / "file").read_text() for folder in done} == TEXTS
    assert [path.read_text() for path in box.tasks.glob("done/*/_producer_agent_dir_*/*")] == ["theirs"]
    assert sorted(box.landed()) == [folder.name for folder in done]
    assert {box.project.read(f"{folder.name}.txt") for folder in done} == set(TEXTS.values())
    assert {agent_json(folder, "integration.json")["status"] for folder in done} == {"merged"}
    assert sorted(box.tasks.glob("*/*")) == done


@pytest.mark.slow
@pytest.mark.parametrize(
    ("pattern", "number"),
    [
        ("rename.*/inbox/", 2),
        ("rename.*state.json'", 1),
        ("rename.*taking.*/running/", 1),
        ("rmdir.*taking", 1),
        ("rename.*/done/", 1),
        ("read-tree.*'-u'", 1),
        ("rename.*/done/.*/done/.*integration.json", 1),
    ],
)
def test_a_kill_at_a_main_step_loses_nothing_and_lands_nothing_twice(box, pattern, number):
    assert killed_at(with_two_items(box), pattern, number)
    assert_recovers(box)


@pytest.mark.parametrize("pattern", ["rename.*state.json'", "rename.*taking.*/running/"])
def test_a_kill_does_not_undo_moving_a_folder_back(box, pattern):
    box.set_up('test "$SWAMR_ATTEMPT" != 1 && ' + COPY, "[run]\nmax_attempts = 1")
    box.put("job")
    box.drain()
    box.move_back(folder := box.only("failed"))
    assert killed_at(box, pattern, 1)
    assert box.drain().ok and box.landed() == [folder.name]


@pytest.mark.slow
@pytest.mark.timeout(1800)
def test_a_kill_at_every_step(tmp_path):
    for number in count(1):
        box = with_two_items(Box(Project(tmp_path / str(number))))
        if not killed_at(box, EVERY_STEP, number):
            break
        assert_recovers(box)
    assert number > 20
