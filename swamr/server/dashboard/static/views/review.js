// What the runs did, to be read in a minute: the totals, what is stuck, and what landed, riskiest first.

import { h } from "../dom.js";
import { dateAndTime, plural } from "../format.js";
import { card, empty, loaded, message, paged, shortId } from "../parts.js";
import { taskLink } from "../route.js";
import { use } from "../server.js";
import { markdown, outLink } from "../texts.js";
import { alertCard } from "./needs.js";
import { splitView } from "./timeline.js";

export function reviewView(model) {
  // The overview and the review are fetched apart, so for a moment one may have a task that the other lacks.
  const known = (rows) => rows.filter(({ id }) => model.byId.has(id)).map((row) => [model.byId.get(row.id), row]);
  return loaded(use("review"), (review) => [
    totals(model, review),
    review.alerts.length > 0 && h(".cards", review.alerts.map(alertCard)),
    review.blocked.length > 0 && entries("Stuck", review.blocked.length, known(review.blocked), stuck, 5),
    review.landed.length > 0
      ? entries("Landed", `${review.landed.length}, riskiest first`, known(review.landed), landed, 25)
      : h(".card", empty("Nothing has landed yet")),
    review.not_landed && h("p.quiet", review.not_landed),
  ]);
}

const pullLink = (pull) => pull && h("a.pull", outLink(pull.url), `Pull request #${pull.number} (${pull.status})`);

function totals({ tasks, metrics }, { landed, change, times, cost, attempts_per_completion, pull_request }) {
  const figure = (value, label) => h(".figure", h("b", value), h("span", label));
  const each = attempts_per_completion ? `, ${attempts_per_completion} per completion` : "";
  return h(
    "section.card.progress",
    { "aria-label": "Totals" },
    h(
      ".figures",
      figure([landed.length, h("small", ` of ${tasks.length}`)], "tasks landed"),
      change && figure(change, "lines"),
      times && figure(times.text, "at work"),
      figure(metrics.total_attempts, `${metrics.total_attempts === 1 ? "attempt" : "attempts"}${each}`),
      figure(cost, "cost"),
    ),
    times && [h("p.quiet", `From ${dateAndTime(times.began)} to ${dateAndTime(times.ended)}. Summed over tasks:`), splitView(times)],
    pull_request && h("p", pullLink(pull_request)),
  );
}

function entries(title, aside, rows, draw, step) {
  const [shown, more] = paged(title, rows, step);
  const entry = ([task, row]) =>
    h(
      "li",
      { key: task.id },
      h("h3", h("a", { href: taskLink(task.id) }, shortId(task), " ", h("bdi", task.title))),
      draw(task, row),
      row.pull_request && h("p", pullLink(row.pull_request)),
    );
  return card(title, aside, h("ol.entries", shown.map(entry)), more);
}

function stuck(task, { note, error }) {
  return [
    task.need?.kind === "question" && task.need.prose ? markdown(task.need.prose) : h("p", message(`It ${note}`)),
    error && h("pre.output", error),
    task.holds_up > 0 && h("p.quiet", `It holds up ${plural(task.holds_up, "task")}.`),
  ];
}

function landed(task, { prose, cautions, change, checks, cost, commit, completed_at }) {
  const facts = [
    change && (commit ? h("a", { href: taskLink(task.id, "diff"), title: "View diff" }, change) : change),
    checks,
    cost,
    completed_at && dateAndTime(completed_at),
  ];
  return [
    prose && markdown(prose),
    cautions.map((caution) => h("p.caution", message(`It ${caution}`))),
    h(
      "ul.legend",
      facts.map((fact) => fact && h("li", fact)),
    ),
  ];
}
