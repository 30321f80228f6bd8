import asyncio
from contextlib import closing

from sqlalchemy import exc, text

from swamr.board import work
from swamr.board.caller import SWAMR, Board, Seat
from swamr.board.locations import Place
from swamr.board.models import ClaimedError, ClaimResult
from swamr.server.batches import Batches


def test_a_refusal_in_a_batch_is_its_own_and_a_failed_commit_is_acknowledged_to_nobody(tmp_path):
    async def together(*jobs):
        batches = Batches()
        return await asyncio.gather(*(batches.submit(lambda job=job: job) for job in jobs), return_exceptions=True)

    with closing(Board(Place.find(tmp_path))) as board:
        sound, broken = Seat(board, "sound", SWAMR), Seat(board, "broken", SWAMR)
        claims = [(seat, work.claim(seat, "general", key, "")) for seat in (sound, broken) for key in "aab"]
        failure = (broken, lambda write: write.db.execute(text("INSERT INTO hubs DEFAULT VALUES")))
        outcomes = asyncio.run(together(*claims, failure))
        assert list(map(type, outcomes)) == [ClaimResult, ClaimedError, ClaimResult, *[exc.IntegrityError] * 4]
        assert [len(work.open_claims(seat)) for seat in (sound, broken)] == [2, 0]
