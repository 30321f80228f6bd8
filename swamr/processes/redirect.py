"""Keeping a workspace's commands from finding code in the user's checkout.

A search path or an editable install that names the checkout would have the checks judge files that do not land. So each
such place is exchanged for the same place in the workspace. A place where git tracks nothing, such as `.venv/bin`,
holds tools that the workspace may lack. It stays on the path, behind the workspace's own.
"""

import json
import os
import shutil
import subprocess
import threading
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import lru_cache
from pathlib import Path
from urllib.parse import unquote, urlsplit

SEARCH_PATHS = ("PATH", "PYTHONPATH", "NODE_PATH", "MYPYPATH", "RUBYLIB", "PERL5LIB", "CLASSPATH")
_STARTUP = Path(__file__).with_name("python_startup")
_LOOKING = threading.Lock()


@dataclass(frozen=True)
class Redirect:
    """`checkout` and `workspace` are the real paths of the two working trees."""

    checkout: Path
    workspace: Path
    _is_source: dict[Path, bool] = field(default_factory=dict, compare=False)

    def apply(self, command: Sequence[str], env: Mapping[str, str]) -> tuple[Sequence[str], Mapping[str, str]]:
        """The program itself is found as before, since an agent or a reviewer is the user's and not the task's."""
        changes = {
            name: os.pathsep.join(new for entry in env[name].split(os.pathsep) for new in self._in_place_of(entry))
            for name in SEARCH_PATHS
            if self.entries(env.get(name, ""))
        }
        if "PATH" in changes:
            command = [shutil.which(command[0], path=env["PATH"]) or command[0], *command[1:]]
        with _LOOKING:  # Slots start together, and would each fill the same caches.
            installs = self.editable_installs(env)
        if any(map(self.is_source, installs)):
            moves = {str(place): str(self._twin(place) if self.is_source(place) else place) for place in installs}
            rest = changes.get("PYTHONPATH", env.get("PYTHONPATH"))
            changes["PYTHONPATH"] = os.pathsep.join(filter(None, [str(_STARTUP), rest]))
            changes["SWAMR_EDITABLE"] = json.dumps(moves | {str(self.workspace): str(self.workspace)})
        return command, {**env, **changes}

    def entries(self, search_path: str) -> list[Path]:
        """Those of a search path that lie in the checkout."""
        return [place for entry in search_path.split(os.pathsep) if (place := self._in_checkout(entry))]

    def editable_installs(self, env: Mapping[str, str]) -> dict[Path, Path]:
        """Each folder of the checkout that a Python within reach imports from, with that Python's site-packages."""
        prefixes = [env.get("VIRTUAL_ENV"), env.get("CONDA_PREFIX"), *map(os.path.dirname, os.get_exec_path(env))]
        prefixes += [str(self.checkout / name) for name in (".venv", "venv")]
        found: dict[Path, Path] = {}
        for prefix in filter(None, dict.fromkeys(prefixes)):
            for site in _site_folders(prefix, _changed(f"{prefix}/lib")):
                for place in filter(None, map(self._in_checkout, _imported_from(site, _changed(site)))):
                    found.setdefault(place, site)
        return found

    def is_source(self, place: Path) -> bool:
        """Whether it holds files that git tracks, or links to such, as the node_modules of a monorepo does."""
        if place not in self._is_source:
            links = []
            with suppress(OSError):
                links = [path for pattern in ("*", "@*/*") for path in place.glob(pattern) if path.is_symlink()]
            places = filter(None, [place, *(self._in_checkout(str(link)) for link in links)])
            listing = ["git", "--literal-pathspecs", "ls-files", "--", *map(str, places)]
            env = {name: value for name, value in os.environ.items() if not name.startswith("GIT_")}
            done = subprocess.run(listing, cwd=self.checkout, env=env, capture_output=True, check=False)
            self._is_source[place] = bool(done.stdout)
        return self._is_source[place]

    def _in_place_of(self, entry: str) -> list[str]:
        if not (place := self._in_checkout(entry)):
            return [entry]
        return [str(self._twin(place))] + ([] if self.is_source(place) else [entry])

    def _in_checkout(self, entry: str) -> Path | None:
        """A relative entry starts from the command's folder, and so leads into the workspace already."""
        place = _real(entry)
        if place and place.is_relative_to(self.checkout) and not place.is_relative_to(self.workspace):
            return place
        return None

    def _twin(self, place: Path) -> Path:
        return self.workspace / place.relative_to(self.checkout)


# These three are cached because every command of every attempt asks.
@lru_cache(maxsize=1024)
def _real(entry: str) -> Path | None:
    return Path(os.path.realpath(entry)) if entry.startswith("/") and "\0" not in entry else None


@lru_cache(maxsize=256)
def _site_folders(prefix: str, changed: int) -> list[Path]:
    """The second pattern is for pyenv, which puts only its shims on PATH."""
    with suppress(OSError):
        return [site for under in ("", "versions/*/") for site in Path(prefix).glob(f"{under}lib/py*/*-packages")]
    return []


@lru_cache(maxsize=256)
def _imported_from(site: Path, changed: int) -> list[str]:
    return list(_editable_folders(site))


def _editable_folders(site: Path) -> Iterator[str]:
    """A .pth file names a folder or starts an import hook. For a hook, direct_url.json names the project (PEP 610)."""
    for file in site.glob("*.pth"):
        with suppress(OSError):
            lines = (line.strip() for line in os.fsdecode(file.read_bytes()).splitlines())
            folders = (os.path.normpath(site / line) for line in lines if line and not line.startswith(("#", "import")))
            yield from (folder for folder in folders if not Path(folder).is_relative_to(site))
    for file in site.glob("*.dist-info/direct_url.json"):
        with suppress(OSError, ValueError, LookupError, TypeError):
            origin = json.loads(file.read_bytes())
            if origin["dir_info"]["editable"]:
                yield unquote(urlsplit(origin["url"]).path)


def _changed(folder: str | Path) -> int:
    with suppress(OSError):
        return os.stat(folder).st_mtime_ns  # noqa: PTH116 (a Path for each is slow)
    return 0
