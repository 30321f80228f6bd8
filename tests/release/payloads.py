"""What passes between a run and its Temporal workers. As a script, it prints a sample of each payload."""

import json
import sys

from temporalio import workflow
from temporalio.converter import DataConverter

from swamr import Pipeline
from swamr.attempt.model import AttemptResult, AttemptSpec
from swamr.temporal.bundle import Assignment
from swamr.temporal.workflow import ACTIVITY, AttemptWorkflow, Heartbeat, WorkflowInput, queue_of

CONVERTER = DataConverter.default.payload_converter
WORKFLOW = workflow._Definition.must_from_class(AttemptWorkflow)
NAMES = {"workflow": WORKFLOW.name, "activity": ACTIVITY, "queue of codex": queue_of("codex")}
# Temporal stores the first group. The second travels through the git remote.
IN_TEMPORAL = {"workflow input": WorkflowInput, "workflow result": WORKFLOW.ret_type, "heartbeat": Heartbeat}
IN_GIT = {"assignment": Assignment, "spec": AttemptSpec, "result": AttemptResult}


def write(value):
    """The JSON that is sent for a value."""
    if isinstance(value, tuple(IN_GIT.values())):
        return json.loads(value.model_dump_json())
    return json.loads(CONVERTER.to_payload(value).data)


def read(kind, stored):
    if kind in IN_GIT:
        return IN_GIT[kind].model_validate_json(json.dumps(stored))
    return CONVERTER.from_payload(CONVERTER.to_payload(stored), IN_TEMPORAL[kind])


def samples(state):
    """No field has its default, so that a reader which ignores one cannot write the same value back."""
    commit, task = "c0ffee00" * 5, state.tasks["killed"]
    spec = AttemptSpec(
        attempt_id=task.history[-1].id,
        holder=task.lease.holder,
        slot=2,
        executor="codex",
        task=task,
        project=state.project,
        dependencies=[{"id": "landed", "description": "Land", "output_files": ["landed.txt"], "summary": "Done"}],
        workspace={"repository": "../product", "setup": ["make"], "copy_files": [".env"], "timeout_seconds": 60},
        qa={"commands": ["make test"], "reviewer": "gemini", "timeout_seconds": 90},
        persona="You write tests.",
        session="thread-1 0badcafe 12.000000",
        branch=task.branch,
        base=commit,
        subfolder="app",
        settings_files=["app/swamr/config.toml"],
        plan_file="app/plan.json",
        joining=True,
        template="prompts/drop.md",
        notes=["Amounts are in cents."],
        task_dir="/project/swamr/tasks/running/item",
    )
    failure = {"category": "rate_limited", "message": "429", "fault": "provider", "retry_at": "2026-01-02T03:04:05Z"}
    reply = {"failure": failure, "cancelled": True, "summary": "Half", "session": "s", "tokens": 12, "cost_usd": 0.5}
    result = AttemptResult(
        kind="delegated",
        message="Split in two",
        summary="Wrote the outline",
        reply={**reply, "review": reply},
        head=commit,
        files=["outline.md"],
        children=[{"id": "left", "description": "The left half", "body": "In full", "scope": ["left/"]}],
    )
    return {
        "workflow input": WorkflowInput("refs/swamr/key/attempt/in", commit, "refs/swamr/key/attempt/out", 60.0),
        "workflow result": commit,
        "heartbeat": Heartbeat("working", 6, "hello\n"),
        "assignment": Assignment(spec=spec, head=commit, private=["app/swamr/.local"]),
        "spec": spec,
        "result": result,
    }


if __name__ == "__main__":
    written = {kind: write(value) for kind, value in samples(Pipeline(sys.argv[1]).state()).items()}
    print(json.dumps({"names": NAMES, "payloads": written}, indent=1))
