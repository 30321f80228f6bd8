"""`python stopper.py WHEN ARGS...` is `swamr ARGS...`, killed around its first change to the forge.

With `after`, it dies the moment that change is made, before it can note it. With `before`, it dies on the point of
making the next. So a series of such runs is killed at every step. Each change is added to the file that STEPS names.
"""

import os
import signal
import sys
from pathlib import Path

import httpx

from swamr.cli import main
from swamr.forge.remote import Remote

when, made = sys.argv.pop(1), []


def watch(owner, name, describe):
    original = getattr(owner, name)

    def watched(self, *args, **options):
        if not (step := describe(*args)):
            return original(self, *args, **options)
        if made:
            os.kill(os.getpid(), signal.SIGKILL)
        result = original(self, *args, **options)
        made.append(step)
        with Path(os.environ["STEPS"]).open("a") as steps:
            steps.write(f"{step}\n")
        if when == "after":
            os.kill(os.getpid(), signal.SIGKILL)
        return result

    setattr(owner, name, watched)


watch(httpx.Client, "send", lambda request: request.method != "GET" and f"{request.method} {request.url.path}")
watch(Remote, "push", lambda commit, branch: f"push {branch}")
main()
