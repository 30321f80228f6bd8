"""The section grain: each phase or numbered group is one task, and what would have been its tasks are its steps."""

import re
import textwrap
from collections import Counter
from collections.abc import Collection, Hashable
from dataclasses import replace
from itertools import chain, count, groupby

from swamr.graph import cycles
from swamr.plan.dialects.json_plans import is_json
from swamr.plan.edges import Edges, Proposals
from swamr.plan.inline import BOX
from swamr.plan.markdown import LINE_END, Document
from swamr.plan.model import Diagnostic, Plan, PlanError, PlanTask

_BOXES = {"pending": "[ ]", "completed": "[x]", "skipped": "(cancelled)"}
# `check` suggests the section grain from this many steps, if most have less text than this, and a section has several.
_MANY, _TINY, _SEVERAL = 30, 300, 3


def by_section(plan: Plan, name: str) -> Plan:
    """Raise PlanError if the dependencies that the plan states run both ways between sections."""
    tasks = _sections(plan)
    holder = {step.id: task.id for task in tasks for step in task.steps}
    behind = {barrier: dict.fromkeys(map(holder.__getitem__, members)) for barrier, members in plan.barriers.items()}
    proposals: Proposals = {}
    for task in tasks:
        live = _live(task.steps)
        needs = [(holder[need], step.inferred.get(need)) for step in live for need in step.depends_on]
        barriers = {barrier: why for step in live for barrier, why in step.after.items()}
        task.depends_on = list(dict.fromkeys(need for need, why in needs if why is None and need != task.id))
        proposals[task.id] = {need: why for barrier, why in barriers.items() for need in behind[barrier]}
        proposals[task.id] |= {need: why for need, why in needs if why is not None}
    edges = Edges(tasks, lambda _: None)  # They are no more than the steps had.
    if found := cycles(edges.graph()):
        lines = {task.id: task.line for task in tasks}
        fix = "move the steps that depend on a later section, or use --grain task"
        errors = [
            Diagnostic("error", name, lines[path[0]], f"sections depend on each other: {' -> '.join(path)}; {fix}")
            for path in found
        ]
        raise PlanError([*plan.diagnostics, *errors])
    edges.add(proposals)
    rule = f"each section waits as its steps would: {plan.order_rule}"
    return replace(plan, tasks=tasks, barriers=edges.settle(), order_rule=rule)


def suggestion(plan: Plan, name: str) -> str | None:
    """Advice for a plan of many tiny steps."""
    left = [task for task in plan.tasks if task.status == "pending" and not task.run]
    tiny = sum(len(task.description) + len(_own_text(task)) < _TINY for task in left)
    if len(plan.tasks) < _MANY or 2 * tiny < len(left):
        return None
    try:
        sections = sum(task.status == "pending" and not task.run for task in by_section(plan, name).tasks)
    except PlanError:
        return None
    if sections < 2 or _SEVERAL * sections > len(left):
        return None
    return (
        f"Each of these {len(left)} small tasks costs an agent's start and a run of the checks. "
        f"`swamr init --grain section` would make them {sections} tasks, one for each section."
    )


def has_more_steps(planned: PlanTask, old_body: str) -> bool:
    """Whether a section has gained steps since its text was `old_body`, and some step is open."""
    if not planned.steps or planned.status != "pending":
        return False
    before, now = (len(re.findall(r"(?m)^- \[[ x]\] ", body)) for body in (old_body, planned.body))
    return now > max(before, 1)


def tick_the_rest(text: str, plan: Plan, finished: Collection[str]) -> str:
    """Tick the boxes of finished sections that are not steps themselves: those inside a step, and numbered groups'."""
    if is_json(text):
        return text
    done = [step for task in plan.tasks if task.id in finished for step in task.steps if step.status != "skipped"]
    left = [step for task in plan.tasks if task.id not in finished for step in task.steps if step.status == "pending"]
    lines, groups = {step.line for step in done}, _groups(done) - _groups(left)
    steps = {step.line for task in plan.tasks for step in task.steps}
    pieces, inside_until = LINE_END.split(text), 0
    for block in Document(text).blocks:
        box = BOX.match(block.text) if block.kind == "item" else None
        if block.line in steps:
            inside_until = block.last_line if block.line in lines else 0
        elif box and box[1] == " ":
            number = re.match(r"\W*(\d+(?:\.\d+)*)[.):]?\W*\s", block.text[box.end() :])
            if block.line <= inside_until or (number and number[1] in groups):
                pieces[2 * block.line - 2] = pieces[2 * block.line - 2].replace("[ ]", "[x]", 1)
    return "".join(pieces)


