// An attempt's log, followed as it grows.

import { h, redraw } from "../dom.js";
import { isLive } from "../model.js";
import { empty, notice, select } from "../parts.js";
import { route } from "../route.js";
import { get, pause } from "../server.js";
import { coloured } from "../terminal.js";

const POLL_MS = 600;
const MOST_CHARACTERS = 400000;

let log = null;
/** An earlier attempt that the person chose. Without one, the latest is shown, and a retry takes over. */
let chosen = null;

export function logTab(task) {
  if (!task.attempts) return empty("No attempt yet");
  const attempt = chosen?.task === task.id ? Math.min(chosen.attempt, task.attempts) : task.attempts;
  if (log?.task !== task.id || log.attempt !== attempt)
    follow((log = { task: task.id, attempt, raw: "", text: "", end: 0, atEnd: true }));
  const live = task.history.some((one) => one.number === attempt && isLive(task, one));
  const numbers = Array.from({ length: Math.min(task.attempts, 100) }, (_, index) => task.attempts - index);
  const oninput = ({ target }) =>
    redraw((chosen = target.selectedIndex ? { task: task.id, attempt: Number(target.value) } : null));
  const onscroll = ({ target }) => (log.atEnd = target.scrollHeight - target.scrollTop - target.clientHeight < 30);
  const after = (node) => log.atEnd && (node.scrollTop = node.scrollHeight);
  return [
    h(
      ".toolbar",
      select(
        { value: attempt, "aria-label": "Attempt", oninput },
        numbers.map((number) => [number, `Attempt ${number}`]),
      ),
      live && h("span.signal", { "data-tone": "in_progress" }, "Following"),
    ),
    log.cut && h("p.quiet", "This is its end. The whole log is ", h("code", log.file)),
    log.error && notice("escalated", log.error),
    log.text
      ? h("pre.output", { tabindex: 0, "aria-label": "Log", onscroll, after }, log.text)
      : log.file && empty(live ? "Nothing printed yet" : "This attempt left no log"),
  ];
}

// The merge queue also writes here after the attempt has ended, so a log is followed for as long as it is on show.
async function follow(mine) {
  while (log === mine && route.task === mine.task && route.tab === "log") {
    if (!document.hidden) await readMore(mine);
    await pause(POLL_MS);
  }
  if (log === mine) log = null;
}

async function readMore(mine) {
  try {
    const { text, start, end, file } = await get("log", { task: mine.task, attempt: mine.attempt, offset: mine.end });
    if (end === mine.end && mine.file && !mine.error) return;
    if (start !== mine.end) Object.assign(mine, { raw: "", cut: start > 0 });
    let raw = mine.raw + text;
    if (raw.length > MOST_CHARACTERS) [raw, mine.cut] = [raw.slice(-MOST_CHARACTERS / 2), true];
    Object.assign(mine, { raw, text: raw && coloured(raw), end, file, error: null });
  } catch (error) {
    mine.error = error.message;
  }
  redraw();
}
