// The address holds the view and the open task, as in `#view=graph&task=F2`, so back, reload and links all work.

import { setToken } from "./server.js";

export const route = { view: "overview", task: null, tab: null };

/** Read the address. A token in it is stored and taken out, so that it is not left on the screen. */
export function readAddress() {
  const fields = new URLSearchParams(location.hash.slice(1));
  if (fields.has("token")) {
    setToken(fields.get("token"));
    fields.delete("token");
    history.replaceState(null, "", fields.size ? `#${fields}` : location.pathname + location.search);
  }
  Object.assign(route, { view: fields.get("view") ?? "overview", task: fields.get("task"), tab: fields.get("tab") });
}

export const viewLink = (view) => `#view=${encodeURIComponent(view)}`;

export const planLink = (plan, view) => `?${new URLSearchParams({ plan })}${viewLink(view)}`;

export function taskLink(task, tab) {
  return `${viewLink(route.view)}&${new URLSearchParams(tab ? { task, tab } : { task })}`;
}
