"""The git store."""

from fastapi import Request, Response
from fastapi.responses import PlainTextResponse

from swamr.board import dag
from swamr.board.models import Commit
from swamr.server.access import Authenticated
from swamr.server.board.routing import Count, Filter, Id, hub_router

_BUNDLE = {"content": {"application/octet-stream": {"schema": {"type": "string", "format": "binary"}}}}

router = hub_router("git")


@router.post("/git/push", status_code=201, openapi_extra={"requestBody": _BUNDLE})
async def push(context: Authenticated, request: Request) -> dict[str, list[str]]:
    # The key is checked before a large body is taken in.
    await context.run(lambda caller: None)
    return {"hashes": await context.run_long(dag.push, await request.body())}


@router.get("/git/fetch/{commit}", response_class=Response, responses={200: _BUNDLE})
async def fetch(context: Authenticated, commit: Id) -> Response:
    bundle = await context.run_long(dag.fetch, commit)
    name = {"Content-Disposition": f'attachment; filename="{commit[:12]}.bundle"'}
    return Response(bundle, headers=name, media_type="application/octet-stream")


@router.get("/git/diff/{old}/{new}", response_class=PlainTextResponse)
async def diff(context: Authenticated, old: Id, new: Id) -> Response:
    return PlainTextResponse(await context.run_long(dag.diff, old, new), headers={"X-Content-Type-Options": "nosniff"})


@router.get("/git/commits")
async def commits(context: Authenticated, member_filter: Filter = None, limit: Count = 50) -> list[Commit]:
    return await context.run(dag.recent, member_filter, min(limit, 200))


@router.get("/git/commits/{commit}")
async def one_commit(context: Authenticated, commit: Id) -> Commit:
    return await context.run(dag.find, commit)


@router.get("/git/commits/{commit}/children")
async def children(context: Authenticated, commit: Id) -> list[Commit]:
    return await context.run(dag.children, commit)


@router.get("/git/commits/{commit}/lineage")
async def lineage(context: Authenticated, commit: Id) -> list[Commit]:
    return await context.run(dag.lineage, commit)


@router.get("/git/leaves")
async def leaves(context: Authenticated) -> list[Commit]:
    return await context.run(dag.leaves)
