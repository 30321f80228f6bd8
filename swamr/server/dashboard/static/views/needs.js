// The cards of all that needs a person.

import { needCard } from "../actions.js";
import { h, redraw } from "../dom.js";
import { hasDraftAnswer } from "../drafts.js";
import { icon, mark, message, paged, pill } from "../parts.js";
import { plain } from "../terminal.js";

/**
 * While the pointer is over the cards, each keeps its place and height, by key, and new ones go last. Otherwise a card
 * could slide under the pointer, and take a click that was meant for the one before.
 */
let places = null;
let columns = null;

const pointer = {
  onpointerenter() {
    places = new Map([...this.querySelectorAll("article")].map((card) => [card.dataset.key, card.offsetHeight]));
    columns = getComputedStyle(this).gridTemplateColumns.replaceAll(" 0px", "");
  },
  onpointerleave: () => redraw((places = null)),
};

export function needsView(model) {
  const tasks = model.tasks.filter((task) => task.need || hasDraftAnswer(task.id));
  const [first, more] = paged("needs", tasks, 3);
  // A card that is being typed in stays, however many arrive ahead of it.
  const focused = document.activeElement.closest(".need")?.dataset.task;
  const stays = (task) => hasDraftAnswer(task.id) || task.id === focused || places?.has(`task ${task.id}`);
  const cards = new Map([
    ...model.alerts.map((alert, index) => [`alert ${index}`, alertCard(alert)]),
    ...tasks
      .filter((task) => first.includes(task) || stays(task))
      .map((task) => [`task ${task.id}`, needCard(model, task, { titled: true })]),
  ]);
  if (!cards.size) {
    places = null;
    const words = model.project.status === "completed" ? "The plan is finished." : "Nothing needs you.";
    return h("section.needs", { "aria-label": "Needs you" }, h("p.calm", mark("completed"), words));
  }
  const place = (key) => {
    const card = cards.get(key) ?? h("article.settled", { style: { "min-height": `${places.get(key)}px` } }, "Settled");
    const after = (node) => cards.has(key) && places?.set(key, node.offsetHeight);
    Object.assign(card.props, { key, "data-key": key, after });
    return card;
  };
  const keys = [...new Set([...(places?.keys() ?? []), ...cards.keys()])];
  const grid = h(".cards", { ...pointer, style: { "grid-template-columns": places && columns } }, keys.map(place));
  return h("section.needs", { "aria-label": "Needs you" }, h("h2", "Needs you"), grid, more);
}

export function alertCard({ kind, title, cause, next_step }) {
  const [headline, ...output] = plain(cause).trim().split("\n");
  const tone = kind === "idle" ? "pending" : "escalated";
  return h(
    "article.need",
    { "data-tone": tone, "aria-label": title },
    h("header", pill(tone, icon(tone), title)),
    h("p.prose", message(headline)),
    output.length > 0 && h("pre.output", output.join("\n").trim()),
    h("footer", h("p.quiet", message(next_step))),
  );
}
