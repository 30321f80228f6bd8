"""`swamr worker`."""

from pathlib import Path
from typing import Annotated

import typer

from swamr.cli.common import say
from swamr.cli.run import Trust


def worker(
    temporal: Annotated[str, typer.Option(metavar="HOST:PORT", help="The Temporal server.")],
    remote: Annotated[str, typer.Option(metavar="GIT_URL", help="The git remote that the coordinator uses.")],
    config: Annotated[Path, typer.Option(metavar="FILE", help="A config.toml with this machine's executors.")],
    workdir: Annotated[Path, typer.Option(metavar="DIR", help="A folder for this worker's clone and workspaces.")],
    slots: Annotated[int, typer.Option(metavar="N", min=1, max=1000, help="Parallel attempts.")] = 4,
    trust: Trust = False,
) -> None:
    """Run attempts on this machine for a `swamr run --temporal` on another machine."""
    from swamr.temporal.worker import work

    work(address=temporal, remote=remote, config_file=config, workdir=workdir, slots=slots, trust=trust, say=say)
