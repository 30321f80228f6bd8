// Attempts against time, in a lane for each slot or holder; and below them, the merge queue and waits for a person.

import { h, redraw } from "../dom.js";
import { dateAndTime, duration, plural, timeOfDay } from "../format.js";
import { arrowKeys, bound, empty, iconButton, loaded, mark, remembered, select } from "../parts.js";
import { route, taskLink } from "../route.js";
import { now, use } from "../server.js";

const ACTIVITIES = {
  setup: "pending",
  agent: "in_progress",
  checks: "verifying",
  queue: "integrating",
  person: "blocked",
};
const WAITS = { queue: "Merge queue", person: "Waiting for you" };
const MOST_LABELLED = 80;
const STEPS = [1, 2, 5, 10, 15, 30, 60, 120, 300, 600, 900, 1800, 3600, 7200, 21600, 43200, 86400, 604800, 2592000].map(
  (seconds) => seconds * 1000,
);
export const OUTCOMES = {
  passed: "completed",
  failed: "failed",
  blocked: "blocked",
  released: "pending",
  delegated: "verifying",
  skipped: "skipped",
};

const settings = remembered("timeline", { period: "", zoom: 1 });
const drawn = { zoom: 1, left: 0, width: 1000 };

export function timelineView(model) {
  return loaded(use("timeline", { period: settings.period }), (timeline) => periodView(model, timeline));
}

/** The sum of each activity, which is also the key to the colours. */
export function splitView({ split }) {
  return h(
    "ul.legend.split",
    { "aria-label": "Time, summed over tasks" },
    split.map(({ activity, label, text }) => h("li", h("i", { "data-tone": ACTIVITIES[activity] }), label, " ", h("b", text))),
  );
}

function periodView(model, { periods, times, spans }) {
  if (!periods.length)
    return h(
      ".card",
      empty("No attempts yet", "They appear here once `swamr run` or `swamr next --claim` starts a task."),
    );
  if (!periods.slice(0, -1).includes(settings.period)) settings.period = "";
  const options = periods.map((start) => [start === periods.at(-1) ? "" : start, `From ${dateAndTime(start)}`]).reverse();
  const zoom = (factor) => () => redraw((settings.zoom = Math.min(64, Math.max(1, settings.zoom * factor))));
  const bars = barsOf(model, spans, new Map(times.split.map(({ activity, label }) => [activity, label])));
  const attempts = bars.filter((bar) => !bar.wait);
  return [
    h(
      ".toolbar",
      periods.length > 1 && select(bound(settings, "period", "Period"), options),
      h("span", h("b", plural(attempts.length, "attempt")), ` in ${times.text}`),
      h(
        "ul.legend",
        [...Map.groupBy(attempts, (bar) => bar.outcome)].map(([outcome, same]) =>
          h("li", { key: outcome }, mark(toneOf(outcome)), h("b", same.length), outcome),
        ),
      ),
      h(".buttons.end", iconButton("minus", "Zoom out", zoom(1 / 2)), iconButton("plus", "Zoom in", zoom(2))),
    ),
    splitView(times),
    chart(bars),
  ];
}

const toneOf = (outcome) => OUTCOMES[outcome] ?? (outcome === "running" ? "in_progress" : "pending");

/** An attempt is one bar of several parts, and each wait is a bar of its own. */
function barsOf(model, spans, labels) {
  const parts = spans
    .filter((span) => model.byId.has(span.task))
    .map((span) => ({ ...span, label: labels.get(span.activity), end: span.goes_on ? Math.max(span.end, now()) : span.end }));
  const keyOf = ({ activity, attempt, start, task }) => `${WAITS[activity] ? start : ""} ${attempt} ${task}`;
  return [...Map.groupBy(parts, keyOf)].map(([key, own]) => {
    const { task, activity, attempt, by, lane, outcome, end } = own.at(-1);
    const wait = activity in WAITS && activity;
    const bar = { key, wait, attempt, by, end, start: own[0].start, parts: own, task: model.byId.get(task) };
    return { ...bar, lane: WAITS[activity] ?? lane, outcome: outcome ?? "cut off" };
  });
}

