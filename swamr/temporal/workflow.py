"""What passes through Temporal. Running workflows outlive an upgrade, so names stay and new fields get defaults."""

from dataclasses import dataclass
from datetime import timedelta

from temporalio import workflow
from temporalio.common import RetryPolicy

ACTIVITY = "swamr-attempt"


@dataclass
class WorkflowInput:
    """Where a worker finds its attempt in the git remote, and where it is to put the result."""

    inbound_ref: str
    inbound_commit: str
    outbound_ref: str
    heartbeat_seconds: float
    submitted_ref: str = ""
    """Where to put the work as it enters QA, if later tasks may start on it then."""


@dataclass
class Heartbeat:
    """A heartbeat: how far the attempt is, the size of its log, and the log's last bytes, one character for each."""

    stage: str = "set-up"
    size: int = 0
    tail: str = ""
    submitted: str = ""
    """The commit of the work that is in QA, once the remote has it."""


def queue_of(executor: str) -> str:
    return f"swamr-{executor}"


@workflow.defn(name="swamr-attempt", sandboxed=False)
class AttemptWorkflow:
    @workflow.run
    async def run(self, workflow_input: WorkflowInput) -> str:
        """Return the commit that holds the result."""
        commit: str = await workflow.execute_activity(
            ACTIVITY,
            workflow_input,
            result_type=str,
            # Each command of an attempt has a limit of its own, which the worker's config may set. A worker that is
            # gone is noticed by its heartbeat, so this one is only a backstop.
            start_to_close_timeout=timedelta(days=30),
            heartbeat_timeout=timedelta(seconds=workflow_input.heartbeat_seconds),
            # Attempts are counted in state.json alone.
            retry_policy=RetryPolicy(maximum_attempts=1),
            cancellation_type=workflow.ActivityCancellationType.WAIT_CANCELLATION_COMPLETED,
        )
        return commit
