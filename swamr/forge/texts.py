"""What swamr writes on a pull request. No I/O."""

import re
from datetime import datetime

from swamr.pipeline.state import Feedback, PullRequest, State, Task
from swamr.report.markdown import as_markdown, plain
from swamr.report.summary import summarise

OWN = "<!-- swamr"
"""How each text of swamr's begins. Its token may be a reviewer's too, so the author does not tell."""
_END = "<!-- swamr end -->"
# GitHub's limit is 65,536 characters, and people may add to the text.
_REPORT_LIMIT = 50_000
_MOST_CLOSED = 500


def of_plan(state: State, now: datetime) -> str:
    landed = (task for task in state.in_order() if task.commit and task.status == "completed")
    closing = [line for task in landed if (line := state.closing_line(task))]
    return "\n".join([as_markdown(summarise(state, now), _REPORT_LIMIT), *closing[:_MOST_CLOSED]]).strip()


def of_task(state: State, task: Task) -> str:
    bases = [state.tasks[base].pull_request for base in task.stacked_on if base in state.tasks]
    numbers = ", ".join(f"#{base.number}" for base in bases if base and base.number)
    parts = [
        f"Task {plain(task.id)} of {plain(state.project.name)}: {plain(task.description, 1000)}",
        f"It is built on {numbers}, and stays a draft until that is merged." * bool(numbers),
        _quoted(task.summary),
        _list("It is done when:", task.criteria),
        _list("Look at these:", [f"It {flag}" for flag in task.flags]),
        _list("Its tests come before their code, so these checks still fail:", task.deferred_checks),
        state.closing_line(task),
    ]
    return "\n\n".join(filter(None, parts))


def body_with(old: str, record: PullRequest, text: str) -> str:
    """Replace swamr's part of a description. What people wrote above or below it stays."""
    own = f"{OWN} {record.mark} -->\n{text}\n{_END}"
    found = re.search(rf"(?s){OWN} \w+ -->.*?{_END}", old)
    return f"{old[: found.start()]}{own}{old[found.end() :]}" if found else f"{old}\n\n{own}".lstrip()


def answer_mark(record: PullRequest, feedback: Feedback) -> str:
    return f"{OWN} {record.mark} answer {record.feedback.index(feedback)} -->"


def answer(record: PullRequest, feedback: Feedback, task: Task, commit: str | None) -> str:
    if task.status == "skipped":
        verdict = f"Nothing was done about {feedback.about}: its task was skipped."
    elif commit:
        verdict = f"Commit {commit} addresses {feedback.about}."
    else:
        verdict = f"The agent looked into {feedback.about}, and changed nothing."
    return "\n\n".join(filter(None, [answer_mark(record, feedback), verdict, _quoted(task.summary)]))


def _quoted(text: str | None) -> str:
    """An agent's words mention nobody, close no issue, and give no bot a command."""
    return "\n".join(f"> {plain(line, 1000)}".rstrip() for line in (text or "").strip()[:4000].splitlines())


def _list(heading: str, entries: list[str]) -> str:
    return "\n".join([heading, "", *(f"- {plain(entry, 300)}" for entry in entries[:50])]) if entries else ""
