// What a person can do to a task, and the card that asks them to.

import { h, redraw } from "./dom.js";
import { plain, plural } from "./format.js";
import { isFinished, isUnderWay, reach } from "./model.js";
import { icon, message, notice, pill } from "./parts.js";
import { taskLink } from "./route.js";
import { connection, post } from "./server.js";

const KINDS = {
  question: { label: "Question", first: "answer", prompt: "Your answer" },
  approval: { label: "Approval", first: "approve", prompt: "Or say what to change" },
  escalation: { label: "Escalated", first: "retry", prompt: "A hint for the next attempt" },
  dependency: {
    label: "Missing dependency",
    first: "retry",
    hint: "Fix the plan and run `swamr sync`, or retry to go without.",
  },
  held: { label: "Held back", first: "retry", hint: "Change that there and run `swamr sync`, or retry to start it." },
  setup: { label: "Cannot start", first: "retry", hint: "Fix that, then retry." },
};
const LABELS = { answer: "Answer", approve: "Approve", retry: "Retry", skip: "Skip", reopen: "Reopen", revert: "Revert" };
const DONE = {
  answer: "Answered",
  approve: "Approved",
  retry: "Retrying",
  skip: "Skipped",
  reopen: "Reopened",
  revert: "Reverting",
};
const WITH_WORDS = ["answer", "reopen", "revert"];
const NAMED = 20;
const TOAST_MS = 5000;

const draftKey = (id) => `swamr.draft.${id}`;
const askedKey = (id) => `swamr.asked.${id}`;
const forms = new Map();
let toast = null;

/** Drafts are kept for the tab, so they outlive a reload as well as an update. */
const draftOf = (id) => sessionStorage.getItem(draftKey(id)) ?? "";

/** Whether a draft was typed on the card of a task that needed a person. */
export const hasDraftAnswer = (id) => Boolean(draftOf(id) && sessionStorage.getItem(askedKey(id)));

function setDraft(id, text, asked) {
  if (asked) sessionStorage.setItem(askedKey(id), "yes");
  if (text) sessionStorage.setItem(draftKey(id), text);
  else for (const key of [draftKey, askedKey]) sessionStorage.removeItem(key(id));
  redraw();
}

function setForm(id, form) {
  forms.set(id, form);
  redraw();
}

export const toastView = () => h(".toasts", { role: "status" }, toast && h("p", toast.text));

async function act(task, action) {
  if (forms.get(task.id)?.busy) return;
  setForm(task.id, { busy: true });
  try {
    await post("actions", {
      action,
      task: task.id,
      attempts: task.attempts,
      text: WITH_WORDS.includes(action) ? draftOf(task.id) : "",
    });
  } catch (error) {
    return setForm(task.id, { error });
  }
  clearTimeout(toast?.timer);
  const done = action === "answer" && !task.need ? "Sent your words to" : DONE[action];
  toast = { text: `${done} ${task.id}.`, timer: setTimeout(() => redraw((toast = null)), TOAST_MS) };
  if (WITH_WORDS.includes(action)) setDraft(task.id, "");
  setForm(task.id, {});
}

/** What an action would set off, for those that a slip of the hand should not. */
function warningFor(task, action) {
  if (action === "reopen") return "It will be done again; what has landed stays.";
  if (action === "revert") return "A new commit takes its work out, if the tests pass, and it will be done again.";
  return (
    action === "skip" && `${isUnderWay(task) ? "Its attempt stops, and its" : "Its"} dependents go ahead without it.`
  );
}

function actionButtons(task, first, extra) {
  const { busy, confirming } = forms.get(task.id) ?? {};
  const button = (key, label, onclick, props) =>
    h("button", { key, onclick, "aria-disabled": busy && "true", ...props }, label);
  if (task.actions.includes(confirming)) {
    // Cancel takes the key of the button that was pressed, and so its focus: a second press of Enter is harmless.
    return h(".buttons", [
      button(confirming, "Cancel", () => setForm(task.id, {})),
      button("sure", `${LABELS[confirming]} it`, () => act(task, confirming), { class: "danger" }),
      h("span.quiet", warningFor(task, confirming)),
    ]);
  }
  const offered = task.actions.filter((action) => action !== "answer" || draftOf(task.id).trim() || first === "answer");
  const main = draftOf(task.id).trim() && offered.includes("answer") ? "answer" : first;
  const press = (action) => () =>
    warningFor(task, action) ? setForm(task.id, { confirming: action }) : act(task, action);
  const label = (action) => (action === "answer" && !task.need ? "Send" : LABELS[action]);
  const buttons = offered.map((action) =>
    button(action, label(action), press(action), { class: action === main && "primary" }),
  );
  return h(".buttons", [...buttons, extra]);
}

