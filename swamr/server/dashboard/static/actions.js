// What a person can do to a task, and the card that asks them to.

import { h, redraw } from "./dom.js";
import { draftOf, outdatedDrafts, setDraft } from "./drafts.js";
import { plural } from "./format.js";
import { isFinished, isUnderWay, reach } from "./model.js";
import { icon, iconButton, message, notice, pill, shortId } from "./parts.js";
import { route, taskLink } from "./route.js";
import { connection, post } from "./server.js";
import { plain } from "./terminal.js";
import { failureView, markdown } from "./texts.js";
import { revisionNote } from "./views/diff.js";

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
const WITH_WORDS = ["answer", "retry", "reopen", "revert"];
const NAMED = 20;
const TOAST_MS = 5000;

/** What is being confirmed or sent is so for one version of a task, and lapses when the task changes. */
const forms = new Map();
const formOf = (task) => (forms.get(task.id)?.version === task.version ? forms.get(task.id) : {});
const setForm = (task, form) => redraw(forms.set(task.id, { ...form, version: task.version }));
/** By task. They are shown apart from its card, which may be gone, until they are dismissed or an action succeeds. */
const refusals = new Map();
let toast = null;

export function messagesView() {
  const refusal = ([id, { action, error }]) => {
    const why = error.offline && connection.state === "live" ? "The server was away; try again." : error.message;
    const words = `${LABELS[action]} ${id} ${error.offline ? "may not have been" : "was not"} done. ${why}`;
    const dismiss = iconButton("close", "Dismiss", () => redraw(refusals.delete(id)));
    return h(".refusal", { key: id }, notice("escalated", words), dismiss);
  };
  return h(".messages", [...refusals].map(refusal), h(".toasts", { role: "status" }, toast && h("p", toast.text)));
}

async function act(task, action) {
  if (formOf(task).busy) return;
  setForm(task, { busy: true });
  const text = WITH_WORDS.includes(action) ? draftOf(task) : "";
  try {
    await post("actions", { action, task: task.id, version: task.version, text }, () => setDraft(task, ""));
    refusals.delete(task.id);
    clearTimeout(toast?.timer);
    const done = action === "answer" && !task.need ? "Sent your words to" : DONE[action];
    toast = { text: `${done} ${task.id}.`, timer: setTimeout(() => redraw((toast = null)), TOAST_MS) };
  } catch (error) {
    refusals.set(task.id, { action, error });
  }
  setForm(task, {});
}

/** What an action would set off, for those that a slip of the hand should not. */
function warningFor(task, action) {
  const unsent = draftOf(task).trim() && "What you typed will not be sent.";
  if (action === "reopen") return "It will be done again; what has landed stays.";
  if (action === "revert") return "A new commit takes its work out, if the tests pass, and it will be done again.";
  if (action === "approve") return unsent && `${unsent} The work lands as it is.`;
  const stops = isUnderWay(task) ? "Its attempt stops, and its" : "Its";
  return action === "skip" && `${unsent} ${stops} dependents go ahead without it.`.trim();
}

function labelOf(task, action) {
  if (action === "answer" && task.need?.kind === "approval") return "Ask for changes";
  return action === "answer" && !task.need ? "Send" : LABELS[action];
}

function actionButtons(task, first, extra) {
  const { busy, confirming } = formOf(task);
  // The second click of a double click would be on whatever the first has put there.
  const button = (key, label, press, props) =>
    h("button", { key, onclick: (event) => event.detail > 1 || press(), "aria-disabled": busy && "true", ...props }, label);
  if (task.actions.includes(confirming)) {
    // Cancel takes the key of the button that was pressed, and so its focus: a second press of Enter is harmless.
    return h(".buttons", [
      button(confirming, "Cancel", () => setForm(task, {})),
      button("sure", `${LABELS[confirming]} it`, () => act(task, confirming), { class: "danger" }),
      h("span.quiet", warningFor(task, confirming)),
    ]);
  }
  // Retry takes the words along, so beside it Answer would be the same button again.
  const answers = first === "answer" || (first !== "retry" && draftOf(task).trim());
  const offered = task.actions.filter((action) => action !== "answer" || answers);
  const main = offered.includes("answer") ? "answer" : first;
  const press = (action) => () => (warningFor(task, action) ? setForm(task, { confirming: action }) : act(task, action));
  const buttons = offered.map((action) =>
    button(action, labelOf(task, action), press(action), { class: action === main && "primary" }),
  );
  return h(".buttons", [...buttons, extra]);
}

function answerBox(task, prompt, label = `Answer for ${task.id}`) {
  const confirming = formOf(task).confirming ?? "reopen";
  const send = () => (isFinished(task) ? setForm(task, { confirming }) : act(task, "answer"));
  const onkeydown = (event) => event.key === "Enter" && (event.ctrlKey || event.metaKey) && send();
  const oninput = (event) => setDraft(task, event.target.value);
  return h("textarea", {
    rows: 1,
    dir: "auto",
    placeholder: prompt,
    "aria-label": label,
    value: draftOf(task),
    oninput,
    onkeydown,
  });
}

function outdatedDraft(task, [question, text]) {
  const discard = () => setDraft(task, "", question);
  const use = () => (setDraft(task, `${draftOf(task)}\n${text}`.trim()), discard());
  return h(
    ".outdated",
    { key: question },
    h("p.quiet", "You typed this before the task changed, and it was not sent."),
    h("blockquote", h("p.prose", { dir: "auto" }, text)),
    h(".buttons", h("button", { onclick: use }, "Use it now"), h("button", { onclick: discard }, "Discard")),
  );
}

/** For a task that waits for nobody: words for its agent or, once it is finished, the reason to do it again. */
export function steeringForm(model, task) {
  const draft = draftOf(task);
  const box = isFinished(task)
    ? (draft || formOf(task).confirming) && answerBox(task, "Why, for its next attempt", `Reason for ${task.id}`)
    : (draft || task.actions.includes("answer")) && answerBox(task, "Tell its agent something", `Words for ${task.id}`);
  const isLate = draft && isFinished(task) && !formOf(task).confirming;
  return h(
    ".steering",
    { key: `steering ${task.id}` },
    box,
    isLate && h("p.quiet", "It is finished, and what you typed was not sent. Reopen it to have it done with these words."),
    revertNotice(model, task),
    actionButtons(task),
  );
}

/** Before a revert, the tasks that it affects; then how it is going. */
function revertNotice(model, task) {
  if (formOf(task).confirming === "revert") {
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
      task.holds_up > 0 && h("span.quiet", `holds up ${plural(task.holds_up, "task")}`),
    ),
    titled && h("h3", h("a", { href: taskLink(task.id) }, shortId(task), " ", h("bdi", task.title))),
    !task.need && h("p.prose", "This no longer waits for you. What you typed was not sent."),
    task.need?.prose && markdown(task.need.prose),
    task.need?.failure && failureView(task.need.failure),
    task.need?.kind === "approval" && [
      task.flags?.map((flag) => h("p.caution", message(`It ${flag}`))),
      task.revised && (titled || route.tab !== "diff") && revisionNote(task),
    ],
    kind.hint && h("p.quiet", message(kind.hint)),
    h(
      "footer",
      outdatedDrafts(task).map((draft) => outdatedDraft(task, draft)),
      (kind.prompt || draftOf(task)) && answerBox(task, kind.prompt),
      task.need
        ? actionButtons(task, kind.first, link)
        : h(".buttons", h("button", { onclick: () => setDraft(task, "") }, "Discard")),
    ),
  );
}
