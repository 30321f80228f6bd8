"""The kinds of project that a folder's files show, each with the commands that install and test it. Nothing is run."""

import re
import shlex
from collections.abc import Iterator
from pathlib import Path

from swamr.config.kinds.kind import Kind, table, text
from swamr.config.kinds.node import node
from swamr.config.kinds.python import bare_tests, python

__all__ = ["Kind", "kinds"]

# Of each family, the first whose file exists is taken.
_FAMILIES = [
    # Go downloads what it needs and refuses a stale go.sum. `go mod download` would repair one out of sight.
    [Kind("go.mod", "Go", "go", ["go vet ./...", "go test ./..."], [], fallback=("go test ./...",))],
    [
        Kind("gradlew", "Gradle", "java", ["./gradlew check"], []),
        Kind("pom.xml", "Maven", "mvn", ["mvn -q verify"], []),
    ],
    [Kind("Gemfile", "Ruby", "bundle", ["bundle exec rake"], ["bundle install"])],
    [Kind("composer.json", "PHP", "composer", ["vendor/bin/phpunit"], ["composer install"])],
    [Kind("mix.exs", "Elixir", "mix", ["mix test"], ["mix deps.get"])],
    [Kind("Package.swift", "Swift", "swift", ["swift test"], [])],
    [Kind("CMakeLists.txt", "CMake", "cmake", ["cmake -B build", "cmake --build build", "ctest --test-dir build"], [])],
]
_NOT_PARTS = re.compile(
    r"[._].*|docs?|examples?|samples?|tests?|e2e|bench\w*|fuzz|vendor|third.party|node_modules|website"
)
_MOST_PARTS = 6


def kinds(root: Path) -> list[Kind]:
    """Those of the folder, and those of its parts, such as frontend/, that are in another language.

    A Makefile's `test` target covers them all, so it takes the place of their QA, which becomes its fallback.
    """
    own = dict(_by_family(root))
    parts = [
        _in_folder(kind, folder.name)
        for folder in sorted(root.glob("*/"))
        if folder.name.isprintable() and not (_NOT_PARTS.fullmatch(folder.name) or folder.is_symlink())
        for family, kind in _by_family(folder)
        if family not in own and not (folder / ".git").exists()
    ]
    found = [*own.values(), *parts[:_MOST_PARTS]] or list(filter(None, [bare_tests(root)]))
    for name in ("GNUmakefile", "makefile", "Makefile"):
        targets = re.findall(r"(?m)^(?:[\w-]+ +)*?(test|tests|check)(?: +[\w-]+)* *:(?!:*=)", text(root / name))
        if target := next((target for target in ("test", "tests", "check") if target in targets), None):
            usual = tuple(command for kind in found for command in kind.qa)
            if target == "check" and usual:  # Beside a known way to test, that one is as likely to be a linter.
                break
            qa = "".join(kind.prefix for kind in found) + f"make {target}"
            return [*(kind._replace(qa=[], fallback=()) for kind in found), Kind(name, "Make", "make", [qa], [], usual)]
    return found


def _by_family(root: Path) -> Iterator[tuple[int, Kind]]:
    others = (next((kind for kind in family if (root / kind.file).is_file()), None) for family in _FAMILIES)
    return ((family, kind) for family, kind in enumerate([python(root), node(root), _rust(root), *others]) if kind)


def _rust(root: Path) -> Kind | None:
    if not (root / "Cargo.toml").is_file():
        return None
    locked = " --locked" * (root / "Cargo.lock").is_file()
    test = f"cargo test{locked}" + " --workspace" * ("workspace" in table(root / "Cargo.toml"))
    return Kind("Cargo.toml", "Rust", "cargo", [test], [f"cargo fetch{locked}"], keep=("/target/",))


def _in_folder(kind: Kind, folder: str) -> Kind:
    there = f"cd {shlex.quote(f'./{folder}')} && "
    return kind._replace(
        file=f"{folder}/{kind.file}",
        qa=[there + command for command in kind.qa],
        install=[there + command for command in kind.install],
        fallback=tuple(there + command for command in kind.fallback),
        keep=tuple(f"/{folder}{path}" for path in kind.keep),
        prefix="",
    )
