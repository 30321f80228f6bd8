"""One set of rules, as the command lines of bubblewrap and of macOS's sandbox-exec."""

import os
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Literal

Access = Literal["read", "write", "none"]
Rules = Mapping[Path, Access]
"""Real paths that exist, parents first. The longest that matches decides, and all else may only be read."""

TMP = Path("/tmp")


def bubblewrap(rules: Rules, temporary: Path, empty: Path, needed: Iterable[Path], *, network: bool) -> list[str]:
    """`temporary` takes the place of /tmp. Of the real one, only the entries that hold something `needed` are seen.

    `empty` holds the `file` and the `folder` that cover what is hidden. /dev/null could not be opened in a file's
    place, which a reader of ~/.netrc may not survive.

    There is no --die-with-parent: a command that is stopped would lose its time to tidy up, and `Tree` ends it anyway.
    """
    # Root would keep its capabilities, and could undo the mounts. Other processes' variables are behind the new /proc.
    words = ["--unshare-user", "--unshare-pid", "--unshare-ipc", "--cap-drop", "ALL"]
    # Without this one, root cannot start a further sandbox inside, as Codex and Claude Code do for each command.
    words += ["--cap-add", "CAP_SETFCAP"] if os.geteuid() == 0 else []
    words += [] if network else ["--unshare-net"]
    words += ["--ro-bind", "/", "/", "--dev", "/dev", "--proc", "/proc", "--bind", str(temporary), str(TMP)]
    for entry in sorted({path.parts[2] for path in needed if path.parts[:2] == TMP.parts and path != TMP}):
        words += ["--ro-bind-try", f"{TMP}/{entry}", f"{TMP}/{entry}"]
    last: list[str] = []
    names = [str(path) for path in rules]
    for path, access in rules.items():
        if access == "write":
            words += ["--dev-bind" if path.is_relative_to("/dev") else "--bind", str(path), str(path)]
        elif access == "read":
            # Each mount takes time, and this one is needed only where another has covered it.
            if path != TMP and any(rules.get(parent, "read") != "read" for parent in path.parents):
                words += ["--ro-bind", str(path), str(path)]
        elif not path.is_dir():
            words += ["--ro-bind", str(empty / "file"), str(path)]
        elif any(other.startswith(f"{path}/") for other in names):
            # It needs room for the mount points inside it.
            words += ["--tmpfs", str(path)]
            last += ["--remount-ro", str(path)]
        else:
            words += ["--ro-bind", str(empty / "folder"), str(path)]
    return [*words, *last, "--"]


def seatbelt(rules: Rules, temporary: Path, *, network: bool) -> list[str]:
    """The last line of a profile that matches decides. Paths are parameters, so none needs quoting."""
    lines = ["(version 1)", "(allow default)", "(deny file-write*)", '(allow file-write* (subpath "/dev"))']
    forms: dict[Access, str] = {
        "write": "(allow file-read* file-write* {0})",
        "read": "(allow file-read* {0}) (deny file-write* {0})",
        "none": "(deny file-read* file-write* {0}) (deny network-outbound (remote unix-socket {0}))",
    }
    everything: Rules = {**rules, temporary: "write"}
    words = []
    for number, (path, access) in enumerate(everything.items()):
        words += ["-D", f"P{number}={path}"]
        lines.append(forms[access].format(f'(subpath (param "P{number}"))'))
    if not network:
        lines += ['(deny network-outbound (remote ip "*:*"))', '(allow network-outbound (remote ip "localhost:*"))']
    return [*words, "-p", "\n".join(lines)]
