// The small pieces that several views share.

import { h, redraw } from "./dom.js";
import { ago, dateAndTime } from "./format.js";
import { STATUSES, countByStatus } from "./model.js";
import { taskLink } from "./route.js";

// Each status has a shape as well as a colour.
const RING = "M8 1.75a6.25 6.25 0 1 0 0 12.5a6.25 6.25 0 1 0 0-12.5z";
const ICONS = {
  pending: RING,
  in_progress: `${RING}M6.75 5.75v4.5L10.25 8z`,
  verifying: "M7 2a5 5 0 1 0 0 10a5 5 0 1 0 0-10zM10.75 10.75L14 14",
  integrating: "M8 2v8M4.75 7L8 10.25L11.25 7M3 13.5h10",
  completed: `${RING}M5.25 8.25l2 2l3.5-4.25`,
  failed: `${RING}M6 6l4 4M10 6l-4 4`,
  escalated: "M8 2l6.5 11.5h-13zM8 6.5v3M8 11.5v.01",
  blocked: `${RING}M6.5 5.75v4.5M9.5 5.75v4.5`,
  skipped: `${RING}M5.25 8h5.5`,
  close: "M3.5 3.5l9 9M12.5 3.5l-9 9",
  theme: `${RING}M8 2v12M8 5h4.5M8 8h6M8 11h4.5`,
  plus: "M3 8h10M8 3v10",
  minus: "M3 8h10",
};

export function icon(name) {
  return h("svg.icon", { viewBox: "0 0 16 16", "aria-hidden": "true" }, h("path", { d: ICONS[name] }));
}

export const iconButton = (name, label, onclick) =>
  h("button.square", { "aria-label": label, title: label, onclick }, icon(name));
export const mark = (status) =>
  h(
    "span.mark",
    { "data-tone": status, role: "img", "aria-label": STATUSES[status], title: STATUSES[status] },
    icon(status),
  );
export const pill = (tone, ...text) => h("span.pill", { "data-tone": tone }, text);
export const badge = ({ status, stalled }) =>
  stalled ? pill("failed", icon("blocked"), "Stalled") : pill(status, icon(status), STATUSES[status]);
export const shortId = (task) => h("span.id", { title: task.id }, task.label);
export const when = (moment) => h("time.quiet", { datetime: moment, title: dateAndTime(moment) }, ago(moment));
export const describe = (task) => `${task.id}: ${task.title} (${task.stalled ?? STATUSES[task.status].toLowerCase()})`;

/** One of swamr's own messages, with its `commands` set as code. */
export const message = (text) => text.split("`").map((part, index) => (index % 2 ? h("code", part) : part));
export const notice = (tone, text) => h("p.notice", { "data-tone": tone, role: "alert" }, message(text));
export const empty = (title, hint) => h(".empty", h("strong", title), hint && h("p", message(hint)));
export const card = (title, aside, ...body) =>
  h("section.card", { "aria-label": title }, h("header", h("h2", title), h("span.quiet", aside)), body);

/** A resource's content, after its error if it has one. */
export function loaded({ value, error }, draw) {
  return [error && notice("escalated", error), value ? draw(value) : !error && h("p.loading", "Loading…")];
}

export function taskRow(task, aside) {
  const link = h(
    "a.row",
    { href: taskLink(task.id) },
    mark(task.status),
    shortId(task),
    h("span.title", task.title),
    h("span.aside", aside),
  );
  return h("li", { key: task.id }, link);
}

export function statusBar(tasks) {
  const counts = countByStatus(tasks);
  const label = counts.map(([status, count]) => `${count} ${STATUSES[status].toLowerCase()}`).join(", ");
  const parts = counts.map(([status, count]) =>
    h("i", { key: status, "data-tone": status, style: { "flex-grow": count } }),
  );
  return h(".bar", { role: "img", "aria-label": label, title: label }, parts);
}

export function legend(tasks) {
  return h(
    "ul.legend",
    countByStatus(tasks).map(([status, count]) =>
      h("li", { key: status }, mark(status), h("b", count), STATUSES[status].toLowerCase()),
    ),
  );
}

const limits = new Map();

/** The first `step` items of the list called `name`, and a button that shows more. */
export function paged(name, items, step) {
  const limit = limits.get(name) ?? step;
  const more = () => {
    limits.set(name, limit + Math.max(step, 50));
    redraw();
  };
  const left = items.length - limit;
  return [items.slice(0, limit), left > 0 && h("button.more", { onclick: more }, `Show more (${left})`)];
}

/** Settings that are kept for the tab, and so outlive a reload. */
export function remembered(name, defaults) {
  const key = `swamr.settings.${name}`;
  return new Proxy(
    { ...defaults, ...JSON.parse(sessionStorage.getItem(key)) },
    {
      set(settings, setting, value) {
        settings[setting] = value;
        sessionStorage.setItem(key, JSON.stringify(settings));
        return true;
      },
    },
  );
}

/** The props that tie a form control to `settings[name]`. */
export function bound(settings, name, label) {
  const oninput = (event) => {
    settings[name] = event.target.value;
    redraw();
  };
  return { value: settings[name], "aria-label": label, oninput };
}

export const select = (props, options) =>
  h(
    "select",
    props,
    options.map(([value, text]) => h("option", { key: value, value }, text)),
  );
export const search = (settings) =>
  h("input", { type: "search", placeholder: "Find a task", ...bound(settings, "words", "Find a task") });

export function phaseSelect(settings, model) {
  if (!model.phases.some((phase) => phase.key === settings.phase)) settings.phase = "";
  return select(bound(settings, "phase", "Phase"), [
    ["", "All phases"],
    ...model.phases.map((phase) => [phase.key, phase.name]),
  ]);
}

export function toggle(settings, name, label) {
  const onclick = () => {
    settings[name] = !settings[name];
    redraw();
  };
  return h("button", { "aria-pressed": String(settings[name]), onclick }, label);
}

/** Props for a chart of links that is one stop for Tab: an arrow key goes to the nearest link in its direction. */
export const arrowKeys = {
  onkeydown(event) {
    const way = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1] }[event.key];
    if (!way || event.altKey || event.metaKey) return;
    const from = event.target.getBoundingClientRect();
    let [nearest, least] = [null, Infinity];
    for (const link of event.currentTarget.querySelectorAll("a")) {
      const to = link.getBoundingClientRect();
      const [dx, dy] = [to.x - from.x, to.y - from.y];
      const ahead = dx * way[0] + dy * way[1];
      const distance = ahead + 3 * Math.abs(dx * way[1] + dy * way[0]);
      if (ahead > 0 && distance < least) [nearest, least] = [link, distance];
    }
    nearest?.focus();
    event.preventDefault();
  },
  after(chart) {
    const stop = chart.querySelector("a:focus") ?? chart.querySelector("a[tabindex='0']") ?? chart.querySelector("a");
    for (const link of chart.querySelectorAll("a:not([tabindex='-1'])")) if (link !== stop) link.tabIndex = -1;
    if (stop) stop.tabIndex = 0;
  },
};
