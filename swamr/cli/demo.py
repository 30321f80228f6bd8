"""`swamr demo`: a real run of an example plan, in a scratch repository."""

import os
import shlex
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Annotated

import typer

from swamr.cli.common import show
from swamr.cli.run import finish, perform
from swamr.errors import SwamrError
from swamr.pipeline.api import Pipeline
from swamr.resources import EXAMPLES

_CONFIG = """\
[integration]
commands = ["python3 -m compileall -q ."]
"""


def demo(
    place: Annotated[Path | None, typer.Argument(metavar="FOLDER", help="By default, a new temporary folder.")] = None,
) -> None:
    """Build and check a small program from an example plan, in a scratch repository. It needs no agent."""
    from swamr.runner.context import Options
    from swamr.workspace.git import Git

    folder = (place or Path(tempfile.mkdtemp(prefix="swamr-demo-"))).resolve()
    folder.mkdir(parents=True, exist_ok=True)
    if any(folder.iterdir()):
        raise SwamrError(f"{folder} is not empty; name a new folder, or none")
    shutil.copyfile(EXAMPLES / "plans" / "demo.md", folder / "plan.md")
    (folder / ".gitignore").write_text("__pycache__/\n")
    (folder / "swamr").mkdir()
    (folder / "swamr" / "config.toml").write_text(_CONFIG)
    git = Git(folder, None)
    git("init", "--quiet", "--initial-branch=main")
    git("config", "user.name", "swamr demo")
    git("config", "user.email", "demo@example.invalid")
    git("add", "--force", ".")
    git("commit", "--quiet", "--no-gpg-sign", "--no-verify", "--message=Add the plan")
    program = "swamr" if shutil.which("swamr") else str(Path(sys.executable).with_name("swamr"))
    os.environ["PATH"] = os.pathsep.join([str(Path(sys.executable).parent), *os.get_exec_path()])

    show(f"Building {folder / 'plan.md'}. Its tasks have Run commands in place of an agent.")
    show("Each gets a workspace, is checked by its Verify command, and lands through the merge queue.\n")
    result, _ = perform(Pipeline.init(folder / "plan.md", folder / "swamr"), Options())
    finish(result)
    show(f"\n$ git log --oneline\n{git('log', '--oneline', '--no-color', '--no-decorate', '--no-show-signature')}")
    show("\n$ python3 -m wordstats sample.txt")
    subprocess.run([sys.executable, "-m", "wordstats", "sample.txt"], cwd=folder, check=True)
    show(f"\nLook around with: cd {shlex.quote(str(folder))} && {shlex.quote(program)} status")
