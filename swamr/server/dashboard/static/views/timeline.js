// Attempts against time, in a lane for each slot of a run or holder of a lease.

import { h, redraw } from "../dom.js";
import { dateAndTime, duration, plural, timeOfDay, took } from "../format.js";
import { isLive } from "../model.js";
import { arrowKeys, bound, empty, iconButton, mark, remembered, select } from "../parts.js";
import { route, taskLink } from "../route.js";
import { now } from "../server.js";

// A night between two runs would squeeze both into slivers, so a pause this long starts another period.
const PAUSE_MS = 15 * 60 * 1000;
const MOST_BARS = 3000;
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
  const periods = periodsOf(barsOf(model));
  if (!periods.length)
    return h(
      ".card",
      empty("No attempts yet", "They appear here once `swamr run` or `swamr next --claim` starts a task."),
    );
  if (!periods.slice(0, -1).some(({ start }) => String(start) === settings.period)) settings.period = "";
  const period = periods.find(({ start }) => String(start) === settings.period) ?? periods.at(-1);
  const options = periods
    .map(({ start }, index) => [index === periods.length - 1 ? "" : String(start), `From ${dateAndTime(start)}`])
    .reverse();
  const zoom = (factor) => () => redraw((settings.zoom = Math.min(64, Math.max(1, settings.zoom * factor))));
  const counts = Map.groupBy(period.bars, (bar) => bar.outcome);
  return [
    h(
      ".toolbar",
      periods.length > 1 && select(bound(settings, "period", "Period"), options),
      h("span", h("b", plural(period.bars.length, "attempt")), ` in ${duration(period.end - period.start)}`),
      h(
        "ul.legend",
        [...counts].map(([outcome, bars]) =>
          h("li", { key: outcome }, mark(OUTCOMES[outcome] ?? "in_progress"), h("b", bars.length), outcome),
        ),
      ),
      h(".buttons.end", iconButton("minus", "Zoom out", zoom(1 / 2)), iconButton("plus", "Zoom in", zoom(2))),
    ),
    chart(period),
  ];
}

function barsOf(model) {
  const bars = model.tasks.flatMap((task) =>
    task.history
      .filter((attempt) => attempt.ended_at || isLive(task, attempt))
      .map((attempt, index) => {
        const start = Date.parse(attempt.started_at);
        const end = Math.max(start, attempt.ended_at ? Date.parse(attempt.ended_at) : now());
        const lane = attempt.slot != null ? `Slot ${attempt.slot}` : (attempt.holder ?? "No holder");
        return {
          key: `${index} ${task.id}`,
          task,
          attempt,
          start,
          end,
          lane,
          outcome: attempt.ended_at ? (attempt.outcome ?? "released") : "running",
        };
      }),
  );
  return bars.sort((a, b) => a.start - b.start);
}

function periodsOf(bars) {
  const periods = [];
  for (const bar of bars) {
    let period = periods.at(-1);
    if (!period || bar.start > period.end + PAUSE_MS || period.bars.length === MOST_BARS)
      periods.push((period = { start: bar.start, end: bar.end, bars: [] }));
    period.end = Math.max(period.end, bar.end);
    period.bars.push(bar);
  }
  return periods;
}

function chart({ start, end, bars }) {
  const { width } = drawn;
  const step = STEPS.find((ms) => ((end - start) / ms) * 90 < width) ?? end - start;
  // The axis grows a step at a time, so that bars do not creep while the clock runs.
  const steps = Math.floor((end - start) / step) + 1;
  const percent = (ms) => `${(100 * ms) / (steps * step)}%`;
  const draw = ({ key, task, attempt, outcome, ...bar }) => {
    const pixels = ((bar.end - bar.start) / (steps * step)) * width;
    const who = attempt.executor ? ` by ${attempt.executor}` : "";
    const facts = `Attempt ${attempt.number}${who}, ${outcome}, ${took(attempt)} from ${timeOfDay(bar.start)}`;
    const title = `${task.id}: ${task.title}\n${facts}`;
    const style = { left: percent(bar.start - start), width: percent(bar.end - bar.start) };
    const labelled = pixels > 14 + 8 * Math.min(task.id.length, 12);
    const props = {
      key,
      href: taskLink(task.id),
      title,
      style,
      "data-tone": OUTCOMES[outcome] ?? task.status,
      "aria-current": route.task === task.id && "true",
    };
    return h(labelled ? "a.labelled" : "a", props, labelled && [h("b", task.id), pixels > 120 && ` ${task.title}`]);
  };
  const lanes = [...Map.groupBy(bars, (bar) => bar.lane)].sort(([a], [b]) =>
    a.localeCompare(b, "en", { numeric: true }),
  );
  const lane = ([name, members]) =>
    h(
      ".lane",
      { key: name },
      h("h3", { title: name }, name),
      h(
        ".tracks",
        packed(members).map((track) => h(".track", track.map(draw))),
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

/** Attempts that overlap in one lane go on tracks of their own. */
function packed(bars) {
  const tracks = [];
  for (const bar of bars) {
    const free = tracks.find((track) => track.at(-1).end <= bar.start);
    if (free) free.push(bar);
    else tracks.push([bar]);
  }
  return tracks;
}
