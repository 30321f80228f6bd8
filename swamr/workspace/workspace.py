"""One slot's folder: a private clone, with the files that are copied into it and those that stay from task to task."""

import hashlib
import os
import posixpath
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from pathspec import GitIgnoreSpec

from swamr.config.run import Workspace as WorkspaceConfig
from swamr.files import delete
from swamr.workspace.agent_git import Position
from swamr.workspace.clone import Clone, pattern_for
from swamr.workspace.git import GitError, within
from swamr.workspace.installed import Installed
from swamr.workspace.source import Source

OWN_SUFFIX = ".swamr"
MANIFESTS = """
    package.json package-lock.json npm-shrinkwrap.json pnpm-lock.yaml pnpm-workspace.yaml yarn.lock .yarnrc.yml .npmrc
    bun.lock bun.lockb deno.json deno.lock pyproject.toml setup.py setup.cfg uv.lock poetry.lock pdm.lock pylock.toml
    Pipfile Pipfile.lock *requirements*.txt requirements*.lock requirements/*.txt constraints*.txt environment.yml
    Cargo.toml Cargo.lock go.mod go.sum Gemfile Gemfile.lock *.gemspec composer.json composer.lock mix.exs mix.lock
    pom.xml *.gradle *.gradle.kts Package.swift Package.resolved *.csproj packages.lock.json pubspec.yaml pubspec.lock
    .python-version .nvmrc .tool-versions .gitmodules
""".split()  # noqa: SIM905


@dataclass(frozen=True)
class Rules:
    """`private` are the repository's paths that are never committed, and `subfolder` is the project's root in it."""

    config: WorkspaceConfig
    private: tuple[str, ...] = ()
    subfolder: str = "."

    @property
    def stays_warm(self) -> bool:
        return bool(self.config.install or self.config.keep)

    @cached_property
    def keep(self) -> list[str]:
        """As gitignore patterns. One that names a path may do so from the project's root or the repository's."""
        patterns = [pattern.removeprefix("./") for pattern in self.config.keep]
        inner = [f"/{self.subfolder}/{each.lstrip('/')}" for each in patterns] if self.subfolder != "." else []
        return [*patterns, *inner]

    @cached_property
    def _keep_spec(self) -> GitIgnoreSpec:
        return GitIgnoreSpec.from_lines(self.keep)

    def is_kept(self, name: str) -> bool:
        return bool(self.keep) and self._keep_spec.match_file(name)


class Workspace:
    def __init__(self, source: Source, path: Path, rules: Rules) -> None:
        self.path, self.rules, self._source = path, rules, source
        self.own_dir = path.with_name(path.name + OWN_SUFFIX)
        self.clone = Clone(source, path, self.own_dir)
        self.copied: list[str] = []
        self.is_warm = False
        """Whether it holds anything from an earlier use."""
        self._known_inputs: tuple[str, str] | None = None
        self._installed: Installed | None = None
        self._installed_file = self.own_dir / "installed.json"

    def reset(self, position: Position) -> None:
        """Hold the commit's files, and nothing of an earlier task but what is meant to stay."""
        self.position = position
        installed, self._installed = Installed.load(self._installed_file), None
        try:
            if self.rules.config.install and installed:
                damaged = installed.damaged(self.path, self.rules.is_kept, remove_additions=True)
                self._installed = None if damaged else installed
            self.is_warm = bool(self.rules.keep) and self.clone.index.exists()
            self._check_out()
            if self._installed and self.needs_install():
                self._installed = None
                self._check_out()
            self.is_warm |= bool(self._installed)
        except (GitError, OSError):
            self.rebuild()

    def rebuild(self) -> None:
        """Start again from an empty folder. There must be no work in it that is not committed."""
        self.remove()
        self._check_out()

    def remove(self) -> None:
        delete(self.own_dir)
        delete(self.path)
        self.clone, self._installed, self.is_warm = Clone(self._source, self.path, self.own_dir), None, False

    @property
    def installed_roots(self) -> list[str]:
        return self._installed.roots if self._installed else []

    def damaged(self) -> str | None:
        """An installed file that is no longer as `install` left it."""
        return self._installed.damaged(self.path, self.rules.is_kept) if self._installed else None

    @property
    def was_installed(self) -> bool:
        """By any run, and whether or not that install still serves."""
        return self._installed_file.exists()

    def needs_install(self) -> bool:
        return bool(self.rules.config.install) and not (self._installed and self._installed.inputs == self._inputs())

    @contextmanager
    def installing(self) -> Iterator[None]:
        """Run the install commands in this block, straight after `reset`, and raise if they fail."""
        inputs = self._inputs()
        yield
        # A folder that was there before holds only `keep` paths and copied files, and `install` may have filled it.
        roots = self.clone.untracked() - {*self.copied}
        self._installed = Installed.survey(self.path, inputs, roots, self._is_not_installed)
        self._installed.save(self._installed_file)
        self._ignore_what_stays()

    def _is_not_installed(self, name: str) -> bool:
        return name in self.copied or self.rules.is_kept(name)

    def _check_out(self) -> None:
        if not self._installed:
            self._installed_file.unlink(missing_ok=True)
        self.clone.check_out(self.position, self.installed_roots, self.rules.keep)
        self._copy_files()
        self._ignore_what_stays()

    def _ignore_what_stays(self) -> None:
        """Where the project does not ignore its `.venv`, that is still no part of any task's work."""
        folders = self._installed.folders() if self._installed else []
        self.clone.ignore([*self.rules.keep, *map(pattern_for, folders)])

    def _inputs(self) -> str:
        digest = hashlib.sha256(os.fsencode(repr((self.rules.config.install, str(self.path), self._tracked_inputs()))))
        for name in self.copied:
            digest.update((self._source.repository.root / name).read_bytes())
        return digest.hexdigest()

    def _tracked_inputs(self) -> str:
        """Matching the globs against every file is slow in a large repository, so it is done once for a commit."""
        config, subfolder, commit = self.rules.config, self.rules.subfolder, self.position.commit
        if not self._known_inputs or self._known_inputs[0] != commit:
            if config.install_inputs is None:
                globs = [*(f"**/{name}" for name in MANIFESTS), *self.clone.links()]
            else:
                globs = [posixpath.normpath(f"{at}/{g}") for g in config.install_inputs for at in (".", subfolder)]
            pathspecs = (f":(glob){glob}" for glob in globs)
            self._known_inputs = commit, self.clone.git("ls-files", "--stage", "--", *pathspecs) if globs else ""
        return self._known_inputs[1]

    def _copy_files(self) -> None:
        repository, globs = self._source.repository, [f":(glob){glob}" for glob in self.rules.config.copy_files]
        found = repository.git.fields("ls-files", "-z", "--others", "--", *globs) if globs else []
        names = [name for name in found if (repository.root / name).is_file() and not within(name, self.rules.private)]
        self.copied = [name for name in names if self.rules.is_kept(name) or not os.path.lexists(self.path / name)]
        for name in self.copied:
            (self.path / name).parent.mkdir(parents=True, exist_ok=True)
            (self.path / name).unlink(missing_ok=True)
            shutil.copy2(repository.root / name, self.path / name)
