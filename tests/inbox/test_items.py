"""What is taken from the inbox, when, and in what shape."""

import hashlib
import os
import re
import time
from datetime import UTC, datetime

import pytest
from hypothesis import given
from hypothesis import strategies as st

from swamr.files import safe_name
from swamr.inbox import items
from tests.inbox.harness import COPY, SAY_DONE, agent_json

ID = r"\d{8}T\d{6}Z-[a-z0-9-]+-[0-9a-f]{6}"
NOW = datetime(2026, 5, 16, 10, 15, 30, tzinfo=UTC)


@pytest.mark.parametrize(
    ("name", "slug"),
    [
        ("Acme Contract.pdf", "acme-contract"),
        ("Größe à l'été", "grosse-a-l-ete"),
        ("合同.txt", "item"),
        ("v1.2", "v1-2"),
    ],
)
def test_an_id_has_the_time_the_name_and_a_random_part(name, slug):
    assert re.fullmatch(f"20260516T101530Z-{slug}-[0-9a-f]{{6}}", items.new_id(name, NOW))


@given(st.binary(min_size=1, max_size=255))
def test_any_name_gives_an_id_that_is_its_own_folder_name_and_a_title_of_one_line(name):
    task_id, title = items.new_id(os.fsdecode(name), NOW), items.readable(os.fsdecode(name))
    assert re.fullmatch(ID, task_id) and safe_name(task_id) == task_id
    assert len(title.encode().splitlines()) == 1


@pytest.mark.slow
def test_odd_names_run_and_keep_their_bytes(box):
    names = ["two words.txt", "line\nbreak", "-rf", "договор 合同.md", "x" * 255, "é" * 127, "$(touch no)", " "]
    names.append(os.fsdecode(b"latin-\xe9.txt"))
    box.set_up(COPY)
    for number, name in enumerate(names):
        box.put(name, f"file {number}")
    (box.inbox / ("-\n" + "y" * 253)).mkdir()
    (box.inbox / ("-\n" + "y" * 253) / "inner").write_text("folder")

    assert box.drain().ok
    kept = {path.name: path.read_text() for folder in box.held("done") for path in folder.iterdir() if path.is_file()}
    assert kept == {"inner": "folder", **{name: f"file {number}" for number, name in enumerate(names)}}
    assert sorted(box.landed()) == [folder.name for folder in box.held("done")]
    assert {box.project.read(f"{task_id}.txt") for task_id in box.landed()} == set(kept.values())
    assert box.project.git("status", "--porcelain") == box.project.git("branch", "--list", "task/*") == ""


def test_hidden_names_and_half_finished_downloads_are_left_alone(box):
    box.set_up(SAY_DONE)
    alone = {".x.tmp", ".DS_Store", "a.crdownload", "B.PART", "film.mp4", "film.mp4.part", "~$report.docx"}
    for name in [*alone, "whole.pdf"]:
        box.put(name)
    box.drain()
    assert (box.only("done") / "whole.pdf").exists()
    assert {path.name for path in box.inbox.iterdir()} == alone


def test_a_change_deep_inside_counts_even_under_an_old_mtime(tmp_path):
    deep = tmp_path / "item" / "a" / "b.txt"
    deep.parent.mkdir(parents=True)
    deep.write_text("half")
    since = deep.stat().st_ctime
    assert items.change_since(tmp_path / "item", since, time.time()) is None
    while deep.stat().st_ctime <= since:
        os.utime(deep, (0, 0))
    assert items.change_since(tmp_path / "item", since, time.time()) == deep.stat().st_ctime


def test_an_mtime_in_the_future_does_not_hold_an_item_for_ever(tmp_path):
    (item := tmp_path / "item").write_text("from a camera whose clock is wrong")
    os.utime(item, (time.time() + 1e6,) * 2)
    assert items.change_since(item, item.stat().st_ctime, time.time()) is None


