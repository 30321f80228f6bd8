"""Who may change what. The import contracts in pyproject.toml hold the rest of the layering."""

import ast

from swamr.pipeline.state import Attempt, Task
from tests.support import ROOT

SOURCE = ROOT / "swamr"
FIELDS = {*Task.model_fields, *Attempt.model_fields}
MUTATORS = {"append", "extend", "insert", "remove", "pop", "clear", "sort", "update", "setdefault"}
STATES = {"state", "transaction.state"}
# `plan/` has tasks of its own, which are not yet in any state.
MAY_WRITE = (SOURCE / "pipeline", SOURCE / "plan")


def changed_places(tree):
    for node in ast.walk(tree):
        if isinstance(node, ast.Attribute | ast.Subscript) and not isinstance(node.ctx, ast.Load):
            yield node.value if isinstance(node, ast.Subscript) else node
        elif isinstance(node, ast.Call) and getattr(node.func, "attr", "") in MUTATORS:
            yield node.func.value
        elif isinstance(node, ast.Call) and getattr(node.func, "id", "") == "setattr":
            yield ast.Attribute(node.args[0], getattr(node.args[1], "value", "status"))


def writes_to_the_state(text):
    """Each place that changes a task, an attempt of one, the table of tasks, or a transaction's `dirty`."""
    found = []
    for place in changed_places(ast.parse(text)):
        if isinstance(place, ast.Attribute):
            owner = ast.unparse(place.value)
            is_task = any(word in owner for word in ("task", "child", "need", "parent", "history", "last"))
            is_task |= owner == "attempt" and place.attr in Attempt.model_fields
            if (is_task and place.attr in FIELDS) or place.attr == "dirty" or owner in STATES:
                found.append(ast.unparse(place))
    return found


def sources():
    return {path: path.read_text() for path in SOURCE.rglob("*.py")}


def test_only_the_pipeline_writes_a_task():
    outside = {path: text for path, text in sources().items() if not any(map(path.is_relative_to, MAY_WRITE))}
    assert {path.name: found for path, text in outside.items() if (found := writes_to_the_state(text))} == {}


def test_each_kind_of_write_is_noticed():
    for line in [
        "task.branch = None",
        "task.head, other = 1, 2",
        "task.unpriced += 1",
        "task.history[-1].outcome = 'failed'",
        "task.depends_on.append('A')",
        "state.tasks['A'].commit = None",
        "del transaction.state.tasks['A']",
        "setattr(task, name, 1)",
        "transaction.dirty = True",
    ]:
        assert writes_to_the_state(line), line


def test_only_one_file_creates_or_deletes_the_branches_of_tasks():
    callers = {
        str(path.relative_to(SOURCE))
        for path, text in sources().items()
        for node in ast.walk(ast.parse(text))
        if isinstance(node, ast.Attribute) and node.attr in ("create_branches", "delete_branches")
    }
    assert callers == {"landing/branches.py"}
