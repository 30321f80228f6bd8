"""Putting an item into the inbox: it is written under a hidden name, and appears whole."""

import errno
import os
import shutil
from collections.abc import Mapping, Sequence
from pathlib import Path

from swamr.errors import SwamrError
from swamr.files import sync, sync_folder, write_atomic
from swamr.inbox import items


def check(source: Path, inbox: Path) -> None:
    """Refuse what could not be copied."""
    real = Path(os.path.realpath(source))
    if problem := items.flaw(real):
        raise SwamrError(f"cannot drop {source}: {problem}")
    if inbox.resolve().is_relative_to(real):
        raise SwamrError(f"cannot drop {source}: the inbox lies within it; name the files that the task needs")


def publish(inbox: Path, name: str, sources: Sequence[Path], files: Mapping[str, bytes], ignored: list[str]) -> Path:
    """Make one item of copies of `sources`, and of `files`. It is always a folder, which no rename can overwrite."""
    names = [*files, *map(name_of, sources)]
    if twice := next((name for name in names if names.count(name) > 1), None):
        raise SwamrError(f"two parts of the item would be called {twice}; rename one")
    draft = inbox / f".{os.urandom(6).hex()}.tmp"
    try:
        draft.mkdir()
        for source in sources:
            if source.is_dir():
                target = draft if len(names) == 1 else draft / name_of(source)
                shutil.copytree(source, target, symlinks=True, copy_function=_copy, dirs_exist_ok=True)
            else:
                _copy(str(source), str(draft / name_of(source)))
        for file_name, data in files.items():
            write_atomic(draft / file_name, data)
        return _reveal(draft, name, ignored)
    except BaseException:
        shutil.rmtree(draft, ignore_errors=True)
        raise


def name_of(source: Path) -> str:
    return Path(os.path.abspath(source)).name  # noqa: PTH100 (`resolve` would give a link's target)


def _copy(source: str, target: str) -> None:
    with Path(shutil.copy2(source, target)).open("rb") as file:
        sync(file.fileno())


def _reveal(draft: Path, name: str, ignored: list[str]) -> Path:
    item = draft.with_name(name)
    while True:
        if not items.left_alone(item.name, ignored) and not os.path.lexists(item):
            try:
                draft.rename(item)
            except OSError as error:
                if error.errno not in (errno.ENOTEMPTY, errno.EEXIST, errno.ENOTDIR):
                    raise
            else:
                sync_folder(item.parent)
                return item
        item = draft.with_name(f"{items.slug(name)}-{os.urandom(3).hex()}")
