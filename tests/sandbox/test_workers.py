"""The sandbox on a Temporal worker."""

from pathlib import Path

import pytest
from pydantic import ValidationError

from swamr.config.sandbox import SandboxConfig
from swamr.temporal.bundle import Assignment, SandboxedAssignment
from tests.support import table
from tests.temporal.test_temporal import cluster  # noqa: F401

ON = "[sandbox]\nenabled = true\n"
AGENT = 'touch ~/outside; echo "${SWAMR_SANDBOX:-outside} $(cat ~/diary)" > $SWAMR_TASK_ID.txt'


@pytest.mark.external
def test_a_worker_uses_its_own_sandbox_and_refuses_a_run_that_asks_for_one_that_it_lacks(project, cluster, bubblewrap):  # noqa: F811
    (Path.home() / "diary").write_text("private")
    config = f'{ON}hidden = ["~/diary"]\nwritable = ["~"]\n[run]\nmax_setup_failures = 1'
    project.init(table("A | First | —", "B | Second | —"), config).commit()
    bare = cluster.worker("bare", AGENT)
    project.swamr("run", "--only", "A", *cluster.options, code=1)
    assert "this worker has none" in project.task("A")["blocked_reason"]
    bare.terminate()
    bare.wait()
    cluster.worker("confined", AGENT, settings=ON)
    project.swamr("run", "--only", "A", *cluster.options)
    project.configure()
    project.swamr("run", *cluster.options)
    assert (project.read("A.txt"), project.read("B.txt")) == ("1 \n", "1 private\n")
    assert not (Path.home() / "outside").exists()


def test_a_worker_that_knows_no_sandbox_cannot_read_an_order_that_needs_one():
    order = SandboxedAssignment.model_construct(needs_sandbox=SandboxConfig(enabled=True))
    assert not Assignment.model_fields.keys() & SandboxedAssignment.model_fields.keys()
    with pytest.raises(ValidationError):
        Assignment.model_validate_json(order.model_dump_json())
