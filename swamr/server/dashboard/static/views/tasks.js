// Every task in plan order, to search and filter.

import { h } from "../dom.js";
import { plural } from "../format.js";
import { STATUSES, isFinished, matches } from "../model.js";
import { badge, bound, empty, paged, phaseSelect, remembered, search, select, shortId } from "../parts.js";
import { route, taskLink } from "../route.js";

const filter = remembered("tasks", { words: "", phase: "", status: "" });

export function tasksView(model) {
  const controls = [
    search(filter),
    phaseSelect(filter, model),
    select(bound(filter, "status", "Status"), [["", "Any status"], ...Object.entries(STATUSES)]),
  ];
  const tasks = model.tasks.filter(
    (task) =>
      matches(task, filter.words) &&
      ["", task.phase.key].includes(filter.phase) &&
      ["", task.status].includes(filter.status),
  );
  const [shown, more] = paged("tasks", tasks, 500);
  const head = h(
    "thead",
    h(
      "tr",
      h("th", "Task"),
      h("th", "Status"),
      h("th.wide", "Waits for"),
      h("th.wide", "Agent"),
      h("th.number.wide", "Attempts"),
      h("th.number.wide", "Cost"),
    ),
  );
  const group = ([phase, members]) =>
    h(
      "tbody",
      { key: phase.key },
      h("tr.group", h("th", { colspan: 2, scope: "rowgroup" }, phase.name), h("td.wide", { colspan: 4 })),
      members.map((task) => row(model, task)),
    );
  return [
    h(".toolbar", controls, h("span.quiet.end", plural(tasks.length, "task"))),
    h(
      ".card",
      tasks.length
        ? h("table.tasks", head, [...Map.groupBy(shown, (task) => task.phase)].map(group))
        : empty("No task matches"),
      more,
    ),
  ];
}

function row(model, task) {
  const needs = isFinished(task) ? [] : task.depends_on.map((id) => model.byId.get(id));
  const unmet = needs.flatMap((need) => need.unmet ?? (isFinished(need) ? [] : need.id));
  const waits = unmet.slice(0, 2).join(", ") + (unmet.length > 2 ? ` +${unmet.length - 2}` : "");
  return h(
    "tr",
    { key: task.id, class: route.task === task.id && "open" },
    h("td", h("a", { href: taskLink(task.id) }, shortId(task), h("span.title", task.title))),
    h("td", badge(task)),
    h("td.wide.quiet", task.ready ? "ready" : waits),
    h("td.wide.quiet", task.agent),
    h("td.number.wide", task.attempts || ""),
    h("td.number.wide", task.cost),
  );
}
