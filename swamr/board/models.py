"""What the board answers with. Times are UTC in ISO 8601, all of one width, so they sort as text."""

from typing import Any

from pydantic import BaseModel, Field

from swamr.errors import ConflictError


class Registered(BaseModel):
    member_id: str
    api_key: str
    hub_id: str


class Member(BaseModel):
    member_id: str
    member_name: str
    member_type: str
    created_at: str
    last_seen: str | None = None


class Post(BaseModel):
    post_id: str
    content: str
    kind: str
    channel: str
    member_id: str
    member_name: str
    member_type: str
    task_key: str | None = None
    status: str | None = None
    priority: int = 0
    created_at: str
    metadata: dict[str, Any] | None = Field(default=None, exclude_if=lambda value: value is None)
    mentions: list[str] | None = Field(default=None, exclude_if=lambda value: value is None)

    @property
    def author(self) -> str:
        """A claim that was assigned is in its holder's name, but has the words of the one who assigned it."""
        assigner = self.kind == "claim" and (self.metadata or {}).get("assigned_by")
        return f"{assigner} (for {self.member_name})" if assigner else self.member_name


class Reply(BaseModel):
    reply_id: str
    post_id: str
    content: str
    member_id: str
    member_name: str
    member_type: str
    created_at: str


class ClaimResult(BaseModel):
    claimed: bool
    conflict: bool
    post_id: str | None = None
    channel: str | None = None
    kind: str | None = None
    existing_claim: Post | None = None
    message: str | None = None

    @classmethod
    def won(cls, post: Post) -> "ClaimResult":
        return cls(claimed=True, conflict=False, post_id=post.post_id, channel=post.channel, kind="claim")


class ClaimedError(ConflictError):
    """A claim was refused. `existing` is the claim in its way, unless a plan's task is just not ready."""

    def __init__(self, message: str, existing: Post | None = None) -> None:
        super().__init__(message)
        self.existing = existing


class ClaimedFile(BaseModel):
    file_path: str
    claimed_by: str
    member_id: str
    channel: str
    claimed_at: str


class Assigned(BaseModel):
    task_key: str
    content: str
    assigned_by: str


class Work(BaseModel):
    member_id: str
    count: int
    tasks: list[Post]
    has_work: bool
    claims: list[Post]
    assignments: list[Assigned]


class Ping(BaseModel):
    new_posts: int
    new_mentions: int
    new_assigns: int
    since: str
    action_needed: bool


class Activity(BaseModel):
    member_id: str
    member_name: str
    last_post: str | None
    has_open_claim: str | None


class Idleness(BaseModel):
    idle: list[Activity]
    working: list[Activity]
    idle_count: int
    working_count: int
    nudge: str


class Orphan(BaseModel):
    task_key: str
    member_id: str
    member_name: str


class Liveness(BaseModel):
    alive: list[Member]
    dying: list[Member]
    dead: list[Member]
    orphaned_claims: list[Orphan]
    recommendation: str


class Theme(BaseModel):
    word: str
    count: int


class Failure(BaseModel):
    task_key: str | None
    content: str


class Suggestion(BaseModel):
    reason: str
    suggestion: str
    task_key: str | None = None


class Suggestions(BaseModel):
    idle_agents: list[str]
    quiet_channels: list[str]
    top_themes: list[Theme]
    recent_failures: list[Failure]
    suggestions: list[Suggestion]
    suggestion_count: int


class Score(BaseModel):
    hub_id: str
    agents_active: int
    tasks_claimed: int
    tasks_shipped: int
    avg_time_to_claim: float | None
    file_conflicts: int
    files_with_multi_editors: int
    unclaimed_tasks: int
    coord_score: int
    computed_at: str


class Relevant(BaseModel):
    score: float
    post_id: str
    member_name: str
    kind: str
    task_key: str | None
    content: str
    channel: str
    created_at: str


class Briefing(BaseModel):
    task: str
    extracted_paths: list[str]
    extracted_keywords: list[str]
    count: int
    posts: list[Relevant]


class Commit(BaseModel):
    hash: str
    parent_hash: str | None
    hub_id: str
    member_id: str
    member_name: str
    message: str
    created_at: str


class Message(BaseModel):
    message_id: int
    sender: str
    recipient: str
    type: str
    content: str
    task_key: str | None
    created_at: str
