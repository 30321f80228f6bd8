// The dependency graph. It is laid out again only when its shape changes, so nothing moves when a status does.

import { h, redraw } from "../dom.js";
import { NODE, layOut } from "../layout.js";
import { isFinished, matches, reach } from "../model.js";
import { arrowKeys, describe, empty, icon, iconButton, legend, phaseSelect, remembered, search, toggle } from "../parts.js";
import { route, taskLink } from "../route.js";

const MOST_NODES = 2000;
const MANY_EDGES = 200;
// Below this scale a title cannot be read, so a node shows only its id, large.
const FAR = 0.6;
// Fitting stops before an id is smaller than this, and the rest is a scroll away.
const SMALLEST_PX = 9;

const settings = remembered("graph", { words: "", phase: "", hideFinished: false, critical: true });
let drawing = { shape: null };
/** The person's own zoom; null fits the graph to its frame. */
let zoom = null;
let scale = 1;
let revealed = null;
let grabbed = null;

export function graphView(model) {
  const controls = [
    search(settings),
    phaseSelect(settings, model),
    toggle(settings, "critical", [h("i.swatch"), "Critical path"]),
    toggle(settings, "hideFinished", "Hide finished"),
  ];
  const tasks = model.tasks.filter(
    (task) => ["", task.phase.key].includes(settings.phase) && !(settings.hideFinished && isFinished(task)),
  );
  const zoomer = h(
    ".buttons.end",
    iconButton("minus", "Zoom out", () => zoomBy(1 / 1.4)),
    iconButton("plus", "Zoom in", () => zoomBy(1.4)),
    h("button", { onclick: () => redraw((zoom = null)) }, "Fit"),
  );
  const tooMany =
    tasks.length > MOST_NODES &&
    empty(
      `${tasks.length} tasks are too many to draw`,
      `Choose a phase, or hide what is finished; the limit is ${MOST_NODES}.`,
    );
  return [
    h(".toolbar", controls, zoomer),
    h(".card.diagram", tooMany || (tasks.length ? canvas(model, tasks) : empty("No task to draw")), legend(tasks)),
  ];
}

function canvas(model, tasks) {
  const drawn = new Set(tasks.map((task) => task.id));
  const barriers = model.barriers.filter((barrier) =>
    [barrier.depends_on, barrier.dependents].every((side) => side.some((id) => drawn.has(id))),
  );
  const nodes = [...tasks, ...barriers];
  const shape = JSON.stringify(nodes.map((node) => [node.id, node.depends_on]));
  if (shape !== drawing.shape)
    drawing = { shape, ...layOut(nodes, Math.max(0.6, innerWidth / Math.max(300, innerHeight - 200))) };
  // The style sheet gives an id this size, before scaling, when the graph is far.
  const font = Math.min(36, 240 / tasks.reduce((most, task) => Math.max(most, task.label.length), 1));
  const lit = litTasks(model, tasks);
  const path = settings.critical ? model.critical_path : [];
  const following = new Map(path.map((id, index) => [id, path[index + 1]]));
  for (const { id, depends_on, dependents } of barriers) {
    const last = depends_on.find((need) => following.has(need) && dependents.includes(following.get(need)));
    if (last) following.set(id, following.get(last)).set(last, id);
  }
  const barrierNode = ({ id, status, depends_on, unmet }) => {
    const { x, y } = drawing.places.get(id);
    const style = { left: `${x}px`, top: `${y}px`, "--letters": 8 };
    const words = `${depends_on.length - unmet.length} of ${depends_on.length} finished`;
    const props = { key: id, style, class: lit && !lit.has(id) && "dim", title: words, "data-tone": status };
    return h("div.node", props, icon(status), h("b", `All ${depends_on.length}`), h("span", words));
  };
  const node = (task) => {
    const { x, y } = drawing.places.get(task.id);
    const classes = [following.has(task.id) && "critical", lit && !lit.has(task.id) && "dim"].filter(Boolean).join(" ");
    const style = { left: `${x}px`, top: `${y}px`, "--letters": task.label.length };
    const props = {
      key: task.id,
      href: taskLink(task.id),
      class: classes,
      style,
      title: describe(task),
      "aria-label": describe(task),
      "data-tone": task.status,
    };
    return h(
      "a.node",
      { ...props, "aria-current": route.task === task.id && "true" },
      icon(task.status),
      h("b", task.label),
      h("span", task.title),
      task.holds_up > 0 && h("em", `holds up ${task.holds_up}`),
    );
  };
  const kindOf = ({ from, to }) => {
    if (lit && !(from.some((id) => lit.has(id)) && to.some((id) => lit.has(id)))) return "dim";
    return from.some((id) => following.has(id) && to.includes(following.get(id))) ? "critical" : lit ? "lit" : "rest";
  };
  // One element for each kind of edge keeps thousands of them cheap.
  const edges = Map.groupBy(drawing.edges, kindOf);
  const lines = ["dim", "rest", "lit", "critical"].map((kind) =>
    h("path", {
      class: kind,
      d: edges
        .get(kind)
        ?.map((edge) => edge.path)
        .join(""),
    }),
  );
  const dots = drawing.junctions.map(({ x, y }) => h("circle", { cx: x, cy: y, r: 4 }));
  const size = {
    "--width": `${drawing.width}px`,
    "--height": `${drawing.height}px`,
    "--node-width": `${NODE.width}px`,
    "--node-height": `${NODE.height}px`,
  };
  return h(
    ".viewport",
    { ...arrowKeys, ...gestures, after: (node) => settle(node, SMALLEST_PX / font), role: "group", "aria-label": "Dependency graph" },
    h(
      ".extent",
      { style: size },
      h(
        ".canvas",
        h("svg", { "aria-hidden": "true", class: drawing.edges.length > MANY_EDGES && "dense" }, lines, dots),
        tasks.map(node),
        barriers.map(barrierNode),
      ),
    ),
  );
}