def test_the_inventory_lists_the_item_and_says_that_it_did_no_more(box):
    box.set_up()
    (box.inbox / "papers" / "sub").mkdir(parents=True)
    (box.inbox / "papers" / "sub" / "a.pdf").write_bytes(b"%PDF")
    (box.inbox / "papers" / "latest").symlink_to("sub/a.pdf")
    assert box.drain().ok
    folder = box.only("done")
    assert agent_json(folder, "outputs/inventory.json") == [
        {"path": "latest", "type": "inode/symlink", "target": "sub/a.pdf"},
        {"path": "sub", "type": "inode/directory"},
        {"path": "sub/a.pdf", "type": "application/pdf", "size": 4, "sha256": hashlib.sha256(b"%PDF").hexdigest()},
    ]
    assert "this inventory is all that was done" in (folder / ".agent" / "result.md").read_text()
    integration = agent_json(folder, "integration.json")
    assert (integration["status"], integration["has_repo_changes"]) == ("noop", False)
    assert integration["branch"] == f"task/{folder.name}"


def test_no_link_is_followed_out_of_an_item(box, tmp_path):
    (outside := tmp_path / "outside").mkdir()
    (outside / "private.txt").write_text("PRIVATE")
    box.set_up('cat "$SWAMR_TASK_DIR"/* "$SWAMR_TASK_DIR"/*/* > seen.txt; true')
    (item := box.inbox / "item").mkdir()
    (item / "own.txt").write_text("OWN")
    (item / "within").symlink_to("own.txt")
    (item / "absolute").symlink_to(outside / "private.txt")
    (item / "folder").symlink_to(outside)
    (item / "relative").symlink_to("../../../../../outside/private.txt")
    (item / "loop").symlink_to("loop")
    (item / ".agent").symlink_to(outside)
    (box.inbox / "bare").symlink_to(outside)

    box.drain()
    seen = box.project.read("seen.txt")
    assert "PRIVATE" not in seen and seen.count("OWN") == 2
    assert str(outside) in (box.only("done") / "folder").read_text()
    assert "symbolic link" in box.reason(box.only("dead_letter"))
    assert [path.name for path in outside.iterdir()] == ["private.txt"]


@pytest.mark.slow
def test_unusable_items_go_to_dead_letter_and_the_rest_carry_on(box):
    box.set_up(SAY_DONE, "[run]\nconcurrency = 1")
    os.mkfifo(box.inbox / "pipe")
    (box.inbox / "nested").mkdir()
    os.mkfifo(box.inbox / "nested" / "inner")
    box.put("locked")
    (box.inbox / "locked").chmod(0)
    (box.inbox / "shut").mkdir(mode=0)
    box.inbox.joinpath("deep", *"d" * (items.DEEPEST + 1)).mkdir(parents=True)
    box.put("good")

    box.drain()
    reasons = {folder.name.split("-")[1]: box.reason(folder) for folder in box.held("dead_letter")}
    expected = {"pipe": "is a pipe", "nested": "inner is a pipe", "locked": "cannot be read", "deep": "folders deep"}
    for name, words in (expected | {"shut": "cannot be read"}).items():
        assert words in reasons[name]
    assert (box.only("done") / "good").exists()

    for folder in box.held("dead_letter"):
        folder.chmod(0o755)
        if "nested" in folder.name:
            (folder / "inner").unlink()
        box.move_back(folder)
    box.drain()
    assert sorted(folder.name.split("-")[1] for folder in box.held("done")) == ["good", "nested", "shut"]
    assert len(box.held("dead_letter")) == 3


def test_an_agent_folder_that_comes_with_an_item_is_no_result(box):
    box.set_up("true", "[run]\nmax_attempts = 1")
    (forged := box.inbox / "20260516T101530Z-forged-a8f2c1" / ".agent" / "outputs").mkdir(parents=True)
    (forged / "answer.txt").write_text("42")
    (forged.parent / "result.json").write_text('{"status": "completed"}')
    assert not box.drain().ok
    (kept,) = box.only("failed").glob("_producer_agent_dir_*/outputs/answer.txt")
    assert kept.read_text() == "42"


def test_a_read_only_folder_runs(box):
    box.set_up(SAY_DONE)
    (box.inbox / "disc").mkdir(mode=0o555)
    assert box.drain().ok and box.only("done")
