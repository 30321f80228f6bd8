"""The git store: commits that members exchange as bundles. Each hub has a bare repository of its own."""

import hashlib
import os
import re
import subprocess
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from sqlalchemy import Select, exists, insert, literal, select

from swamr.board.caller import Caller
from swamr.board.errors import NotFoundError, TooLargeError
from swamr.board.models import Commit
from swamr.board.requests import BUNDLE_LIMIT
from swamr.board.schema import commits, parents
from swamr.errors import SwamrError
from swamr.files import MIB, locked

GIT_SECONDS = 120
DIFF_LIMIT = 8 * MIB
REF_LIMIT = 1000
PAGE = 1000


def _repository(caller: Caller) -> Path:
    return caller.board.git_dir / f"{hashlib.sha256(caller.hub.encode()).hexdigest()[:32]}.git"


def _environment(repository: Path) -> dict[str, str]:
    """None of the operator's git settings, so that no hook, filter or diff driver runs on what a member sent."""
    return {
        "PATH": os.environ.get("PATH", os.defpath),
        "GIT_DIR": str(repository),
        "GIT_CONFIG_GLOBAL": os.devnull,
        "GIT_CONFIG_NOSYSTEM": "1",
    }


def _git(repository: Path, *args: str, stdin: str = "") -> str:
    try:
        done = subprocess.run(
            ["git", "-c", "core.fsync=committed", *args],
            env=_environment(repository),
            input=stdin.encode(),
            capture_output=True,
            timeout=GIT_SECONDS,
        )
    except subprocess.TimeoutExpired as error:
        raise TooLargeError(f"git needed more than the limit of {GIT_SECONDS} seconds") from error
    if done.returncode:
        complaint = re.sub(r"'/[^']*'", "the body", done.stderr.decode(errors="replace"))
        raise SwamrError(f"git refused it: {' '.join(complaint.split())[:300]}")
    return done.stdout.decode(errors="replace")


@contextmanager
def _scratch(repository: Path) -> Iterator[Path]:
    """An empty repository that can see a hub's objects. What is done in it leaves the hub's own untouched."""
    with tempfile.TemporaryDirectory(dir=repository.parent, prefix="scratch-") as folder:
        scratch = Path(folder)
        _git(scratch, "init", "--bare", "--quiet", "--template=")
        (scratch / "objects/info/alternates").write_text(f"../../{repository.name}/objects\n")
        yield scratch


def push(caller: Caller, bundle: bytes) -> list[str]:
    """Store a bundle, index every commit in it, and return its tips. After a kill part way, a repeat finishes it."""
    repository = _repository(caller)
    repository.mkdir(parents=True, exist_ok=True)
    with locked(repository / "push.lock"), tempfile.NamedTemporaryFile(dir=repository) as file:
        _git(repository, "init", "--bare", "--quiet", "--template=")
        file.write(bundle)
        file.flush()
        try:
            tips = _unbundle(repository, file.name)
        except SwamrError as error:
            raise SwamrError(f"{error}; send what `git bundle create` wrote, with any history the hub lacks") from error
        new = ["rev-list", "--reverse", "--topo-order", "--no-commit-header", "--format=%H%x00%P%x00%<(500,trunc)%s"]
        _index(caller, _git(repository, *new, *tips, "--not", "--glob=refs/tips/*"))
        # The refs come last: they mark what is indexed, and keep it from git's garbage collection.
        _git(repository, "update-ref", "--stdin", stdin="".join(f"update refs/tips/{tip} {tip}\n" for tip in tips))
    return tips


def _unbundle(repository: Path, bundle: str) -> list[str]:
    heads = [line.partition(" ")[0] for line in _git(repository, "bundle", "unbundle", bundle).split("\n") if line]
    if not 0 < len(heads) <= REF_LIMIT:
        raise SwamrError(f"a bundle must have from 1 to {REF_LIMIT} refs")
    tips = list(dict.fromkeys(_git(repository, "rev-parse", *(f"{head}^{{commit}}" for head in heads)).split()))
    _git(repository, "rev-list", "--quiet", "--objects", *tips, "--not", "--glob=refs/tips/*")
    return tips


