"""A dropped item: its name, whether it is still changing, and making it safe for an agent. No link is followed."""

import os
import re
import stat
import unicodedata
from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path

from swamr.inbox.folders import REASON, RESERVED, is_folder, names_in

DEEPEST = 100

_STAMP = "%Y%m%dT%H%M%SZ"
_ID = re.compile(r"\d{8}T\d{6}Z-[a-z0-9-]+-[0-9a-f]{6}")


def new_id(name: str, now: datetime) -> str:
    stem = re.sub(r"(?<=.)\.[A-Za-z]\w{0,4}$", "", name)
    return f"{now.astimezone(UTC):{_STAMP}}-{slug(stem)}-{os.urandom(3).hex()}"


def taken_at(task_id: str) -> datetime | None:
    with suppress(ValueError):
        return datetime.strptime(task_id[:16], _STAMP).replace(tzinfo=UTC)
    return None


def slug(text: str) -> str:
    plain = "".join(c for c in unicodedata.normalize("NFKD", text[:200].casefold()) if not unicodedata.combining(c))
    return "-".join(re.findall(r"[a-z0-9]+", plain))[:40].rstrip("-") or "item"


def name_for_text(text: str) -> str:
    """A file name from the first words of a message, in whatever script. It becomes the task's title."""
    words = readable(text.strip().partition("\n")[0][:200]).replace("/", " ").lstrip(".~ ")
    return words[:60].strip() or "request"


def readable(name: str) -> str:
    """A file's name as one line of valid text."""
    text = os.fsencode(name).decode(errors="replace")
    return " ".join("".join(" " if unicodedata.category(c) == "Cc" else c for c in text).split()) or "(blank)"


def left_alone(name: str, suffixes: Sequence[str], beside: Collection[str] = ()) -> bool:
    """Hidden names, Office's lock files, our own notes, and downloads, with the empty file that Firefox puts by one."""
    return (
        name.startswith((".", "~$"))
        or (name.endswith(REASON) and bool(_ID.fullmatch(name.removesuffix(REASON))))
        or any(name.lower().endswith(suffix.lower()) or name + suffix in beside for suffix in suffixes if suffix)
    )


def change_since(item: Path, since: float, now: float) -> float | None:
    """The time of a change within the item after `since`, if there is one.

    This goes by ctime too, since `cp -p`, rsync and unzip give what they have just written its old mtime.
    """
    for _, status in _entries(item):
        if not isinstance(status, OSError):
            changed = max(status.st_ctime, status.st_mtime if status.st_mtime <= now else 0)
            if changed > since:
                return changed
    return None


def flaw(item: Path, *, but: Path | None = None) -> str | None:
    """Why no agent could read the item. Nothing within `but` is looked at."""
    for path, status in _entries(item, but):
        if isinstance(status, OSError):
            problem = f"cannot be read ({status.strerror})"
        elif stat.S_ISLNK(status.st_mode):
            continue
        elif not (stat.S_ISREG(status.st_mode) or stat.S_ISDIR(status.st_mode)):
            problem = "is a pipe, a socket or a device, and not a file; remove it"
        elif not (status.st_mode & 0o444 and os.access(path, os.R_OK)):
            problem = "cannot be read (Permission denied); make it readable"
        elif len(path.parts) - len(item.parts) > DEEPEST:
            problem = f"lies more than {DEEPEST} folders deep; pack the item in an archive"
        else:
            continue
        return f"{readable(str(path.relative_to(item)))[-200:] if path != item else 'it'} {problem}"
    return None


def make_safe(folder: Path, *, has_run: bool) -> str | None:
    """Make a task's folder safe, or say why it is unusable. Doing so twice changes nothing more."""
    ours = folder / RESERVED if has_run else None
    if problem := flaw(folder, but=ours):
        return problem
    try:
        if len(names := names_in(folder)) == 1 and (folder / names[0]).is_symlink():
            return f"{readable(names[0])} is a symbolic link, and none is followed out of an item; put a copy there"
        reserved = folder / RESERVED
        if os.path.lexists(reserved) and not (has_run and is_folder(reserved)):
            reserved.rename(folder / f"_producer_agent_dir_{os.urandom(4).hex()}")
        for path, status in list(_entries(folder, ours)):
            if not isinstance(status, OSError) and stat.S_ISLNK(status.st_mode) and _leads_out(path, folder):
                _replace_link(path)
    except OSError as error:
        return f"swamr cannot write in it ({error.strerror}); make it writable"
    return None


def _leads_out(link: Path, folder: Path) -> bool:
    """The folder is about to move, so a link that leaves it and comes back counts too."""
    spelled = Path(os.path.normpath(link.parent.relative_to(folder) / link.readlink()))
    inside = Path(os.path.realpath(link)).is_relative_to(os.path.realpath(folder))
    return spelled.is_absolute() or spelled.parts[:1] == ("..",) or not inside


def _replace_link(link: Path) -> None:
    note = link.with_name(f".{os.urandom(6).hex()}.tmp")
    note.write_bytes(b"This was a symbolic link out of the item, to: %s\n" % bytes(link.readlink()))
    note.replace(link)


def _entries(item: Path, but: Path | None = None) -> Iterator[tuple[Path, os.stat_result | OSError]]:
    """The item and all within it, each with its status or with what stood in the way of reading it."""
    stack = [item]
    while stack:
        path = stack.pop()
        try:
            yield path, (status := path.lstat())
            if stat.S_ISDIR(status.st_mode) and path != but:
                stack += path.iterdir()
        except OSError as error:
            yield path, error
