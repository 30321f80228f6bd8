// The panel for one task. It is not modal: the view beside it stays live, and a click there opens another task.

import { needCard, steeringForm } from "../actions.js";
import { h } from "../dom.js";
import { hasDraftAnswer } from "../drafts.js";
import { amount, dateAndTime, runningFor } from "../format.js";
import { isLive, neighbours } from "../model.js";
import { badge, empty, icon, loaded, paged, pill, taskRow } from "../parts.js";
import { route, taskLink, viewLink } from "../route.js";
import { use } from "../server.js";
import { failureView, markdown } from "../texts.js";
import { diffTab } from "./diff.js";
import { logTab } from "./log.js";
import { OUTCOMES } from "./timeline.js";

const TABS = [
  {
    name: "details",
    label: "Details",
    draw: (model, task) => loaded(use("task", { task: task.id }), (whole) => details(model, task, whole)),
  },
  { name: "log", label: "Log", draw: (_, task) => logTab(task) },
  { name: "diff", label: "Diff", draw: (_, task) => diffTab(task) },
];

export function taskPanel(model) {
  const task = model.byId.get(route.task);
  const close = h(
    "a.button.square.end",
    { href: viewLink(route.view), "aria-label": "Close", title: "Close (Esc)" },
    icon("close"),
  );
  const panel = (...content) => h("aside.panel", { tabindex: -1, "aria-label": `Task ${route.task}` }, content);
  if (!task) return panel(h(".heading", close), empty(`There is no task ${route.task}`));
  const current = TABS.find((tab) => tab.name === route.tab) ?? TABS[0];
  const tab = ({ name, label }) =>
    h("a", { href: taskLink(task.id, name), "aria-current": name === current.name && "page" }, label);
  return panel(
    h(
      ".heading",
      h("span.id", task.id),
      badge(task),
      model.critical_path.includes(task.id) && h("span.quiet", "on the critical path"),
      close,
    ),
    h("h2", { dir: "auto" }, task.title),
    task.need || hasDraftAnswer(task.id) ? needCard(model, task, { titled: false }) : steeringForm(model, task),
    h("nav.tabs", { "aria-label": "Task" }, TABS.map(tab)),
    h(".tab", { key: `${current.name} ${task.id}`, class: current.name }, current.draw(model, task)),
  );
}

function details(model, task, whole) {
  const section = (title, present, draw) => (present ? h("section", h("h3", title), draw()) : null);
  const prose = (text) => h("p.prose", { dir: "auto" }, text);
  const list = (title, items, draw = (item) => item) =>
    section(title, items?.length, () =>
      h(
        "ul.bullets",
        items.map((item) => h("li", draw(item))),
      ),
    );
  const code = (text) => h("code", text);
  const related = (title, ids) => {
    const [shown, more] = paged(`${title} ${task.id}`, ids, 6);
    return section(title, ids.length, () => [
      h(
        "ul.rows",
        shown.map((id) => taskRow(model.byId.get(id), whole.inferred_from?.[id])),
      ),
      more,
    ]);
  };
  return [
    facts(task, whole),
    section("QA feedback", whole.failure && task.status !== "escalated", () => failureView(whole.failure)),
    section("Summary", whole.prose, () => markdown(whole.prose)),
    list("Flags", task.flags, (flag) => `It ${flag}`),
    section("Attempts", whole.history?.length, () =>
      h(
        "ol.attempts",
        whole.history.toReversed().map((attempt) => attemptRow({ ...whole, stalled: task.stalled }, attempt)),
      ),
    ),
    section("Answers", whole.answers?.length, () =>
      whole.answers.map(({ text, waiting, delivered_at }, index) =>
        h(
          "blockquote",
          whole.questions[index] && h(".quiet", markdown(whole.questions[index])),
          prose(text),
          waiting && h("p.quiet", "Not delivered yet"),
          delivered_at && h("p.quiet", `Delivered ${dateAndTime(delivered_at)}`),
        ),
      ),
    ),
    section("Description", whole.body || whole.description !== task.title, () =>
      prose(whole.body || whole.description),
    ),
    list("Criteria", whole.criteria),
    list("Run", whole.run && [whole.run], code),
    list("Verify", whole.verify, code),
    list("Files", [...new Set([...(whole.files ?? []), ...whole.output_files])], code),
    related("Depends on", neighbours(model, task, "depends_on")),
    related("Needed by", neighbours(model, task, "dependents")),
  ];
}

function facts(task, whole) {
  const known = [
    ["Phase", task.phase.name],
    ["Agent", whole.agent],
    ["Size", whole.size],
    ["Holder", whole.lease && `${whole.lease.holder}${task.stalled ? ` (${task.stalled})` : ""}`],
    ["Delegated by", whole.parent],
    ["Branch", !whole.commit && whole.branch],
    ["Commit", whole.commit?.slice(0, 10)],
    ["Completed", whole.completed_at && dateAndTime(whole.completed_at)],
    ["Cost", task.cost],
  ];
  return h(
    "dl.facts",
    known.map(([name, value]) => value && h("div", h("dt", name), h("dd", value))),
  );
}

function attemptRow(task, attempt) {
  const live = isLive(task, attempt);
  const about = [
    attempt.executor ?? attempt.holder,
    live ? runningFor(attempt) : attempt.took,
    attempt.tokens != null && `${amount(attempt.tokens)} tokens`,
    attempt.cost,
    attempt.forced && "forced",
  ];
  return h(
    "li",
    h(
      "header",
      h("b", `#${attempt.number}`),
      live ? pill(task.status, "running") : pill(OUTCOMES[attempt.outcome] ?? "pending", attempt.outcome ?? "cut off"),
      h("span", about.filter(Boolean).join(" · ")),
      h("span.quiet.end", dateAndTime(attempt.started_at)),
    ),
    attempt.output && failureView(attempt.output),
  );
}
