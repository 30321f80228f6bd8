// The server's overview, indexed for the views.

export const STATUSES = {
  completed: "Completed",
  skipped: "Skipped",
  integrating: "Integrating",
  verifying: "Verifying",
  in_progress: "In progress",
  failed: "Failed",
  escalated: "Escalated",
  blocked: "Blocked",
  pending: "Pending",
};

export const isFinished = (task) => task.status === "completed" || task.status === "skipped";
export const isHeld = (task) => task.status === "in_progress" || task.status === "verifying";
export const isWorking = (task) => isHeld(task) && !task.stalled;
export const isUnderWay = (task) => isHeld(task) || task.status === "integrating";
export const isLive = (task, attempt) => isWorking(task) && !attempt.ended_at && attempt === task.history.at(-1);

/** Whether the task has all of the words, in any order. */
export function matches(task, words) {
  const text = `${task.id} ${task.title} ${task.agent ?? ""}`.toLowerCase();
  return words
    .toLowerCase()
    .split(/\s+/)
    .every((word) => text.includes(word));
}

const models = new WeakMap();

export function modelOf(overview) {
  if (!models.has(overview)) models.set(overview, build(overview));
  return models.get(overview);
}

function build(overview) {
  const tasks = overview.tasks.map((task) => ({
    ...task,
    depends_on: [...task.depends_on, ...Object.keys(task.after).map(barrierId)],
    dependents: [],
    label: task.label ?? task.id,
  }));
  const byId = new Map(tasks.map((task) => [task.id, task]));
  const barriers = Object.entries(overview.barriers).map(([name, members]) => barrier(name, members, byId));
  for (const node of barriers) byId.set(node.id, node);
  for (const node of byId.values()) for (const need of node.depends_on) byId.get(need).dependents.push(node.id);
  const phases = overview.phases.map((phase) => ({ ...phase, tasks: phase.tasks.map((id) => byId.get(id)) }));
  const placed = new Set(overview.phases.flatMap((phase) => phase.tasks));
  phases.push({ name: phases.length ? "Other tasks" : "Tasks", tasks: tasks.filter((task) => !placed.has(task.id)) });
  phases.forEach((phase, index) => (phase.key = String(index)));
  for (const phase of phases) for (const task of phase.tasks) task.phase = phase;
  return {
    ...overview,
    tasks,
    barriers,
    byId,
    phases: phases.filter((phase) => phase.tasks.length),
    waiting: tasks.filter((task) => task.need).length + overview.alerts.filter(({ kind }) => kind !== "idle").length,
  };
}

const barrierId = (name) => `\0${name}`;

/** A node between a wide phase and the tasks that wait for all of it. It keeps their edges few. */
function barrier(name, members, byId) {
  const unmet = members.filter((id) => !isFinished(byId.get(id)));
  return {
    id: barrierId(name),
    isBarrier: true,
    status: unmet.length ? "pending" : "completed",
    level: members.reduce((level, id) => Math.max(level, byId.get(id).level), -1) + 0.5,
    depends_on: members,
    dependents: [],
    unmet,
  };
}

/** The tasks next to one along `depends_on` or `dependents`, on the far side of any barrier. */
export const neighbours = (model, task, way) => [
  ...new Set(task[way].flatMap((id) => (model.byId.get(id).isBarrier ? model.byId.get(id)[way] : id))),
];

/** The ids that can be reached from a task along `depends_on` or `dependents`, with those of barriers. */
export function reach(model, id, way) {
  const found = new Set([id]);
  for (const here of found) for (const next of model.byId.get(here)[way]) found.add(next);
  found.delete(id);
  return found;
}

export function countByStatus(tasks) {
  const counts = new Map(Object.keys(STATUSES).map((status) => [status, 0]));
  for (const task of tasks) counts.set(task.status, counts.get(task.status) + 1);
  return [...counts].filter(([, count]) => count);
}
