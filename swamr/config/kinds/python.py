"""Python projects. Each gets a `.venv` in its workspace, so the user's own environment is neither used nor changed."""

import configparser
import re
import shlex
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice
from pathlib import Path
from typing import Any

from swamr.config.kinds.kind import Kind, table, text

_ACTIVATE = ". .venv/bin/activate && "
_MANIFESTS = ("pyproject.toml", "setup.py", "requirements.txt")
# Of each list of names, the first that a project has is taken.
_FOR_TESTS = ("test", "tests", "testing", "dev", "develop", "development")
_REQUIREMENTS = ("requirements-{}.txt", "requirements_{}.txt", "{}-requirements.txt", "requirements/{}.txt")
_PYTEST_SETTINGS = ("pyproject.toml", "setup.cfg", "setup.py", "tox.ini", "requirements.txt")
_PYTEST_FILES = ("pytest.ini", "conftest.py", "tests/conftest.py")


def python(root: Path) -> Kind | None:
    tests = _tests(root)
    if (root / "uv.lock").is_file():
        # --frozen would install from a stale lock file without a word.
        options = "".join(f" {option}" for option in _uv_options(root))
        prefix = f"uv run --locked{options} "
        has_pytest = "pytest" not in tests or 'name = "pytest"' in text(root / "uv.lock")
        qa = prefix + ("" if has_pytest else "--with pytest ") + tests
        return Kind("uv.lock", "Python with uv", "uv", [qa], [f"uv sync --locked{options}"], prefix=prefix)
    if (root / "poetry.lock").is_file() or table(root / "pyproject.toml", "tool", "poetry"):
        return _poetry(root, tests)
    if manifest := next((name for name in _MANIFESTS if (root / name).is_file()), None):
        return _pip(root, manifest, tests)
    return None


def bare_tests(root: Path) -> Kind | None:
    """Tests with no manifest beside them."""
    if not (first := next(_test_files(root), None)):
        return None
    file, tests = str(first.relative_to(root)), _tests(root)
    if "pytest" in tests:
        return _pip(root, file, tests)
    return Kind(file, "Python", "python3", [tests.replace("python", "python3", 1)], [])


def _test_files(root: Path) -> Iterator[Path]:
    for pattern in ("test_*.py", "tests/**/test*.py", "test/**/test*.py", "tests/**/*_test.py"):
        yield from sorted(root.glob(pattern))


def _tests(root: Path) -> str:
    """pytest also runs unittest's tests, but not the other way round."""
    settings = [*(root / name for name in _PYTEST_SETTINGS), *_test_requirements(root)]
    if not (any((root / name).is_file() for name in _PYTEST_FILES) or any("pytest" in text(each) for each in settings)):
        if "django" in text(root / "manage.py"):
            return "python manage.py test"
        files = {path: text(path) for path in islice(_test_files(root), 200)}
        folders = {path.parent.relative_to(root) for path in files}
        only_unittest = all(
            "TestCase" in each and not re.search(r"(?m)pytest|^def test", each) for each in files.values()
        )
        if only_unittest and len(folders) == 1 and all(path.name.startswith("test") for path in files):
            folder = folders.pop()
            is_package = all((root / each / "__init__.py").is_file() for each in [folder, *folder.parents][:-1])
            return "python -m unittest" + ("" if is_package else f" discover -s {shlex.quote(str(folder))}")
    return "python -m pytest -q"


def _for_tests(groups: dict[str, Any]) -> str | None:
    """Of a project's extras or dependency groups, the one that its tests need."""
    names = [
        *(name for name in _FOR_TESTS if name in groups),
        *(name for name in groups if "pytest" in str(groups[name])),
    ]
    return next((name for name in names if "pytest" in str(groups[name])), next(iter(names), None))


def _extra(root: Path) -> str | None:
    if extra := _for_tests(table(root / "pyproject.toml", "project", "optional-dependencies")):
        return extra
    declared = re.search(r"extras_require(.*)", text(root / "setup.cfg") + text(root / "setup.py"), re.DOTALL)
    named = (
        name for name in _FOR_TESTS if declared and re.search(rf"""(?m)(^|["'(]){name}["']?\s*[=:]""", declared[1])
    )
    return next(named, None)


def _uv_options(root: Path) -> Iterator[str]:
    project = root / "pyproject.toml"
    settings = table(project, "tool", "uv")
    defaults = settings.get("default-groups", ["dev"])
    if "workspace" in settings:
        yield "--all-packages"
    if (
        (group := _for_tests(table(project, "dependency-groups")))
        and isinstance(defaults, list)
        and group not in defaults
    ):
        yield f"--group {shlex.quote(group)}"
    if extra := _extra(root):
        yield f"--extra {shlex.quote(extra)}"


def _poetry(root: Path, tests: str) -> Kind:
    project, is_locked = root / "pyproject.toml", (root / "poetry.lock").is_file()
    # Poetry would install into whichever environment is active.
    install = "env -u VIRTUAL_ENV -u CONDA_PREFIX POETRY_VIRTUALENVS_CREATE=true POETRY_VIRTUALENVS_IN_PROJECT=true "
    install += "poetry install --no-interaction"
    if group := _for_tests(table(project, "dependency-groups") | table(project, "tool", "poetry", "group")):
        install += f" --with {shlex.quote(group)}"
    if extra := _extra(root) or _for_tests(table(project, "tool", "poetry", "extras")):
        install += f" --extras {shlex.quote(extra)}"
    file = "poetry.lock" if is_locked else "pyproject.toml"
    # `poetry install` refuses a stale lock file, but makes a new one if a task has deleted it.
    commands = [f"test -f poetry.lock && {install}" if is_locked else install]
    return Kind(file, "Python with Poetry", "poetry", [_ACTIVATE + tests], commands, prefix=_ACTIVATE)


def _pip(root: Path, manifest: str, tests: str) -> Kind:
    project, extra = root / "pyproject.toml", _extra(root)
    install, wanted = ["python3 -m venv .venv && echo '*' > .venv/.gitignore"], []
    for path in [root / "requirements.txt", *_test_requirements(root)]:
        wanted += ["-r", str(path.relative_to(root))] if path.is_file() else []
    if (root / "setup.py").is_file() or table(project, "project") or table(project, "build-system"):
        wanted += ["-e", f".[{extra}]" if extra else "."]
    if group := _for_tests(table(project, "dependency-groups")):
        install.append(".venv/bin/pip install -q 'pip>=25.1'")  # The first with --group.
        wanted += ["--group", group]
    elif not (extra or _test_requirements(root)):
        wanted += _tox_dependencies(root)
    wanted += ["pytest"] if "pytest" in tests and "pytest" not in wanted else []
    install += [f".venv/bin/pip install -q {shlex.join(wanted)}"] if wanted else []
    return Kind(manifest, "Python with pip", "python3", [_ACTIVATE + tests], install, prefix=_ACTIVATE)


def _test_requirements(root: Path) -> list[Path]:
    paths = (root / pattern.format(name) for name in _FOR_TESTS for pattern in _REQUIREMENTS)
    return [path for path in paths if path.is_file()][:1]


def _tox_dependencies(root: Path) -> list[str]:
    """The plain requirements among them. The others hold options, substitutions or conditions of tox's own."""
    parser = configparser.ConfigParser(interpolation=None, inline_comment_prefixes="#")
    with suppress(configparser.Error):
        parser.read_string(text(root / "tox.ini"))
        lines = parser.get("testenv", "deps", fallback="").splitlines()
        return [line for line in lines if re.fullmatch(r"\w[\w.,\[\]<>=!~* -]*", line)]
    return []
