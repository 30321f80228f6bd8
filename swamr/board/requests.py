"""What clients send, with every limit on it. Unknown fields are ignored, as swarlo's clients expect."""

import json
import re
from datetime import datetime
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, BaseModel, Field

from swamr.errors import SwamrError
from swamr.files import MIB

BODY_LIMIT = MIB
BUNDLE_LIMIT = 50 * MIB
TEXT_LIMIT = 65_536
NESTING_LIMIT = 16
DEFAULT_HUB = "default"


def _storable(metadata: dict[str, Any]) -> dict[str, Any]:
    level: list[Any] = [metadata]
    for _ in range(NESTING_LIMIT):
        groups = (item.values() if isinstance(item, dict) else item for item in level)
        level = [inner for group in groups for inner in group if isinstance(inner, dict | list)]
    if level:
        raise ValueError(f"nested deeper than the limit of {NESTING_LIMIT} levels")
    if len(json.dumps(metadata, allow_nan=False, ensure_ascii=False).encode()) > TEXT_LIMIT:
        raise ValueError(f"larger than the limit of {TEXT_LIMIT} bytes")
    return metadata


def _plausible(time: datetime) -> datetime:
    if not 1970 <= time.year < 9999:
        raise ValueError("the year must be from 1970 to 9998")
    return time


# PostgreSQL stores no NUL, and indexes no value much over 2,700 bytes; SQLite is held to the same.
TEXT_PATTERN = r"^[^\x00]*$"
LINE_PATTERN = r"^[^\x00-\x1f]*$"
NAME_PATTERN = r"^[^\x00-\x1f/@][^\x00-\x1f/]*$"
Text = Annotated[str, Field(max_length=TEXT_LIMIT, pattern=TEXT_PATTERN)]
Line = Annotated[str, Field(max_length=500, pattern=LINE_PATTERN)]
Key = Annotated[Line, Field(min_length=1)]
Label = Annotated[str, Field(max_length=100, pattern=LINE_PATTERN)]
Name = Annotated[str, Field(min_length=1, max_length=100, pattern=NAME_PATTERN)]
Minutes = Annotated[float, Field(ge=0, le=5_256_000, allow_inf_nan=False)]
Count = Annotated[int, Field(ge=0, le=2**31 - 1)]
Metadata = Annotated[dict[str, Any], AfterValidator(_storable)]
MailType = Literal["message", "task", "joined", "ready", "progress", "completion", "left"]
Outcome = Literal["done", "failed", "blocked"]


def checked_name(name: str) -> str:
    """Hold a name that did not come in a request's body to the same rule."""
    if not (len(name) <= 100 and name.isprintable() and re.fullmatch(NAME_PATTERN, name)):
        raise SwamrError(f"{name[:60]!r} cannot be a name; use 1 to 100 printable characters, with no / or leading @")
    return name


class Registration(BaseModel):
    member_id: Name
    member_type: Label = "agent"
    member_name: Label | None = None
    hub_id: Name = DEFAULT_HUB
    webhook_url: Line | None = None


class NewPost(BaseModel):
    content: Text
    kind: Label = Field(
        "message", description="message, claim, assign, result, failed, hypothesis, review, question or escalation"
    )
    task_key: Line | None = None
    priority: int = Field(0, ge=-(2**31), le=2**31 - 1)
    metadata: Metadata | None = None


class NewReply(BaseModel):
    content: Text


class Touch(BaseModel):
    task_key: Key


class Claim(Touch):
    content: Text = ""


class FileClaim(BaseModel):
    file_path: Annotated[Key, Field(max_length=495)]
    content: Text = ""


class Assignment(Claim):
    assignee_id: Name
    take_over: bool = Field(False, description="Take the key from its holder; for the leader or the operator.")


class Report(Claim):
    status: Outcome
    affected_files: list[Line] | None = None
    metadata: Metadata | None = None

    @property
    def files(self) -> list[str]:
        return [path.strip() for path in self.affected_files or [] if path.strip()][:100]


class Staleness(BaseModel):
    stale_minutes: Minutes | None = None


class Retry(BaseModel):
    max_retries: Count = 3


class BriefingQuery(BaseModel):
    task: Text
    limit: Count = 15


class NewMail(BaseModel):
    to: Name = Field(description="A member's id, `leader`, or `all`.")
    content: Text
    type: MailType = "message"
    task_key: Line | None = None


class Cursor(BaseModel):
    reader: Label = ""
    message_id: int = Field(ge=0, le=2**62)


class NextTask(BaseModel):
    claim: bool = False
    agent: Line | None = None
    limit: int = Field(1, ge=1, le=1000)


class TaskAnswer(BaseModel, extra="forbid"):
    task_id: Key
    text: Text


class TaskUpdate(BaseModel, extra="forbid"):
    """There is no `force`, and no field that holds a command."""

    task_id: Key
    status: Label
    attempts: Count | None = None
    output_files: list[Line] = Field([], max_length=1000)
    qa_feedback: Text | None = None
    summary: Text | None = None
    notes: list[Text] = Field([], max_length=100)
    completed_at: Annotated[datetime, AfterValidator(_plausible)] | None = None
