import asyncio
from contextlib import closing

from sqlalchemy import exc, text

from swamr.board import work
from swamr.board.caller import SWAMR, Board, Caller
from swamr.board.locations import BoardPaths
from swamr.board.models import ClaimedError, ClaimResult
from swamr.server.batches import Batches


def test_a_refusal_in_a_batch_is_its_own_and_a_failed_commit_is_acknowledged_to_nobody(tmp_path):
    async def together(*jobs):
        batches = Batches()
        return await asyncio.gather(*(batches.submit(lambda job=job: job) for job in jobs), return_exceptions=True)

    with closing(Board(BoardPaths.find(tmp_path))) as board:
        sound, broken = Caller(board, "sound", SWAMR), Caller(board, "broken", SWAMR)
        claims = [(caller, work.claim(caller, "general", key, "")) for caller in (sound, broken) for key in "aab"]
        failure = (broken, lambda write: write.db.execute(text("INSERT INTO hubs DEFAULT VALUES")))
        outcomes = asyncio.run(together(*claims, failure))
        assert list(map(type, outcomes)) == [ClaimResult, ClaimedError, ClaimResult, *[exc.IntegrityError] * 4]
        assert [len(work.open_claims(caller)) for caller in (sound, broken)] == [2, 0]
