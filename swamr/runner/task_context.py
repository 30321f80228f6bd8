"""Gathering what an agent is told beyond its task: the plan's prose, the files that belong with it, the other tasks.

The plan is read from the user's checkout as it is now, so none of this is in state.json. Whatever cannot be read earns
a warning, and the attempt goes on without it.
"""

import hashlib
import os
from bisect import bisect_left
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING

from swamr.attempt.model import AttemptSpec
from swamr.attempt.task_context import Document, Passage, TaskContext
from swamr.errors import SwamrError
from swamr.files import MIB, digest, read_text
from swamr.landing.project import Project
from swamr.pipeline import companions, notes
from swamr.pipeline.picking import headline
from swamr.pipeline.state import UNDER_WAY, Source, State, Task
from swamr.workspace.git import literal

if TYPE_CHECKING:
    from swamr.plan.context import PlanContext

_MOST_NOTES = 20
_MOST_TITLES = 4
_MOST_FILES, _MOST_BYTES = 500, 20 * MIB
# The files of a folder that has more are not named one by one.
_FEW_FILES = 8


@dataclass(frozen=True)
class _Reading:
    context: "PlanContext"
    lines: dict[str, list[int]]
    """Where each task's steps stand now, by its id in the state."""


class TaskContexts:
    def __init__(self, project: Project, say: Callable[[str], None]) -> None:
        self._project, self._say = project, say
        self._warned: set[str] = set()
        self._reading: _Reading | None = None
        self._read_from: tuple[str, Source] | None = None
        self._listing: tuple[tuple[str, ...], list[str]] = (), []

    def read_ahead(self, state: State) -> None:
        """Use a wait to parse the plan, which the first task would otherwise wait for."""
        if (plan := companions.plan_of(self._project.layout.root, state)) and plan.is_file():
            self._read(state, plan)

    def of(self, state: State, spec: AttemptSpec) -> TaskContext:
        task, root = spec.task, self._project.layout.root
        context = TaskContext(notes=notes.latest(state, _MOST_NOTES), landed=self._landed(state, spec))
        plan = companions.plan_of(root, state) if task.origin != "drop" else None
        if task.origin != "drop":
            context.progress = _progress(state, task)
        others = companions.companions(root, plan, self._project.config.plan.context)
        if plan and plan.is_dir():
            source = state.tasks.get(task.parent or "", task).source
            plan, context.line = (plan / source, task.line) if source else (None, 0)
        elif plan and (reading := self._read(state, plan)):
            lines = reading.lines.get(task.parent or task.id, [])
            excerpt = reading.context.excerpt(lines)
            context.line, context.place = next(iter(lines), 0), excerpt.place
            context.passages = [Passage(**asdict(each)) for each in excerpt.passages]
            context.pointers = [Passage(**asdict(each)) for each in excerpt.pointers]
            context.on_order = [Passage(**asdict(each)) for each in excerpt.on_order]
            others += companions.referred_to(root, plan, excerpt.references)
        for problem in companions.problems(root, self._project.config.plan.context):
            self._warn(problem)
        paths = [plan] if plan and companions.is_reachable(root, plan) else []
        if plan and not (others or context.passages or state.project.description):
            others = companions.referred_to(root, root / "plan", ["README.md"])  # All there is to describe the project.
        documents = self._documents(spec, list(dict.fromkeys([*paths, *others])), plan)
        context.plan = documents.pop(plan, None) if plan else None
        context.documents = list(documents.values())
        return context

    def _read(self, state: State, path: Path) -> _Reading | None:
        """While the plan is in mid-edit, what was last read of it serves."""
        from swamr.pipeline.matching import is_same_plan, pair
        from swamr.plan import MAX_BYTES, read_plan
        from swamr.plan.context import PlanContext

        source, words = state.plan, self._project.config.plan.words
        with self._tolerating("agents are not told what the plan now says around their tasks"):
            if not source or not companions.is_reachable(self._project.layout.root, path):
                raise SwamrError(f"{path} is gone; restore it, or name its new place with `swamr init PLAN`")
            text = read_text(path, MAX_BYTES)
            if self._read_from != (text, source):
                self._read_from = text, source.model_copy()
                plan = read_plan(text, source.path, order="explicit", words=words, grain=source.grain)
                unedited = digest(text.encode()) == source.digest
                if not (unedited or is_same_plan(state, plan, source.path)):
                    raise SwamrError(f"{source.path} now holds another plan; restore it")
                # An earlier version may have seen other tasks in the same text.
                lines = {task.id: [task.line] for task in state.tasks.values() if unedited and task.line}
                for planned, task_id in pair(state, plan, "reader" if unedited else "edit"):
                    lines[task_id] = [step.line for step in planned.steps or [planned]]
                self._reading = _Reading(PlanContext(text, plan, words), lines)
        return self._reading

    def _documents(self, spec: AttemptSpec, paths: list[Path], plan: Path | None) -> dict[Path, Document]:
        """Each path as the agent will find it: in its working folder if that has the same content, else as a copy."""
        root, entries = self._project.root, self._contents(paths, plan)
        files = {path: content for entry in entries.values() for path, content in entry.items()}
        present = self._present(spec, {path: content for path, content in files.items() if path.is_relative_to(root)})
        top = Path(os.path.commonpath([root, *(path.parent for path in entries)]))
        documents = {}
        for path, entry in entries.items():
            copies = {} if entry.keys() <= present else {_name(each, top): content for each, content in entry.items()}
            name = _name(path, top if copies else root) + ("" if path in entry else "/")
            documents[path] = Document(name=name, copies=copies)
        return documents

    def _contents(self, paths: list[Path], plan: Path | None) -> dict[Path, dict[Path, bytes]]:
        entries: dict[Path, dict[Path, bytes]] = {}
        files_left, bytes_left = _MOST_FILES, _MOST_BYTES
        for path in paths:
            with self._tolerating(f"agents are not given {os.path.relpath(path)}"):
                files = list(islice(self._files_of(path), files_left + 1))
                size = sum(file.stat().st_size for file in files)
                if len(files) > files_left or size > bytes_left:
                    raise SwamrError(
                        f"a plan and its files may be {_MOST_FILES} files and {_MOST_BYTES // MIB} MiB in all; "
                        "name fewer in [plan] context"
                    )
                contents = {file: file.read_bytes() for file in files}
                few = len(files) <= _FEW_FILES and path != plan
                entries |= {file: {file: content} for file, content in contents.items()} if few else {path: contents}
                files_left, bytes_left = files_left - len(files), bytes_left - size
        return entries

    def _files_of(self, path: Path) -> Iterator[Path]:
        """Of a folder, all but hidden files, and the links that lead out of it."""
        if path.is_file():
            yield path
        for folder, folders, names in os.walk(path):
            folders[:] = sorted(name for name in folders if not name.startswith("."))
            files = (Path(folder, name) for name in sorted(names) if not name.startswith("."))
            yield from (file for file in files if file.is_file() and file.resolve().is_relative_to(path.resolve()))

    def _present(self, spec: AttemptSpec, files: dict[Path, bytes]) -> set[Path]:
        repository = self._project.repository
        if not (spec.branch and repository and files):
            return set(files)
        paths = {name: path for path in files for name in self._project.in_repository(path)}
        present, asked = set(), ("ls-tree", "-z", spec.base, "--", *literal(paths))
        if self._listing[0] != asked:  # Tasks that start together ask the same.
            self._listing = asked, repository.git.fields(*asked)
        for entry in self._listing[1]:
            description, _, name = entry.partition("\t")
            if name in paths and description.endswith(_blob_id(files[paths[name]], like=spec.base)):
                present.add(paths[name])
        return present

    def _landed(self, state: State, spec: AttemptSpec) -> dict[str, list[str]]:
        repository, since = self._project.repository, spec.task.base
        if not (repository and spec.branch and since and since != spec.base):
            return {}
        attempts = repository.landings(spec.base, since)
        landed = (task for task in state.tasks.values() if task.last_attempt_id in attempts)
        return {_title(task): task.output_files for task in landed}

    @contextmanager
    def _tolerating(self, consequence: str) -> Iterator[None]:
        try:
            yield
        except (SwamrError, OSError) as error:
            self._warn(f"{consequence}: {error}")

    def _warn(self, warning: str) -> None:
        if warning not in self._warned:
            self._warned.add(warning)
            self._say(f"warning: {warning}")


