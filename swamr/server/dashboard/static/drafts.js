// What a person has typed and not sent. Drafts are kept for the tab, so they outlive a reload as well as an update.
//
// A draft belongs to the question that it was typed under, and is not offered as the answer to another.

import { redraw } from "./dom.js";

const keyOf = (id) => `swamr.drafts.${id}`;
const stored = (id) => JSON.parse(sessionStorage.getItem(keyOf(id))) ?? {};
/** A task that asks nothing now keeps the draft for its last question, so that typing is not interrupted. */
const questionOf = (task) => (task.need ? task.version : (Object.keys(stored(task.id)).findLast(Boolean) ?? ""));

export const draftOf = (task) => stored(task.id)[questionOf(task)] ?? "";

/** Whether a draft was typed on the card of a task that needed a person. */
export const hasDraftAnswer = (id) => Object.keys(stored(id)).some(Boolean);

/** The drafts for what the task no longer asks, as `[question, text]`. */
export const outdatedDrafts = (task) =>
  Object.entries(stored(task.id)).filter(([question]) => question !== questionOf(task));

export function setDraft(task, text, question = questionOf(task)) {
  sessionStorage.setItem(keyOf(task.id), JSON.stringify({ ...stored(task.id), [question]: text || undefined }));
  redraw();
}
