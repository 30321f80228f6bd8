"""A project's first config.toml, with commands suggested for the kinds of project that its folder shows."""

import json
import re
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from swamr.files import MIB, write_atomic
from swamr.layout import Layout
from swamr.resources import render


class Kind(NamedTuple):
    file: str
    """The file that identifies it."""
    name: str
    qa: list[str]
    setup: list[str]


_VENV = "python3 -m venv .venv"
_PYTEST = ".venv/bin/python -m pytest -q"

# Of each family, the first whose file exists is taken.
_FAMILIES = [
    [
        Kind("uv.lock", "Python with uv", ["uv run pytest -q"], ["uv sync"]),
        Kind("poetry.lock", "Python with Poetry", ["poetry run pytest -q"], ["poetry install"]),
        Kind("pyproject.toml", "Python", [_PYTEST], [_VENV, ".venv/bin/pip install -q -e . pytest"]),
        Kind("setup.py", "Python", [_PYTEST], [_VENV, ".venv/bin/pip install -q -e . pytest"]),
        Kind("requirements.txt", "Python", [_PYTEST], [_VENV, ".venv/bin/pip install -q -r requirements.txt pytest"]),
    ],
    [
        Kind("pnpm-lock.yaml", "Node.js with pnpm", ["pnpm test"], ["pnpm install --frozen-lockfile"]),
        Kind("yarn.lock", "Node.js with Yarn", ["yarn test"], ["yarn install"]),
        Kind("bun.lock", "Bun", ["bun run test"], ["bun install"]),
        Kind("package-lock.json", "Node.js with npm", ["npm test"], ["npm ci"]),
        Kind("package.json", "Node.js", ["npm test"], ["npm install"]),
    ],
    [Kind("Cargo.toml", "Rust", ["cargo test"], ["cargo fetch"])],
    [Kind("go.mod", "Go", ["go vet ./...", "go test ./..."], ["go mod download"])],
    [Kind("gradlew", "Gradle", ["./gradlew check"], []), Kind("pom.xml", "Maven", ["mvn -q verify"], [])],
    [Kind("Gemfile", "Ruby", ["bundle exec rake"], ["bundle install"])],
    [Kind("composer.json", "PHP", ["vendor/bin/phpunit"], ["composer install"])],
    [Kind("mix.exs", "Elixir", ["mix test"], ["mix deps.get"])],
    [Kind("Package.swift", "Swift", ["swift test"], [])],
    [Kind("CMakeLists.txt", "CMake", ["cmake --build build", "ctest --test-dir build"], ["cmake -B build"])],
]


def kinds(root: Path) -> list[Kind]:
    """The kinds of project in a folder. A Makefile's `test` target covers them all, so it replaces their QA."""
    found = list(_by_file(root))
    makefile = root / "Makefile"
    if makefile.is_file():
        with makefile.open("rb") as file:
            if re.search(rb"(?m)^test *:(?!=)", file.read(MIB)):
                return [*(kind._replace(qa=[]) for kind in found), Kind("Makefile", "Make", ["make test"], [])]
    return found


def _by_file(root: Path) -> Iterator[Kind]:
    for family in _FAMILIES:
        yield from [kind for kind in family if (root / kind.file).is_file()][:1]


def write_config(layout: Layout) -> None:
    """Write config.toml unless there is one. All of it is commented out, so nothing runs that nobody chose."""
    if layout.config.exists() or layout.config.is_symlink():
        return
    found = kinds(layout.root)
    qa = [command for kind in found for command in kind.qa] or ["make test"]
    setup = [command for kind in found for command in kind.setup]
    write_atomic(layout.config, render("config.toml", found=found, qa=json.dumps(qa), setup=json.dumps(setup)).encode())
