import asyncio

from swamr.pipeline.api import Pipeline
from swamr.server.dashboard import changes
from tests.support import table


def test_a_write_to_the_state_is_announced_without_waiting_for_the_pulse(project, monkeypatch):
    monkeypatch.setattr(changes, "PULSE_SECONDS", 3600)
    pipeline = Pipeline.init(project.write("plan.md", table("A | First | -")), project.path / "swamr")

    async def watch():
        stream = changes.changes(pipeline)
        await anext(stream)
        announced = asyncio.ensure_future(anext(stream))
        project.write("swamr/notes.txt", "of no interest")
        await asyncio.wait([announced], timeout=0.5)
        assert not announced.done()
        pipeline.skip("A")
        return await asyncio.wait_for(announced, 60)

    assert asyncio.run(watch()) == "look"
