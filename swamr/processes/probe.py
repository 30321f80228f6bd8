"""Finding out whether a sandbox works. That its program is installed does not show it."""

import tempfile
from pathlib import Path

from swamr.errors import SwamrError
from swamr.processes.command import Control, run
from swamr.processes.sandbox import Sandbox

_SECONDS = 120
# A launcher that lost the exit code would make every check pass, so success here is not 0.
_SCRIPT = 'echo > started || exit; if test -w "$0"; then exit 41; else exit 40; fi'


def probe(sandbox: Sandbox) -> list[str]:
    """Run a command as a check is run, and return warnings. Raise SwamrError, with the cause, if that fails."""
    wrapper, kept = sandbox.config.wrapper, sandbox.read_only[0]
    with tempfile.TemporaryDirectory() as scratch, Control().inside(sandbox, Path(scratch)) as control:
        try:
            command, log = ["sh", "-c", _SCRIPT, str(kept)], Path(scratch, "log")
            done = run(command, cwd=Path(scratch), log=log, timeout=_SECONDS, control=control.for_checks())
        except (OSError, ValueError) as error:
            raise SwamrError(f"the sandbox cannot start: {error}; correct [sandbox] in the config") from error
        started = Path(scratch, "started").exists()
    if started and done.exit_code in (40, 41):
        return [f"commands in the sandbox can write to {kept}; check [sandbox]"] * (done.exit_code == 41)
    ending = f"did not end within {_SECONDS} s" if done.stopped else f"exited with {done.exit_code}"
    fix = (
        "[sandbox] wrapper must run the arguments that follow it, in the same folder, and pass on their exit code"
        if wrapper
        else "check that this user may make namespaces here, or name another launcher in [sandbox] wrapper"
    )
    said = f": {done.tail.strip()[-500:].rstrip('.')}" if done.tail.strip() else ""
    raise SwamrError(f"the sandbox cannot start: {sandbox.program} {ending}{said}; {fix}")
