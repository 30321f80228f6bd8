"""The [plan] table."""

from typing import Literal

from pydantic import Field

from swamr.config.section import Section

Meaning = Literal[
    "id", "task", "title", "details", "depends_on", "blocks", "status", "agent", "size", "priority", "criteria",
    "files", "executor", "model", "run", "verify", "timeout", "phase", "track", "step", "summary", "tech_stack",
    "task_list", "aside", "done", "cancelled", "open", "none", "all_previous", "previous", "unrelated",
    "work", "to_do", "unit", "background", "checks", "later", "ahead", "recap", "legend", "rules",
    "red", "tests", "tests_first", "implement", "implementation",
]  # fmt: skip


class PlanConfig(Section):
    """How the plan is read, and whether progress is written back into it."""

    write_back: bool = Field(
        False, description="Always tick the boxes and status cells of completed tasks in the plan."
    )
    context: list[str] = Field(
        [], description="Further files that every agent should read: paths, folders or globs, from the project's root."
    )
    words: dict[Meaning, list[str]] = Field(
        {}, description='Further words for a column, a field or a value, such as depends_on = ["vereist"].'
    )
