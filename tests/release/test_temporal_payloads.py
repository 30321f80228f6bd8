"""Workflows outlive an upgrade, and a run and its workers are not upgraded at the same moment."""

import json

import pytest

from tests.release import payloads
from tests.release.stored import lost, releases


@pytest.fixture(params=releases("temporal.json"), ids=lambda folder: folder.name)
def stored(request):
    return json.loads((request.param / "temporal.json").read_text())


def test_the_workflow_the_activity_and_the_queues_keep_their_names(stored):
    assert lost(stored["names"], payloads.NAMES) == []


def test_each_stored_payload_is_read_and_written_back_with_the_same_fields(stored):
    again = {kind: payloads.write(payloads.read(kind, value)) for kind, value in stored["payloads"].items()}
    assert lost(stored["payloads"], again) == []
