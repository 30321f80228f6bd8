"""Turn a plan into finished, checked, merged work by coding agents.

The names in `__all__` are the public interface; the modules below this package are not. They are imported on first
use, so that the command line pays only for what it needs.
"""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from swamr.api import NewTask, run
    from swamr.errors import ConflictError, SwamrError
    from swamr.pipeline.api import Pipeline
    from swamr.pipeline.results import Pick, Update
    from swamr.pipeline.state import State, Task
    from swamr.runner.run import RunResult

__all__ = ["ConflictError", "NewTask", "Pick", "Pipeline", "RunResult", "State", "SwamrError", "Task", "Update", "run"]

_HOMES = {
    "ConflictError": "errors",
    "SwamrError": "errors",
    "Pipeline": "pipeline.api",
    "Pick": "pipeline.results",
    "Update": "pipeline.results",
    "State": "pipeline.state",
    "Task": "pipeline.state",
    "NewTask": "api",
    "run": "api",
    "RunResult": "runner.run",
}


def __getattr__(name: str) -> object:
    if name not in _HOMES:
        raise AttributeError(f"module 'swamr' has no attribute {name!r}")
    return getattr(import_module(f"swamr.{_HOMES[name]}"), name)