def _index(caller: Caller, log: str) -> None:
    records = [line.split("\0", 2) for line in log.split("\n") if line]
    pusher = {"hub_id": caller.hub, "member_id": caller.identity.member_id, "member_name": caller.identity.member_name}
    with caller.writing() as write:
        for start in range(0, len(records), PAGE):
            batch = {name: (above.split(), subject) for name, above, subject in records[start : start + PAGE]}
            known = select(commits.c.hash).where(commits.c.hub_id == caller.hub, commits.c.hash.in_(batch))
            for name in write.db.scalars(known).all():
                del batch[name]
            rows = [
                {**pusher, "hash": name, "parent_hash": next(iter(above), None), "message": subject.rstrip()}
                for name, (above, subject) in batch.items()
            ]
            edges = [{"parent": parent, "child": name} for name, (above, _) in batch.items() for parent in set(above)]
            if rows:
                write.db.execute(insert(commits).values(created_at=write.now), rows)
            if edges:
                write.db.execute(insert(parents).values(hub_id=caller.hub), edges)


def _load(caller: Caller, query: Select[*tuple[Any, ...]]) -> list[Commit]:
    with caller.reading() as db:
        return [Commit(**row) for row in db.execute(query.where(commits.c.hub_id == caller.hub)).mappings()]


def _newest(limit: int = PAGE) -> Select[*tuple[Any, ...]]:
    return select(commits).order_by(commits.c.seq.desc()).limit(limit)


def find(caller: Caller, prefix: str) -> Commit:
    """The commit whose hash starts so."""
    if not re.fullmatch(r"[0-9a-f]{4,64}", prefix):
        raise SwamrError(f"{prefix[:70]!r} is not a commit's hash; give 4 to 64 lower-case hex digits")
    found = _load(caller, select(commits).where(commits.c.hash >= prefix, commits.c.hash < f"{prefix}g").limit(2))
    if not found:
        raise NotFoundError(f"{caller.hub} has no commit {prefix}; push a bundle that holds it")
    if len(found) > 1:
        raise SwamrError(f"more than one commit starts with {prefix}; give more digits")
    return found[0]


def recent(caller: Caller, member_id: str | None, limit: int) -> list[Commit]:
    return _load(caller, _newest(limit).where(commits.c.member_id == member_id) if member_id else _newest(limit))


def children(caller: Caller, name: str) -> list[Commit]:
    below = select(parents.c.child).where(parents.c.hub_id == caller.hub, parents.c.parent == name)
    return _load(caller, _newest().where(commits.c.hash.in_(below)))


def leaves(caller: Caller) -> list[Commit]:
    return _load(
        caller, _newest().where(~exists().where(parents.c.hub_id == caller.hub, parents.c.parent == commits.c.hash))
    )


def lineage(caller: Caller, name: str) -> list[Commit]:
    """A commit, its first parent, and so on."""
    here = commits.c.hub_id == caller.hub
    link = [commits.c.hash, commits.c.parent_hash]
    line = select(*link, literal(1).label("depth")).where(here, commits.c.hash == name).cte(recursive=True)
    line = line.union_all(
        select(*link, line.c.depth + 1).where(here, commits.c.hash == line.c.parent_hash, line.c.depth < PAGE)
    )
    return _load(caller, select(commits).join(line, line.c.hash == commits.c.hash).order_by(line.c.depth))


def _stored(caller: Caller, prefix: str) -> str:
    name = find(caller, prefix).hash
    if not _repository(caller).is_dir():
        raise NotFoundError(f"{name} is in another server's git store; ask the server that it was pushed to")
    return name


def fetch(caller: Caller, prefix: str) -> bytes:
    """A bundle of a commit's whole history."""
    name = _stored(caller, prefix)
    ref = f"refs/tmp/bundle-{prefix[:8]}"
    with _scratch(_repository(caller)) as scratch:
        _git(scratch, "update-ref", ref, name)
        return _output(scratch, ["bundle", "create", "--quiet", "-", ref], 10 * BUNDLE_LIMIT)


def diff(caller: Caller, old: str, new: str) -> bytes:
    arguments = ["diff", "--no-ext-diff", "--no-textconv", _stored(caller, old), _stored(caller, new), "--"]
    return _output(_repository(caller), arguments, DIFF_LIMIT)


def _output(repository: Path, arguments: list[str], limit: int) -> bytes:
    """What git prints, read no further than `limit`: a small bundle can hold a huge file."""
    with subprocess.Popen(
        ["git", *arguments], env=_environment(repository), stdout=subprocess.PIPE, stderr=subprocess.DEVNULL
    ) as process:
        assert process.stdout
        data = process.stdout.read(limit + 1)
        if len(data) > limit:
            process.kill()
            raise TooLargeError(f"the answer is larger than the limit of {limit // MIB} MiB")
    if process.returncode:
        raise NotFoundError("this server's git store lacks that commit; ask the server that it was pushed to")
    return data
