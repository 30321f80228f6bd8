"""The one policy on whether, and how, a task may split itself."""

from dataclasses import dataclass, field
from itertools import combinations
from typing import Any, Literal

from pydantic import AliasChoices, BaseModel, Field, TypeAdapter, ValidationError

from swamr.attempt.model import Child
from swamr.errors import listed
from swamr.pipeline.state import Task
from swamr.scopes import overlap


class _Scope(BaseModel, defer_build=True):
    id: str = Field(validation_alias=AliasChoices("childId", "child_id", "id"), pattern=r"^[\w.-]{1,40}$")
    paths: list[str]


class _Wish(BaseModel, defer_build=True):
    mode: Literal["auto", "disabled", "off", "none"] = "auto"
    most: int | None = Field(None, ge=0, validation_alias=AliasChoices("maxChildren", "max_children"))
    scopes: list[_Scope] = Field([], validation_alias=AliasChoices("writeScopes", "write_scopes"))


class _Proposal(BaseModel, defer_build=True):
    id: str = Field(validation_alias=AliasChoices("id", "childId", "child_id"))
    description: str = Field(validation_alias=AliasChoices("task", "description"), min_length=1, max_length=20_000)
    body: str = Field("", validation_alias=AliasChoices("prompt", "body"), max_length=100_000)


class ProposalError(Exception):
    """The parent proposed children that the policy does not allow. The message is its feedback."""


@dataclass(frozen=True)
class Allowance:
    """How many children a task may have, and the paths of each. `why_not` is set when it asked and was refused."""

    most: int = 0
    scopes: dict[str, list[str]] = field(default_factory=dict)
    why_not: str | None = None


def allowance(task: Task, executor: str, executor_limit: int, *, has_branch: bool) -> Allowance:
    if not task.delegation:
        return Allowance()
    try:
        wish = _Wish.model_validate(task.delegation)
    except ValidationError as error:
        return Allowance(why_not=f"its delegation cannot be read ({_first(error)})")
    if wish.mode != "auto" or wish.most == 0:
        return Allowance()
    if why_not := _refusal(wish, executor, executor_limit, has_branch):
        return Allowance(why_not=why_not)
    most = min(executor_limit, wish.most or executor_limit, len(wish.scopes))
    return Allowance(most, {scope.id: scope.paths for scope in wish.scopes})


def _refusal(wish: _Wish, executor: str, executor_limit: int, has_branch: bool) -> str | None:
    if not wish.scopes:
        return "it may change files, and has no writeScopes to keep its children apart"
    for one, other in combinations(wish.scopes, 2):
        if one.id == other.id:
            return f"two of its writeScopes have the childId {one.id}"
        if shared := overlap(one.paths, other.paths):
            return f"the writeScopes of {one.id} and {other.id} overlap at {shared}"
    if not has_branch:
        return "children need branches, and this run works in place"
    if not executor_limit:
        return f"the executor {executor} may have no children; set max_children for it"
    return None


def children(task: Task, allowed: Allowance, proposed: list[Any]) -> list[Child]:
    """Turn what the parent wrote in its result into tasks. Their scopes are the plan's, never the parent's own."""
    if not allowed.most:
        raise ProposalError(f"This task cannot delegate ({allowed.why_not or 'it is a leaf'}). Do it yourself.")
    try:
        proposals = TypeAdapter(list[_Proposal]).validate_python(proposed)
    except ValidationError as error:
        raise ProposalError(f'Each child needs an "id" and a "task" ({_first(error)}).') from error
    ids = [proposal.id for proposal in proposals]
    if len(ids) > allowed.most or len(set(ids)) < len(ids) or not set(ids) <= allowed.scopes.keys():
        raise ProposalError(
            f"You proposed {listed(ids)}. Propose at most {allowed.most}, each once, of {listed(allowed.scopes)}."
        )
    return [
        Child(id=f"{task.id}/{one.id}", description=one.description, body=one.body, scope=allowed.scopes[one.id])
        for one in proposals
    ]


def _first(error: ValidationError) -> str:
    item = error.errors()[0]
    return f"{'.'.join(map(str, item['loc']))}: {item['msg']}"
