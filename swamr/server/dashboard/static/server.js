// All talk with the server. A view says what it needs with `use`; whatever the last paint used is fetched again
// each time that the server says to look.

import { redraw } from "./dom.js";

const API = "dashboard/api/";
const RETRY_MS = 1500;
const SILENCE_MS = 20000;
const HIDDEN_MS = 10000;

/** `state` is connecting, live, offline or locked. */
export const connection = { state: "connecting", token: localStorage.getItem("swamr.token") ?? "" };

const resources = new Map();
let used = new Set();
let stream = new AbortController();
let clockOffset = 0;

export const now = () => Date.now() + clockOffset;
export const pause = (ms) => new Promise((resolve) => setTimeout(resolve, ms));

export function setToken(token) {
  connection.token = token.trim();
  localStorage.setItem("swamr.token", connection.token);
  resources.clear();
  setState("connecting");
  stream.abort();
}

function setState(state) {
  connection.state = state;
  redraw();
}

async function request(path, options = {}) {
  const token = connection.token;
  // A header carries bytes, so a token beyond ASCII goes as its UTF-8.
  const bytes = String.fromCharCode(...new TextEncoder().encode(token));
  const headers = { Authorization: `Bearer ${bytes}`, "Content-Type": "application/json" };
  const address = new URL(API + path, location.href);
  address.searchParams.set("plan", new URLSearchParams(location.search).get("plan") ?? "");
  const response = await fetch(address, { ...options, headers }).catch(() => {
    throw Object.assign(new Error("The server cannot be reached; start it again with `swamr ui`."), { offline: true });
  });
  if (response.status === 401 && token === connection.token) setState("locked");
  if (!response.ok) {
    const { detail } = await response.json().catch(() => ({}));
    throw new Error(typeof detail === "string" ? detail : `The server answered ${response.status}; see its output.`);
  }
  // The header is only good to a second or two, so it corrects only a clock that is really wrong.
  const skew = Date.parse(response.headers.get("Date")) - Date.now();
  clockOffset = Math.abs(skew) > 10000 ? skew : 0;
  return response;
}

export async function get(name, query) {
  return (await request(`${name}?${new URLSearchParams(query)}`)).json();
}

/** `done` is called before the page looks again. It also looks after a refusal, which shows that it was out of date. */
export async function post(name, body, done) {
  await request(name, { method: "POST", body: JSON.stringify(body) })
    .then(done)
    .finally(refresh);
}

/** `{ value, error }`; the last good value outlives an error. With `once`, only another query fetches it again. */
export function use(name, query = {}, { once = false } = {}) {
  const path = `${name}?${new URLSearchParams(query)}`;
  used.add(path);
  if (!resources.has(path)) {
    resources.set(path, { path, once, asked: 0 });
    load(resources.get(path));
  }
  return resources.get(path);
}

/** Run a paint, and forget the resources that it no longer uses. */
export function tracking(paint) {
  used = new Set();
  paint();
  for (const path of resources.keys()) if (!used.has(path)) resources.delete(path);
}

async function load(resource) {
  const turn = ++resource.asked;
  try {
    const text = await (await request(resource.path)).text();
    if (turn < resource.asked || (text === resource.text && !resource.error)) return;
    Object.assign(resource, { text, value: JSON.parse(text), error: null });
  } catch (error) {
    if (turn < resource.asked || (error.offline && resource.value)) return;
    resource.error = error.message;
  }
  redraw();
}

function refresh() {
  return Promise.all([...resources.values()].filter((one) => !one.once || one.error).map(load));
}

/** Follow the server for as long as the page is open. A browser allows six connections, so hidden tabs hold none. */
export async function follow() {
  document.addEventListener("visibilitychange", () => stream.abort());
  for (;;) {
    const { signal } = (stream = new AbortController());
    const interrupted = new Promise((resolve) => signal.addEventListener("abort", resolve));
    if (document.hidden) await refresh();
    else await listen(signal).catch(() => {});
    if (!document.hidden && !signal.aborted && connection.state !== "locked") setState("offline");
    await Promise.race([interrupted, pause(document.hidden || connection.state === "locked" ? HIDDEN_MS : RETRY_MS)]);
  }
}

// EventSource cannot send a header, and a token in the address would end up in logs.
async function listen(signal) {
  const reader = (await request("changes", { signal })).body.getReader();
  setState("live");
  for (;;) {
    const silence = setTimeout(() => reader.cancel(), SILENCE_MS);
    const { done } = await reader.read().finally(() => clearTimeout(silence));
    if (done) return;
    await refresh();
  }
}
