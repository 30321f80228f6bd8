// A task's change: an index of its files, and the patch of each. After a revision, what is new comes first.

import { h, redraw } from "../dom.js";
import { isHeld } from "../model.js";
import { empty, loaded, notice, pill } from "../parts.js";
import { use } from "../server.js";

const NAMED = 8;

const useFiles = (task, query) => use("files", { task: task.id, seen: task.version, ...query }, { once: !isHeld(task) });
const quoted = (asked) => asked.map((words) => h("blockquote", h("p.prose", h("span.quiet", "You asked: "), h("bdi", words))));

/** The files that the person has opened or closed. */
const opened = new Map();

export function diffTab(task) {
  const revision = (change) => [
    quoted(change.asked),
    change.files.length ? changeView(task, change, true) : h("p.caution", "Nothing has changed since."),
  ];
  const none = isHeld(task)
    ? "Work appears here once it is committed to the task's branch."
    : "Only work that `swamr run` did on a branch has one.";
  return [
    task.revised && [
      h(
        "section.revision",
        { "aria-label": "Since your last review" },
        h("h3", "Since your last review"),
        loaded(useFiles(task, { since_review: true }), revision),
      ),
      h("h3", "The whole change"),
    ],
    loaded(useFiles(task), (change) => (change.files.length ? changeView(task, change, false) : empty("No diff", none))),
  ];
}

/** For an approval's card: what was asked, and all that the revision touched. */
export function revisionNote(task) {
  const change = useFiles(task, { since_review: true }).value;
  if (!change) return h("p.quiet", "It was revised after your last review.");
  const names = change.files.slice(0, NAMED).map((file) => file.path);
  const what = names.length ? `${change.size}: ${names.join(", ")}${change.files[NAMED] ? ", …" : ""}` : "no change";
  return h(".revision", quoted(change.asked), h("p.prose", `Since your last review: ${what}`));
}

function changeView(task, { files, size }, since_review) {
  const keyOf = (file) => JSON.stringify([task.id, since_review, file.path]);
  const about = (file) => [
    h("code", file.renamed_from ? `${file.renamed_from} → ${file.path}` : file.path),
    file.folded && pill("pending", file.folded),
    tally(file),
  ];
  const entry = (file, index) => {
    const onclick = ({ target }) => {
      redraw(opened.set(keyOf(file), true));
      const summary = target.closest(".patches").querySelectorAll(".file > summary")[index];
      summary.focus({ preventScroll: true });
      requestAnimationFrame(() => summary.scrollIntoView());
    };
    return h("li", { key: file.path }, h("button", { onclick }, about(file)));
  };
  const section = (file) => {
    const open = opened.get(keyOf(file)) ?? !file.folded;
    const ontoggle = ({ target }) => target.open !== open && redraw(opened.set(keyOf(file), target.open));
    const body = () => (file.folded ? loaded(useFiles(task, { since_review, path: file.path }), patchView) : patchView(file));
    return h("details.file", { key: file.path, open, ontoggle }, h("summary", about(file)), open && body());
  };
  return h(
    ".patches",
    h("p.quiet", size),
    files.length > 1 && h("ul.index", { "aria-label": "Files" }, files.map(entry)),
    files.map(section),
  );
}

function tally({ added, removed, binary }) {
  if (binary) return h("span.tally.quiet", "binary");
  return h(
    "span.tally",
    h("span", { "data-tone": "completed" }, `+${added}`),
    " ",
    h("span", { "data-tone": "escalated" }, `−${removed}`),
  );
}

function patchView(file) {
  const run = ({ kind, lines }) => h("div", { class: kind }, lines.join("\n"));
  return (file.view ??= [
    file.cut && notice("blocked", "This file's diff is too long to show whole; `swamr diff` prints all of it."),
    h("pre", h("div", runsOf(file.patch).map(run))),
  ]);
}

/** Lines of one kind that follow each other are one run, and so one element. */
function runsOf(patch) {
  const runs = [];
  let inHunks = false;
  for (const line of patch.replace(/\n$/, "").split("\n")) {
    inHunks = !line.startsWith("diff --git ") && (inHunks || line.startsWith("@@"));
    if (!inHunks && /^(diff|index|---|\+\+\+) /.test(line)) continue;
    const kind = (inHunks && { "+": "added", "-": "removed", " ": "same" }[line[0]]) || "about";
    if (runs.at(-1)?.kind !== kind) runs.push({ kind, lines: [] });
    runs.at(-1).lines.push(line);
  }
  return runs;
}
