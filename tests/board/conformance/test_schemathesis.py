import subprocess

import pytest

from tests.board.servers import OPERATOR
from tests.support import BIN, table


@pytest.mark.slow
@pytest.mark.timeout(1200)
def test_no_request_made_from_the_openapi_document_gets_a_500(new_database, project, start):
    project.init(table("A | First |", "B | Second | A"))
    server = start(project.path, new_database())
    server.join("default", "ann")
    # Webhooks are registered but never fired: nobody in this hub has one.
    project.write(
        "schemathesis.toml",
        """
        [parameters]
        "path.hub" = "default"
        "body.hub_id" = "fuzzed"
        "query.wait" = 0
        """,
    )
    done = subprocess.run(
        [
            *(BIN / "schemathesis", "run", f"{server.url}/openapi.json", "--checks", "not_a_server_error"),
            *("--header", f"Authorization: Bearer {OPERATOR}", "--header", "Swamr-As: ann"),
            *("--phases", "coverage,fuzzing", "--max-examples", "5", "--seed", "1", "--request-timeout", "90"),
            *("--generation-database", "none", "--suppress-health-check", "all"),
        ],
        cwd=project.path,
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stdout[-6000:] + done.stderr
    assert server.client("default", OPERATOR).replay("2020-01-01"), "the requests got past the key check"