/** The tasks to pick out: those found, else the open one with all that it needs and all that needs it. */
function litTasks(model, tasks) {
  if (settings.words.trim())
    return new Set(tasks.filter((task) => matches(task, settings.words)).map((task) => task.id));
  if (!drawing.places.has(route.task)) return null;
  return new Set([route.task, ...reach(model, route.task, "depends_on"), ...reach(model, route.task, "dependents")]);
}

/** A search zooms to what it has found, or to the first of those if they are far apart. */
function settle(viewport, smallest) {
  arrowKeys.after(viewport);
  const found = settings.words.trim() ? [...viewport.querySelectorAll("a.node:not(.dim)")] : [];
  const span = (side, size) => Math.max(...found.map((node) => node[side])) - Math.min(...found.map((node) => node[side])) + 2 * size;
  const [width, height] = found.length
    ? [span("offsetLeft", NODE.width), span("offsetTop", NODE.height)]
    : [drawing.width, drawing.height];
  const fit = Math.min(1.15, (viewport.offsetWidth - 2) / width, (viewport.offsetHeight - 2) / height);
  if (settings.words !== revealed?.words) zoom = null;
  setScale(viewport, zoom ?? Math.max(fit, found.length ? 0.85 : smallest));
  if (route.task !== revealed?.task) reveal(viewport.querySelector("[aria-current]"), "nearest");
  if (settings.words !== revealed?.words) {
    reveal(found[0], "center");
    if (fit >= scale) for (const node of found) reveal(node, "nearest");
  }
  revealed = { task: route.task, words: settings.words };
}

const reveal = (node, where) => node?.scrollIntoView({ block: where, inline: where, container: "nearest" });

function setScale(viewport, value) {
  scale = value;
  viewport.style.setProperty("--scale", scale);
  viewport.toggleAttribute("data-far", scale < FAR);
}

/** Zoom about the pointer, or else the middle. */
function zoomBy(factor, pointer) {
  const viewport = document.querySelector(".viewport");
  if (!viewport) return;
  const [frame, before] = [viewport.getBoundingClientRect(), viewport.firstChild.getBoundingClientRect()];
  const [x, y] = pointer ? [pointer.clientX, pointer.clientY] : [frame.x + frame.width / 2, frame.y + frame.height / 2];
  setScale(viewport, (zoom = Math.min(2, Math.max(0.08, scale * factor))));
  const after = viewport.firstChild.getBoundingClientRect();
  viewport.scrollBy(
    after.x + ((x - before.x) / before.width) * after.width - x,
    after.y + ((y - before.y) / before.height) * after.height - y,
  );
}

const gestures = {
  onwheel(event) {
    if (!event.ctrlKey && !event.metaKey) return;
    event.preventDefault();
    zoomBy(Math.exp(-Math.max(-30, Math.min(30, event.deltaY)) / 100), event);
  },
  onpointerdown(event) {
    const onScrollbar = event.offsetX > event.target.clientWidth || event.offsetY > event.target.clientHeight;
    if (event.pointerType !== "mouse" || event.button || onScrollbar || event.target.closest("a")) return;
    event.preventDefault();
    this.setPointerCapture(event.pointerId);
    grabbed = { x: this.scrollLeft + event.clientX, y: this.scrollTop + event.clientY };
  },
  onpointermove(event) {
    if (this.hasPointerCapture(event.pointerId)) this.scrollTo(grabbed.x - event.clientX, grabbed.y - event.clientY);
  },
};
