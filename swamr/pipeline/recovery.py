"""`swamr recover`: putting right a state.json that is damaged, out of date, or in conflict after a merge."""

from pathlib import Path

from swamr.config import Config
from swamr.errors import SwamrError, listed
from swamr.files import read_text, write_atomic
from swamr.pipeline import conflicts
from swamr.pipeline.derived import derive
from swamr.pipeline.merging import Merged, merge_states
from swamr.pipeline.state import State
from swamr.pipeline.store import Store, serialise, utc_now
from swamr.pipeline.validation import MAX_BYTES, NewerStateError, load_checked


def recover(store: Store, config: Config, *, accept: bool) -> str:
    """Merge all that can be read, or `accept` the file as it is. What is replaced is kept as a backup."""
    path = store.layout.state
    sides = None if accept else conflicts.in_index(path)  # Git is not called under the lock.
    with store.replacing(config) as replace:
        try:
            found = load_checked(path)
        except SwamrError as error:
            if accept or isinstance(error, NewerStateError):
                raise
            found, sides = None, sides or conflicts.between_markers(path)
        if sides:
            kept = _last_good(store)
            merged = merge_states(_following(kept, sides.ours), _following(kept, sides.theirs), sides.base)
            if kept and kept.is_same_plan(merged.state):
                merged = _with(merged, kept)
            backup = replace(merged.state, "Merged the two sides", path)
            lines = [f"Merged the two sides of {path}, task by task.", *_gains(sides.ours, sides.theirs, merged.state)]
            lines += [*merged.notes, *[f"The file as it was is kept as {backup}."] * bool(backup)]
            return "\n".join([*lines, "Now `git add` it, and finish the merge or the rebase."])
        if found and not store.stale_warning() and (accept or not _lacks_attempts(found, _last_good(store))):
            if found.revision and found.metrics.tasks_completed != store.read().metrics.tasks_completed:
                replace(found, "Counted the tasks again", path)  # Git has merged two sides with the same totals.
                return f"The tasks in {path} are sound, and its totals are now counted again."
            return f"Nothing to recover: {path} is sound and up to date."
        if found and accept:
            merged, done = Merged(found), f"Accepted revision {found.revision}"
        elif store.last_good.exists():
            merged = Merged(kept := load_checked(store.last_good))
            done = f"Restored revision {kept.revision}"
            if found and found.is_same_plan(kept):
                merged = _with(merged, _following(kept, found))
                if changed := _differing(merged.state, kept):
                    done += f", and merged in what the file had of {listed(changed, 20)}"
        else:
            raise SwamrError(f"there is no copy of {path} here; fix it, or restore it from git")
        backup = replace(merged.state, done, store.last_good if accept else path)
        return "\n".join([f"{done}." + (f" The other is kept as {backup}." if backup else ""), *merged.notes])


def merge_files(base: Path, ours: Path, theirs: Path) -> list[str]:
    """Be git's merge driver: write the result over `ours`, and return what a person must know."""
    texts = (read_text(path, MAX_BYTES) for path in (base, ours, theirs))
    merged = merge_states(*conflicts.from_texts(Path("state.json"), *texts))
    merged.state.revision += 1
    derive(merged.state, utc_now())
    write_atomic(ours, serialise(merged.state))
    return merged.notes


def take_progress(store: Store, config: Config, other: State, note: str) -> list[str]:
    """Merge in the attempts of another clone, and return the tasks that this changes. Our pull request stays."""
    if not _lacks_attempts(store.read(), other):
        return []
    with store.replacing(config) as replace:
        found = store.read()
        state = merge_states(found, other.model_copy(update={"pull_request": None})).state
        replace(state, note, store.layout.state)
    return _differing(state, found)


def _last_good(store: Store) -> State | None:
    try:
        return load_checked(store.last_good)
    except SwamrError:
        return None


def _following(kept: State | None, side: State) -> State:
    """A clone goes on with its own pull request. Another's comes by a merge, and its record is older than that."""
    own, found = kept and kept.pull_request, side.pull_request
    is_another = kept and own and found and own.mark != found.mark and kept.is_same_plan(side)
    return side.model_copy(update={"pull_request": own}) if is_another else side


def _with(merged: Merged, other: State) -> Merged:
    result = merge_states(merged.state, other)
    return Merged(result.state, list(dict.fromkeys([*merged.notes, *result.notes])))


def _lacks_attempts(found: State, kept: State | None) -> bool:
    """As after `git checkout --theirs`, when the other side's revision happens to be the higher."""
    if not (kept and kept.is_same_plan(found)):
        return False
    known = {attempt.id for task in found.tasks.values() for attempt in task.history}
    has_new = any(task.history and task.last_attempt_id not in known for task in kept.tasks.values())
    return has_new and bool(_differing(merge_states(found, kept).state, found))


def _differing(state: State, other: State) -> list[str]:
    def mark(task_id: str, side: State) -> object:
        return (task := side.tasks.get(task_id)) and (task.status, task.attempts, len(task.answers))

    return [task_id for task_id in state.tasks if mark(task_id, state) != mark(task_id, other)]


def _gains(ours: State, theirs: State, merged: State) -> list[str]:
    gains = {"our": _differing(merged, theirs), "their": _differing(merged, ours)}
    return [
        f"  From {whose} side: {listed((f'{task_id} ({merged.tasks[task_id].status})' for task_id in ids), 20)}"
        for whose, ids in gains.items()
        if ids and ours.is_same_plan(theirs)
    ]