def _groups(steps: list[PlanTask]) -> set[str]:
    return {step.id.rsplit(".", cut)[0] for step in steps for cut in range(1, step.id.count(".") + 1)}


def _sections(plan: Plan) -> list[PlanTask]:
    """A step that is held back, or has its own command, executor or model, cannot share an agent with the rest."""
    names = {phase.id: phase.name for phase in plan.phases}
    numbered = len(plan.phases) == 1 and all(re.fullmatch(r"\d+(\.\w+)*", task.id) for task in plan.tasks)
    numbered &= plan.dialect in ("kiro", "openspec")

    def key(task: PlanTask) -> Hashable:
        group = task.id.partition(".")[0] if numbered else task.phase
        return task.id if task.run or task.held else (group, task.executor, task.model)

    runs = [list(run) for _, run in groupby(plan.tasks, key)]
    alone = {run[0].id for run in runs if run[0].run or run[0].held or (numbered and len(run) == 1)}
    tasks, taken, parts = [], set(alone), Counter[str]()
    for steps in runs:
        first = steps[0]
        if first.id in alone:
            tasks.append(replace(first, steps=steps, inferred={}, after={}))
            continue
        parts[first.phase] += 1
        part = parts[first.phase]
        numbers = {step.id.partition(".")[0] for step in steps}
        is_group = len(numbers) == 1 and not first.made_id and min(numbers).isdecimal() and not numbers & taken
        spellings = chain([first.phase] if part == 1 else [], (f"{first.phase}-{n}" for n in count(max(part, 2))))
        task_id = numbers.pop() if is_group else next(each for each in spellings if each not in taken)
        taken.add(task_id)
        group = re.search(rf"(?m)^Part of {re.escape(task_id)}: (.+)", first.body) if numbered else None
        title = group[1] if group else names[first.phase] + (f", part {part}" if part > 1 else "")
        tasks.append(replace(_merged(task_id, title, steps), made_id=not is_group))
    return tasks


def _merged(task_id: str, title: str, steps: list[PlanTask]) -> PlanTask:
    live, first = _live(steps), steps[0]
    statuses = {step.status for step in steps}
    roles = {step.agent for step in live}
    limits = [step.timeout_seconds for step in live if step.timeout_seconds]
    groups = dict.fromkeys(filter(None, (step.body.removeprefix(_own_text(step)).strip() for step in steps)))
    is_red = all(step.red for step in live)
    lead = "Do each of these steps that is not ticked. The checks run once, after the last."
    return PlanTask(
        task_id,
        title,
        first.phase,
        first.line,
        agent=roles.pop() if len(roles) == 1 else None,
        status="pending" if "pending" in statuses else "completed" if "completed" in statuses else "skipped",
        missing=list(dict.fromkeys(name for step in steps if step.status == "pending" for name in step.missing)),
        body="\n\n".join([lead, "\n".join(map(_as_step, steps)), *groups]),
        criteria=list(dict.fromkeys(chain.from_iterable(step.criteria for step in live))),
        files=list(dict.fromkeys(chain.from_iterable(step.files for step in live))),
        priority=min((step.priority for step in live if step.priority is not None), default=None),
        executor=first.executor,
        model=first.model,
        verify=list(dict.fromkeys(chain.from_iterable(step.verify for step in live))),
        timeout_seconds=sum(limits) if len(limits) == len(live) else None,
        red=is_red,
        red_reason=f"all of its steps are: for {live[0].id}, {live[0].red_reason}" if is_red else "",
        steps=steps,
    )


def _live(steps: list[PlanTask]) -> list[PlanTask]:
    return [step for step in steps if step.status != "skipped"] or steps


def _own_text(step: PlanTask) -> str:
    """Its text without what it inherits from a numbered group, which a section says only once."""
    return re.split(r"(?:^|\n\n)Part of \S+: ", step.body, maxsplit=1)[0]


def _as_step(step: PlanTask) -> str:
    title = step.description if step.made_id else f"{step.id} {step.description}"
    return f"- {_BOXES[step.status]} " + textwrap.indent(f"{title}\n{_own_text(step)}", "  ").strip()
