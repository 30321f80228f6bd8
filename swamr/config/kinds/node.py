"""JavaScript projects."""

import re
from pathlib import Path

from swamr.config.kinds.kind import Kind, table, text

# Each lock file, with its package manager and the install that fails if the file is stale.
_LOCKS = {
    "pnpm-lock.yaml": ("pnpm", "pnpm install --frozen-lockfile"),
    "yarn.lock": ("yarn", "yarn install --frozen-lockfile"),
    "bun.lock": ("bun", "bun install --frozen-lockfile"),
    "bun.lockb": ("bun", "bun install --frozen-lockfile"),
    "package-lock.json": ("npm", "npm ci"),
    "npm-shrinkwrap.json": ("npm", "npm ci"),
}
_UNLOCKED = {
    "npm": "npm install --no-package-lock",
    "pnpm": "pnpm install --no-lockfile",
    "yarn": "yarn install",
    "bun": "bun install --no-save",
}
_NAMES = {"npm": "Node.js with npm", "pnpm": "Node.js with pnpm", "yarn": "Node.js with Yarn", "bun": "Bun"}
# The script that `npm init` writes, and those that never end.
_NO_CHECK = re.compile(r"no test specified|--watch(All)?(?![\w=-])")


def node(root: Path) -> Kind | None:
    if not (root / "package.json").is_file():
        return None
    file, manager, install = _installer(root)
    scripts = {name: str(script) for name, script in table(root / "package.json", "scripts").items()}
    run = "bun run" if manager == "bun" else manager
    qa = []
    if "test" in scripts and not _NO_CHECK.search(scripts["test"]):
        # Create React App watches unless it takes itself to be in CI.
        qa = ["CI=true " * bool(re.search("react-scripts|craco|react-app-rewired", scripts["test"])) + f"{run} test"]
    elif name := next((name for name in ("test:ci", "test:run", "test:unit") if name in scripts), None):
        qa = [f"{manager} run {name}"]
    after_build = (f"{manager} run build", *qa) if qa and "build" in scripts else ()
    return Kind(file, _NAMES[manager], manager, qa, [install], after_build)


def _installer(root: Path) -> tuple[str, str, str]:
    """The file that decides, the package manager, and its command. `packageManager` settles between lock files."""
    declared = str(table(root / "package.json").get("packageManager")).partition("@")[0]
    locks = [name for name in _LOCKS if (root / name).is_file()]
    if not (lock := next((name for name in locks if _LOCKS[name][0] == declared), next(iter(locks), None))):
        manager = declared if declared in _UNLOCKED else "npm"
        return "package.json", manager, _UNLOCKED[manager]
    manager, install = _LOCKS[lock]
    if manager == "yarn" and "\n__metadata:" in text(root / lock):  # Yarn 2 and later.
        install = "yarn install --immutable"
    return lock, manager, install
