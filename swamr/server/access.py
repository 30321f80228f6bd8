"""Who is calling: keys, tokens, and the member that they stand for."""

import asyncio
import hmac
from collections.abc import Callable
from dataclasses import dataclass
from typing import Annotated, Concatenate, ParamSpec, TypeVar
from urllib.parse import unquote

from fastapi import Depends, Request
from fastapi.concurrency import run_in_threadpool
from fastapi.security import HTTPBearer

from swamr.board import event_posts, members
from swamr.board.caller import Board, Caller, Step
from swamr.board.errors import UnauthorizedError
from swamr.board.requests import DEFAULT_HUB, checked_name
from swamr.server.batches import Batches

Arguments = ParamSpec("Arguments")
Result = TypeVar("Result")


@dataclass(frozen=True)
class Access:
    """The rules of entry to one server."""

    operator_token: str
    join_token: str | None = None
    allow_rejoin: bool = False
    public: bool = False
    """Whether it listens on more than loopback."""
    hosts: frozenset[str] = frozenset()
    """Names, besides localhost, by which it may be addressed."""

    def is_operator(self, credential: str) -> bool:
        return hmac.compare_digest(credential.encode(), self.operator_token.encode())

    def is_token(self, credential: str) -> bool:
        joins = self.join_token is not None and hmac.compare_digest(credential.encode(), self.join_token.encode())
        return joins or self.is_operator(credential)


@dataclass(frozen=True)
class RequestContext:
    board: Board
    access: Access
    batches: Batches
    hub: str
    credential: str
    acting_as: str | None

    async def run(
        self, rule: Callable[Concatenate[Caller, Arguments], Result], *args: Arguments.args, **kwargs: Arguments.kwargs
    ) -> Result:
        """Check the caller's key and apply a rule in their name, all in one trip to a thread."""
        return await asyncio.get_running_loop().run_in_executor(None, lambda: rule(self.caller(), *args, **kwargs))

    async def run_long(
        self, rule: Callable[Concatenate[Caller, Arguments], Result], *args: Arguments.args, **kwargs: Arguments.kwargs
    ) -> Result:
        """The same for a rule that may wait for QA or git, on other threads, so that quick requests never queue."""
        return await run_in_threadpool(lambda: rule(self.caller(), *args, **kwargs))

    async def run_batched(
        self,
        rule: Callable[Concatenate[Caller, Arguments], Step[Result]],
        *args: Arguments.args,
        **kwargs: Arguments.kwargs,
    ) -> Result:
        """The same for the frequent writes, which share their commits."""
        return await self.batches.submit(lambda: (caller := self.caller(), rule(caller, *args, **kwargs)))

    def caller(self) -> Caller:
        if not self.credential:
            raise UnauthorizedError("send your key as `Authorization: Bearer KEY`; POST /api/register gives one")
        if self.access.is_operator(self.credential):
            caller = members.caller_for(self.board, checked_name(self.hub), self.acting_as and unquote(self.acting_as))
        else:
            caller = members.authenticate(self.board, self.hub, self.credential)
        if caller.hub == DEFAULT_HUB:
            event_posts.catch_up(self.board)
        return caller


class _Bearer(HTTPBearer):
    """One dependency that is also the document's security scheme: FastAPI's cost for a request is by the dependency."""

    async def __call__(self, request: Request, hub: str) -> RequestContext:  # type: ignore[override]
        state = request.app.state
        return RequestContext(
            state.board, state.access, state.batches, hub, credential(request), request.headers.get("swamr-as") or None
        )


def credential(request: Request) -> str:
    scheme, _, value = request.headers.get("authorization", "").partition(" ")
    return value.strip() if scheme.lower() == "bearer" else ""


Authenticated = Annotated[
    RequestContext, Depends(_Bearer(scheme_name="key", description="A member's key or the operator's token."))
]
