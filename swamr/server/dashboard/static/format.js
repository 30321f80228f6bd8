// Numbers and times in words. An unknown figure is a dash, never a zero.

import { now } from "./server.js";

const compact = new Intl.NumberFormat("en", { notation: "compact", maximumFractionDigits: 1 });
const clock = new Intl.DateTimeFormat(undefined, { timeStyle: "medium" });
const calendar = new Intl.DateTimeFormat(undefined, { dateStyle: "medium", timeStyle: "short" });

export const plural = (count, noun) => `${count} ${noun}${count === 1 ? "" : "s"}`;
export const amount = (count) => (count == null ? "–" : compact.format(count));
export const timeOfDay = (moment) => clock.format(new Date(moment));
export const dateAndTime = (moment) => calendar.format(new Date(moment));

export function duration(ms) {
  const seconds = Math.max(0, Math.floor(ms / 1000));
  const both = (large, unit, small, smallUnit) =>
    `${Math.floor(large)}${unit}${small >= 1 ? ` ${Math.floor(small)}${smallUnit}` : ""}`;
  if (seconds < 60) return `${seconds}s`;
  if (seconds < 3600) return both(seconds / 60, "m", seconds % 60, "s");
  if (seconds < 86400) return both(seconds / 3600, "h", (seconds % 3600) / 60, "m");
  return both(seconds / 86400, "d", (seconds % 86400) / 3600, "h");
}

export function ago(moment) {
  const ms = now() - Date.parse(moment);
  return ms < 60000 ? "just now" : `${duration(ms).split(" ")[0]} ago`;
}

export const runningFor = (attempt) => duration(now() - Date.parse(attempt.started_at));