def _progress(state: State, task: Task) -> dict[str, list[str]]:
    """Of each kind, the tasks that stand nearest to this one in the plan, and then how many more there are."""
    tasks = state.in_order()
    at = next(place for place, each in enumerate(tasks) if each.id == task.id)
    groups: dict[str, list[int]] = {"done": [], "under_way": [], "later": []}
    for place, each in enumerate(tasks):
        if place != at and each.status != "skipped" and each.id != task.parent:
            # A task that starts on top of work which has yet to land finds that work in its folder.
            is_done = each.status == "completed" or each.id in task.stacked_on
            kind = "done" if is_done else "under_way" if each.status in UNDER_WAY else "later"
            groups[kind].append(place)
    progress = {}
    for kind, places in groups.items():
        start = bisect_left(places, at) - (0 if kind == "later" else _MOST_TITLES - 1)
        start = max(0, min(start, len(places) - _MOST_TITLES))
        more = [f"and {len(places) - _MOST_TITLES} more"] if len(places) > _MOST_TITLES else []
        if places:
            progress[kind] = [_title(tasks[place]) for place in places[start : start + _MOST_TITLES]] + more
    return progress


def _title(task: Task) -> str:
    return f"{task.id}: {headline(task.description, 100)}"


def _name(path: Path, folder: Path) -> str:
    """A file's name need not be valid Unicode, but a spec must be."""
    return os.fsencode(path.relative_to(folder)).decode(errors="replace")


def _blob_id(content: bytes, like: str) -> str:
    """What git calls this content, in a repository whose hashes are as long as `like`."""
    return hashlib.new("sha1" if len(like) == 40 else "sha256", b"blob %d\0" % len(content) + content).hexdigest()
