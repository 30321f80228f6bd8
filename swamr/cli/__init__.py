"""The `swamr` command. Each command parses, calls and prints; the rules live below this package."""

import errno
import gc
import io
import os
import signal
import sys
from collections.abc import Callable
from types import ModuleType


def main(command: Callable[..., object] | None = None) -> None:
    # Imports make many objects and no garbage. Not searching them again and again is a tenth of `swamr next`.
    gc.disable()
    _without_pydantic_plugins()
    from swamr.cli.app import app
    from swamr.cli.common import say
    from swamr.errors import SwamrError

    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8", errors="replace")
    # Unwinding, where the default would just die, stops the QA commands that run in sessions of their own.
    for ending in (signal.SIGTERM, signal.SIGHUP):
        if signal.getsignal(ending) is not signal.SIG_IGN:  # As under nohup.
            signal.signal(ending, lambda number, _: sys.exit(128 + number))
    try:
        (command or app)(prog_name="swamr")
    except SwamrError as error:
        say(f"error: {error}")
        sys.exit(error.exit_code)
    except OSError as error:
        place = f"{os.fsdecode(error.filename)}: " if isinstance(error.filename, str | bytes | os.PathLike) else ""
        fix = "fix that and repeat the command"
        if error.errno == errno.EROFS and "SWAMR_SANDBOX" in os.environ:
            fix = "in the sandbox, an agent can change the project only with `swamr update`, `touch` and `board`"
        say(f"error: {place}{error.strerror or error}; {fix}")
        sys.exit(SwamrError.exit_code)
    finally:
        gc.freeze()


def _without_pydantic_plugins() -> None:
    """swamr uses none, and the search for them is another tenth of `swamr next`.

    PYDANTIC_DISABLE_PLUGINS would save only a third of that, and agents and the project's tests would inherit it.
    """
    loader = ModuleType("pydantic.plugin._loader")
    vars(loader)["get_plugins"] = tuple
    sys.modules.setdefault(loader.__name__, loader)
