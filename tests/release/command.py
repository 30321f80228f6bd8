"""Runs the `swamr` command many times in one process, which pays for its imports once.

As a script, it takes a JSON list of command lines, and prints what each of them printed with `--json`.
The command takes over signals and the garbage collector, so tests start this file and never import it.
"""

import io
import json
import runpy
import sys
from contextlib import redirect_stdout


def run_module(module, *args):
    """Do as `python -m MODULE ARGS`, and return the exit code and the output."""
    sys.argv = [module, *map(str, args)]
    with redirect_stdout(io.TextIOWrapper(io.BytesIO(), write_through=True)) as output:
        try:
            runpy.run_module(module, run_name="__main__")
        except SystemExit as end:
            return end.code or 0, output.buffer.getvalue().decode()
    return 0, output.buffer.getvalue().decode()


def swamr(*args):
    code, output = run_module("swamr", *args)
    if code:
        sys.exit(f"swamr {' '.join(map(str, args))} exited {code}\n{output}")
    return output


def documents(text):
    """The JSON values in a text: one, or one for each line."""
    try:
        return json.loads(text)
    except ValueError:
        return [json.loads(line) for line in text.splitlines()]


if __name__ == "__main__":
    print(json.dumps({line: documents(swamr(*line.split(), "--json")) for line in json.loads(sys.argv[1])}))
