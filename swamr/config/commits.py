"""The rules for the commits that swamr lands, and for its branches."""

import re

from pydantic import Field, field_validator

from swamr.config.section import Section

PLACEHOLDER = re.compile(r"\{(id|title|phase)\}")
DEFAULT_PREFIX = "task/"
# From git-check-ref-format(1), for a name that has yet to get its end.
_NOT_IN_A_REF = re.compile(r"[\x00-\x20\x7f~^:?*\[\\{}]|\.\.|//|(^|/)\.|\.lock/|\./|^[-/]|^refs/")


class Commits(Section):
    subject: str | None = Field(
        None, description="A template with {id}, {title} and {phase}; by default `{id}: {title}`."
    )
    sign: bool = Field(False, description="Sign each commit that lands, as your git settings say.")
    signoff: bool = Field(False, description="Add your Signed-off-by line to each commit that lands.")
    hooks: bool = Field(False, description="Run the repository's commit hooks on each task's work, before its checks.")
    branch_prefix: str = Field(DEFAULT_PREFIX, description="What the name of each of swamr's branches starts with.")

    @field_validator("subject")
    @classmethod
    def _is_a_template(cls, subject: str | None) -> str | None:
        if subject is None:
            return None
        if not subject.strip() or len(subject.splitlines()) > 1:
            raise ValueError('write one line, such as "{title} ({id})"')
        if unknown := re.search(r"\{[^{}]*\}?|\}", PLACEHOLDER.sub("", subject)):
            raise ValueError(f"{unknown[0]} is not a placeholder; use {{id}}, {{title}} or {{phase}}")
        return subject.strip()

    @field_validator("branch_prefix")
    @classmethod
    def _starts_a_branch(cls, prefix: str) -> str:
        if not 0 < len(prefix.encode()) <= 100 or _NOT_IN_A_REF.search(prefix):
            raise ValueError(f'{prefix[:100]!r} cannot start the name of a branch; write one such as "agents/"')
        return prefix