function actionError(task) {
  const error = forms.get(task.id)?.error;
  const isPast = error?.offline && connection.state === "live";
  return (
    error &&
    notice("escalated", isPast ? "The server was away, so that may not have been done; try again." : error.message)
  );
}

function answerBox(task, prompt, label = `Answer for ${task.id}`) {
  const confirming = forms.get(task.id)?.confirming ?? "reopen";
  const send = () => (isFinished(task) ? setForm(task.id, { confirming }) : act(task, "answer"));
  const onkeydown = (event) => event.key === "Enter" && (event.ctrlKey || event.metaKey) && send();
  const oninput = (event) => setDraft(task.id, event.target.value, task.need);
  return h("textarea", {
    rows: 1,
    dir: "auto",
    placeholder: prompt,
    "aria-label": label,
    value: draftOf(task.id),
    oninput,
    onkeydown,
  });
}

/** For a task that waits for nobody: words for its agent or, once it is finished, the reason to do it again. */
export function steeringForm(model, task) {
  const draft = draftOf(task.id);
  const box = isFinished(task)
    ? (draft || forms.get(task.id)?.confirming) && answerBox(task, "Why, for its next attempt", `Reason for ${task.id}`)
    : (draft || task.actions.includes("answer")) && answerBox(task, "Tell its agent something", `Words for ${task.id}`);
  const isLate = draft && isFinished(task) && !forms.get(task.id)?.confirming;
  return h(
    ".steering",
    { key: `steering ${task.id}` },
    box,
    isLate && h("p.quiet", "It is finished, and what you typed was not sent. Reopen it to have it done with these words."),
    revertNotice(model, task),
    actionError(task),
    actionButtons(task),
  );
}

/** Before a revert, the tasks that it affects; then how it is going. */
function revertNotice(model, task) {
  if (forms.get(task.id)?.confirming === "revert") {
    const affected = [...reach(model, task.id, "dependents")].filter((id) => !model.byId.get(id).isBarrier);
    const more = affected.length > NAMED ? ` and ${affected.length - NAMED} more` : "";
    return affected.length > 0 && h("p.quiet", `These depend on it: ${affected.slice(0, NAMED).join(", ")}${more}.`);
  }
  if (task.revert?.refused) return h("pre.output", `It was not reverted. ${plain(task.revert.refused)}`);
  const when = model.running ? "is in the merge queue" : "waits for the next run";
  return task.revert && h("p.quiet", `Its revert ${when}.`);
}

/** The card of a task that needs a person. If another settles it first, the card stays for as long as it has a draft. */
export function needCard(model, task, { titled }) {
  const kind = KINDS[task.need?.kind] ?? { label: "Settled", prompt: "Your answer" };
  const reached = task.need ? reach(model, task.id, "dependents", (other) => !isFinished(other)) : [];
  const behind = [...reached].filter((id) => !model.byId.get(id).isBarrier).length;
  // QA's feedback ends with the path of the log, which here is a click away.
  const text = task.need
    ? plain(task.need.text ?? "")
        .trim()
        .replace(/\nFull log: .*$/, "")
    : "This no longer waits for you. What you typed was not sent.";
  const isOutput = ["escalation", "setup"].includes(task.need?.kind);
  const look = task.need?.kind === "approval" ? ["diff", "View diff"] : ["log", "View log"];
  const link = titled && task.attempts > 0 && h("a.button.plain", { href: taskLink(task.id, look[0]) }, look[1]);
  return h(
    "article.need",
    {
      key: task.id,
      "data-task": task.id,
      "data-tone": task.need ? task.status : "pending",
      "aria-label": `${kind.label}: ${task.id}`,
    },
    h(
      "header",
      pill(task.need ? task.status : "pending", icon(task.status), kind.label),
      behind > 0 && h("span.quiet", `holds up ${plural(behind, "task")}`),
    ),
    titled && h("h3", h("a", { href: taskLink(task.id) }, h("span.id", task.id), " ", h("bdi", task.title))),
    text && h(isOutput ? "pre.output" : "p.prose", { dir: "auto" }, text),
    kind.hint && h("p.quiet", message(kind.hint)),
    h(
      "footer",
      (kind.prompt || draftOf(task.id)) && answerBox(task, kind.prompt),
      actionError(task),
      task.need
        ? actionButtons(task, kind.first, link)
        : h(".buttons", h("button", { onclick: () => setDraft(task.id, "") }, "Discard")),
    ),
  );
}
