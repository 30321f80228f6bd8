"""Ways in which macOS differs. They are imitated here, so this is no proof that swamr works there."""

import errno
import fcntl
import os
from pathlib import Path

import psutil
import pytest

from swamr.files import write_atomic
from swamr.layout import Layout
from swamr.processes.tree import started_at


@pytest.mark.parametrize(("refused", "expected"), [(False, ["full"] * 2), (True, ["full", "plain"] * 2)])
def test_a_file_and_its_folder_are_synced_through_the_drives_cache(tmp_path, monkeypatch, refused, expected):
    calls = []

    def full_sync(descriptor, command):
        calls.append("full" if command == 51 else command)
        if refused:
            raise OSError(errno.ENOTSUP, "not supported")

    monkeypatch.setattr(fcntl, "F_FULLFSYNC", 51, raising=False)
    monkeypatch.setattr(fcntl, "fcntl", full_sync)
    monkeypatch.setattr(os, "fsync", lambda descriptor: calls.append("plain"))
    write_atomic(tmp_path / "file", b"x")
    assert calls == expected


def test_ids_that_differ_only_in_case_get_a_folder_each(tmp_path, monkeypatch):
    layout = Layout(tmp_path)
    (first := layout.task_dir("a")).mkdir(parents=True)
    monkeypatch.setattr(
        Path, "exists", lambda path: path.name.lower() in [p.name.lower() for p in path.parent.iterdir()]
    )
    (second := layout.task_dir("A")).mkdir()
    assert (layout.task_dir("a").name, second.name[:2]) == ("a", "A-")
    first.rmdir()
    assert layout.task_dir("A") == second


def test_a_process_is_known_again_after_the_clock_was_corrected():
    process = psutil.Process()
    assert [started_at(process, process.create_time() + shift) for shift in (-1, 1, 60)] == [True, True, False]