function chart(bars) {
  const { width } = drawn;
  const start = bars[0]?.start ?? 0;
  const end = bars.reduce((last, bar) => (bar.wait === "person" ? last : Math.max(last, bar.end)), start + 1);
  const step = STEPS.find((ms) => ((end - start) / ms) * 90 < width) ?? end - start;
  // The axis grows a step at a time, so that bars do not creep while the clock runs.
  const steps = Math.floor((end - start) / step) + 1;
  const percent = (ms) => `${(100 * ms) / (steps * step)}%`;
  const pixels = (ms) => (ms / (steps * step)) * width;
  // A wait for a person may go on long after the work, and runs off the edge.
  const length = (span) => Math.min(span.end, start + steps * step) - span.start;
  const part = (bar) => (span) => {
    const share = (ms) => `${(100 * ms) / length(bar)}%`;
    const texts = bar.wait ? [span.took] : [`${span.label} ${span.took}`, span.label];
    const style = { left: share(span.start - bar.start), width: share(length(span)) };
    const fitting = texts.find((text) => pixels(length(span)) > 6 + 6 * text.length);
    return h("i", { "data-tone": ACTIVITIES[span.activity], "data-activity": span.activity, style }, fitting);
  };
  const draw = (bar) => {
    const { key, task, wait, outcome, parts } = bar;
    const about = wait ? "" : `Attempt ${bar.attempt}${bar.by ? ` by ${bar.by}` : ""}, ${outcome}. `;
    const split = parts.map(({ label, took }) => `${label} ${took}`).join(", ");
    const title = `${task.id}: ${task.title}\n${about}From ${timeOfDay(bar.start)}: ${split}`;
    const props = {
      key,
      href: taskLink(task.id),
      title,
      "aria-label": title,
      style: { left: percent(bar.start - start), width: percent(length(bar)) },
      "data-tone": ACTIVITIES[wait] ?? toneOf(outcome),
      "aria-current": route.task === task.id && "true",
    };
    const label = h("span", h("b", task.label), pixels(length(bar)) > 120 && ` ${task.title}`);
    return h(pixels(length(bar)) < labelWidth(bar) ? "a.narrow" : "a", props, label, parts.map(part(bar)));
  };
  // A bar that is too short for its label has it alongside, unless there are too many for that to be read.
  const roomy = bars.length <= MOST_LABELLED * settings.zoom;
  const labelWidth = (bar) => (roomy ? 10 + 8 * bar.task.label.length : 0);
  const reach = (bar) => Math.max(bar.end, bar.start + labelWidth(bar) / pixels(1));
  const rank = ([, [bar]]) => Object.keys(WAITS).indexOf(bar.wait);
  const lanes = [...Map.groupBy(bars, (bar) => bar.lane)].sort(
    (a, b) => rank(a) - rank(b) || a[0].localeCompare(b[0], "en", { numeric: true }),
  );
  const lane = ([name, members]) =>
    h(
      ".lane",
      { key: name },
      h("h3", { title: name }, name),
      h(
        ".tracks",
        packed(members, reach).map((track) => h(".track", track.map(draw))),
      ),
    );
  const ticks = Array.from({ length: steps }, (_, index) =>
    h("span", index ? `+${duration(index * step)}` : timeOfDay(start)),
  );
  const style = { "--zoom": settings.zoom, "--step": percent(step) };
  const onscroll = ({ target }) => (drawn.left = target.scrollLeft);
  return h(
    ".card.gantt",
    { ...arrowKeys, onscroll, after: settle },
    h(".sheet", { style }, h(".lane.axis", h("span"), h(".ticks", ticks)), lanes.map(lane)),
  );
}

/** After a zoom, what was in the middle is in the middle again. A new width changes the ticks and labels. */
function settle(node) {
  arrowKeys.after(node);
  const half = node.clientWidth / 2;
  const width = node.querySelector(".ticks").clientWidth;
  if (drawn.zoom !== settings.zoom) node.scrollLeft = ((drawn.left + half) * settings.zoom) / drawn.zoom - half;
  if (Math.abs(drawn.width - width) > 20) redraw();
  Object.assign(drawn, { zoom: settings.zoom, width });
}

/** Bars that overlap in one lane go on tracks of their own. */
function packed(bars, reach) {
  const tracks = [];
  for (const bar of bars) {
    const free = tracks.find((track) => reach(track.at(-1)) <= bar.start);
    if (free) free.push(bar);
    else tracks.push([bar]);
  }
  return tracks;
}
