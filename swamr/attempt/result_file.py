"""What an agent leaves in its folder: a result, a question, outputs."""

import shutil
from pathlib import Path
from typing import Any, NamedTuple

from pydantic import AliasChoices, BaseModel, Field, ValidationError

from swamr.errors import SwamrError
from swamr.files import MIB, read_text
from swamr.outcome import Outcome
from swamr.pipeline.notes import bounded
from swamr.pipeline.qa import FEEDBACK_LIMIT
from swamr.pipeline.status_words import parse_status

_RESULT, _REPORT, _QUESTION = "result.json", "result.md", "needs_human.md"
_SHAPE = '{"status": "completed" | "failed" | "blocked", "summary": "…"}'
_OUTCOMES: dict[str, Outcome] = {"completed": "passed", "blocked": "question"}
_FURTHER_WORDS = {
    **dict.fromkeys(["ok", "pass", "passed", "approved", "succeeded", "noop", "delegated"], "completed"),
    **dict.fromkeys(["rejected", "needs_revision"], "failed"),
    "needs_human": "blocked",
}


class _Document(BaseModel):
    status: str | None = None
    summary: Any = Field(None, validation_alias=AliasChoices("summary", "question", "reason"))
    children: list[Any] | None = None
    notes: Any = None
    commit_message: Any = None


class ResultFile(NamedTuple):
    """`outcome` is None when the agent gave no verdict. If the file is `unreadable`, the summary says why."""

    outcome: Outcome | None
    summary: str = ""
    children: tuple[Any, ...] = ()
    unreadable: bool = False
    notes: tuple[str, ...] = ()
    commit_message: str | None = None


def clear(agent_dir: Path) -> None:
    """Make the folder, and set an earlier attempt's verdict aside, so that it cannot pass for this one's."""
    agent_dir.mkdir(parents=True, exist_ok=True)
    for name in (_RESULT, _REPORT, _QUESTION):
        path = agent_dir / name
        if path.is_dir() and not path.is_symlink():
            shutil.rmtree(path)
        elif path.exists():
            path.replace(agent_dir / f"previous-{name}")


def left_something(agent_dir: Path) -> bool:
    candidates = [agent_dir / _RESULT, agent_dir / _REPORT]
    return any(path.is_file() for paths in (candidates, (agent_dir / "outputs").rglob("*")) for path in paths)


def prose(agent_dir: Path) -> str:
    """What the agent wrote in result.md, if anything."""
    try:
        return read_text(agent_dir / _REPORT, MIB)[:FEEDBACK_LIMIT] if (agent_dir / _REPORT).is_file() else ""
    except SwamrError:
        return ""


def read(agent_dir: Path) -> ResultFile:
    try:
        if (agent_dir / _QUESTION).is_file():
            return ResultFile("question", read_text(agent_dir / _QUESTION, MIB).strip()[:FEEDBACK_LIMIT])
        if not (agent_dir / _RESULT).is_file():
            return ResultFile(None)
        result = _Document.model_validate_json(read_text(agent_dir / _RESULT, MIB))
        summary, children = str(result.summary or "").strip()[:FEEDBACK_LIMIT], tuple(result.children or ())
        given = result.notes if isinstance(result.notes, list) else [result.notes]
        notes = tuple(bounded(note for note in given if isinstance(note, str)))
        message = result.commit_message.strip()[:FEEDBACK_LIMIT] if isinstance(result.commit_message, str) else None
        if result.status is None:
            return ResultFile(None, summary, children, notes=notes, commit_message=message)
        status = parse_status(_FURTHER_WORDS.get(result.status.strip().lower(), result.status))
    except SwamrError as error:
        return ResultFile(None, f"{error}. Write {_RESULT} as {_SHAPE}.", unreadable=True)
    except ValidationError as error:
        problem = f"{_RESULT} cannot be read: {error.errors()[0]['msg']}. Write it as {_SHAPE}."
        return ResultFile(None, problem, unreadable=True)
    return ResultFile(_OUTCOMES.get(status, "failed"), summary, children, notes=notes, commit_message=message)
