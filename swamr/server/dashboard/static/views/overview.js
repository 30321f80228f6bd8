// What needs a person, then how far the plan has come and what is happening now.

import { h } from "../dom.js";
import { amount, plural, runningFor } from "../format.js";
import { isFinished, isHeld, isUnderWay } from "../model.js";
import { arrowKeys, card, describe, empty, legend, mark, message, paged, statusBar, taskRow, when } from "../parts.js";
import { taskLink, viewLink } from "../route.js";
import { needsView } from "./needs.js";

// As a plan grows, a task is a chip with its id, then a bare cell, then a part of its phase's bar.
const MOST_CHIPS = 60;
const MOST_CELLS = 1500;
const VERBS = {
  start: "started",
  submit: "went to QA",
  pass: "passed QA",
  land: "landed",
  fail: "failed",
  escalate: "was escalated",
  release: "was released",
  delegate: "delegated",
  block: "waits for a person",
  approve: "was approved",
  answer: "was answered",
  steer: "has words from a person",
  deliver: "had its words delivered",
  retry: "was retried",
  skip: "was skipped",
  reopen: "was reopened",
  revert: "is to be reverted",
  keep: "was not reverted",
  restack: "will be checked again",
  flake: "A check was flaky",
  breaker: "An executor's breaker changed",
  tick: "was ticked in the plan",
  add: "was added",
  update: "was updated",
  force: "was forced",
  init: "The plan was read",
  sync: "The plan was synced",
  recover: "The state was recovered",
};

export function overviewView(model) {
  if (!model.tasks.length)
    return empty("No tasks yet", "Write some in the plan and run `swamr sync`, or use `swamr add`.");
  return [
    needsView(model),
    h(
      ".columns",
      h(".stack", progress(model), phases(model)),
      h(".stack", underWay(model), upNext(model), activity(model)),
    ),
  ];
}

function progress({ tasks, metrics, cost }) {
  const finished = tasks.filter(isFinished).length;
  const figure = (value, label, title) => h(".figure", { title }, h("b", value), h("span", label));
  const unpriced = metrics.unpriced_attempts;
  return h(
    "section.card.progress",
    { "aria-label": "Progress" },
    h(
      ".figures",
      figure([finished, h("small", ` of ${tasks.length}`)], "tasks finished"),
      figure(metrics.total_attempts, metrics.total_attempts === 1 ? "attempt" : "attempts"),
      metrics.tokens != null && figure(amount(metrics.tokens) + (metrics.uncounted_attempts ? "+" : ""), "tokens"),
      cost && figure(cost, "spent", unpriced && `${plural(unpriced, "attempt")} reported no cost`),
      metrics.total_attempts > 0 && h("a.button.plain", { href: viewLink("review") }, "See what landed"),
    ),
    statusBar(tasks),
    legend(tasks),
  );
}

function phases(model) {
  const roomy = model.tasks.length <= MOST_CHIPS;
  const cell = (task) =>
    h(
      "a",
      { key: task.id, href: taskLink(task.id), "data-tone": task.status, title: describe(task) },
      roomy && [mark(task.status), h("span", task.label)],
    );
  const [shown, more] = paged("phases", model.phases, 30);
  const phase = ({ key, name, tasks }) =>
    h(
      "li",
      { key },
      h("header", h("h3", name), h("span.quiet", `${tasks.filter(isFinished).length} of ${tasks.length}`)),
      model.tasks.length > MOST_CELLS ? statusBar(tasks) : h(roomy ? ".chips" : ".cells", tasks.map(cell)),
    );
  return card("Phases", null, h("ol.phases", arrowKeys, shown.map(phase)), more);
}

function underWay(model) {
  const tasks = model.tasks.filter(isUnderWay);
  const [shown, more] = paged("under way", tasks, 10);
  const aside = (task) => {
    const attempt = task.history.at(-1);
    if (!isHeld(task)) return "in the merge queue";
    if (task.stalled) return task.stalled;
    return (
      attempt &&
      [attempt.executor ?? attempt.holder, task.attempts > 1 && `attempt ${task.attempts}`, runningFor(attempt)]
        .filter(Boolean)
        .join(" · ")
    );
  };
  const stays = !model.running && model.tasks.some((task) => task.need) && !model.alerts.length;
  const hint = stays
    ? "No run is under way. `swamr run --stay` carries on from here, and waits for your answers."
    : !tasks.length && "Nothing is under way.";
  if (model.project.status === "completed") return null;
  const rows =
    tasks.length > 0 &&
    h(
      "ul.rows",
      shown.map((task) => taskRow(task, aside(task))),
    );
  return card("Under way", tasks.length || null, hint && h("p.none", message(hint)), rows, more);
}

function upNext(model) {
  const tasks = model.tasks.filter((task) => task.ready);
  const [shown, more] = paged("ready", tasks, 4);
  const aside = (task) => (model.critical_path.includes(task.id) ? "critical path" : task.agent);
  return (
    tasks.length > 0 &&
    card(
      "Ready to start",
      tasks.length,
      h(
        "ul.rows",
        shown.map((task) => taskRow(task, aside(task))),
      ),
      more,
    )
  );
}

function activity(model) {
  const [shown, more] = paged(
    "activity",
    model.events.filter(({ event }) => event !== "submit"),
    7,
  );
  const row = (event) => {
    const task = model.byId.get(event.task);
    const words = [
      h(
        "span.title",
        VERBS[event.status === "escalated" ? "escalate" : event.event] ?? event.event,
        task && h("span.quiet", ` · ${task.title}`),
      ),
      h("span.aside", when(event.at)),
    ];
    const line = [mark(event.status ?? "pending"), event.task && h("span.id", task?.label ?? event.task), words];
    return h(
      "li",
      { key: event.offset },
      h(task ? "a.row" : ".row", { href: task && taskLink(task.id), title: event.note }, line),
    );
  };
  return shown.length > 0 && card("Activity", null, h("ol.rows", shown.map(row)), more);
}
