"""Finished drop tasks that have left state.json: a line of JSON each, in a file for the day that their id begins with.

A line is on the disk before its task leaves the state. A kill in between only repeats the line, and the last counts.
"""

import json
from collections.abc import Iterable
from contextlib import suppress
from itertools import groupby
from pathlib import Path

from pydantic import ValidationError

from swamr.files import safe_name, sync, sync_folder
from swamr.layout import Layout
from swamr.pipeline.state import Task


def add(layout: Layout, tasks: Iterable[Task]) -> None:
    for path, of_one_day in groupby(tasks, lambda task: _path(layout, task.id)):
        path.parent.mkdir(exist_ok=True)
        with path.open("ab") as file:
            # Each line is begun, not ended, with a break, so that one which a full disk cut short spoils no other.
            file.write("".join(f"\n{task.model_dump_json()}" for task in of_one_day).encode())
            file.flush()
            sync(file.fileno())
        sync_folder(path.parent)


def find(layout: Layout, task_id: str) -> Task | None:
    start, found = f'{{"id":{json.dumps(task_id, ensure_ascii=False)},'.encode(errors="replace"), None
    with suppress(FileNotFoundError), _path(layout, task_id).open("rb") as file:
        for line in file:
            if line.startswith(start):
                with suppress(ValidationError):
                    found = Task.model_validate_json(line)
    return found


def _path(layout: Layout, task_id: str) -> Path:
    return layout.local / "archive" / f"{safe_name(task_id[:8])}.jsonl"
