// The frame round the views: the header, the tabs, the notices and the keys.

import { messagesView } from "./actions.js";
import { h, paintWith, patch, redraw } from "./dom.js";
import { isFinished, isWorking, modelOf } from "./model.js";
import { iconButton, loaded, message, notice, pill } from "./parts.js";
import { planLink, readAddress, route, viewLink } from "./route.js";
import { connection, follow, setToken, tracking, use } from "./server.js";
import { boardView } from "./views/board.js";
import { executorsView } from "./views/executors.js";
import { graphView } from "./views/graph.js";
import { overviewView } from "./views/overview.js";
import { reviewView } from "./views/review.js";
import { taskPanel } from "./views/task.js";
import { tasksView } from "./views/tasks.js";
import { timelineView } from "./views/timeline.js";

// `clock` marks the views that show running time; `alone` those that need no state.json.
const VIEWS = [
  { name: "overview", label: "Overview", draw: overviewView, clock: true },
  { name: "tasks", label: "Tasks", draw: tasksView },
  { name: "graph", label: "Graph", draw: graphView },
  { name: "timeline", label: "Timeline", draw: timelineView, clock: true },
  { name: "executors", label: "Executors", draw: executorsView, clock: true, alone: true },
  { name: "board", label: "Board", draw: boardView, clock: true, alone: true },
  { name: "review", label: "Review", draw: reviewView },
];
const CONNECTION = {
  connecting: ["pending", "Connecting"],
  live: ["completed", "Live"],
  offline: ["escalated", "Offline"],
};

const currentView = () => VIEWS.find((view) => view.name === route.view) ?? VIEWS[0];
const logo = () => h("img.logo", { src: "dashboard/static/icon.svg", alt: "swamr" });

function page() {
  if (connection.state === "locked") return [tokenForm()];
  const overview = use("overview");
  const model = overview.value && modelOf(overview.value);
  const view = currentView();
  const offline = connection.state === "offline";
  document.title = title(model);
  return [
    header(model, view),
    h(
      "main",
      { class: view.name, tabindex: -1 },
      offline &&
        notice(
          "escalated",
          "The server cannot be reached, so this may be out of date. It resumes by itself once `swamr ui` runs again.",
        ),
      model?.warnings.map((warning) => notice("blocked", warning)),
      h(
        ".view",
        { key: view.name },
        view.alone ? view.draw(model) : loaded(explained(overview), () => view.draw(model)),
      ),
    ),
    model && route.task !== null && taskPanel(model),
    messagesView(),
  ];
}

function explained({ value, error }) {
  return { value, error: error && value ? `${error}\nBelow is the last state that could be read.` : error };
}

function title(model) {
  if (!model) return "swamr";
  const waiting = model.waiting ? `(${model.waiting}) ` : "";
  return `${waiting}${model.tasks.filter(isFinished).length}/${model.tasks.length} ${model.project.name} · swamr`;
}

function header(model, current) {
  const [tone, word] = CONNECTION[connection.state];
  const tab = (view) => {
    const waiting =
      view.name === "overview" && model?.waiting > 0 && h("span.count", { title: "Need you" }, model.waiting);
    return h("a", { href: viewLink(view.name), "aria-current": view === current && "page" }, view.label, waiting);
  };
  return h(
    "header.top",
    h(
      ".brand",
      logo(),
      h("h1", { title: model?.project.description }, model?.project.name || "swamr"),
      model && projectStatus(model),
    ),
    h("nav.tabs", { "aria-label": "Views" }, VIEWS.map(tab)),
    h(
      ".tools",
      model?.plans.length > 1 && planSelect(model.plans),
      h("span.signal", { "data-tone": tone, role: "status" }, word),
      iconButton("theme", "Switch between light and dark", switchTheme),
    ),
  );
}

/** Each plan has its own page, so that nothing typed for one plan's T1 can reach another's. */
function planSelect(plans) {
  const onchange = (event) => location.assign(planLink(event.target.value, route.view));
  const option = (plan) =>
    h("option", { value: plan.name, selected: plan.current }, plan.name + (plan.archived ? " (archived)" : ""));
  return h("select", { "aria-label": "Plan", onchange }, plans.map(option));
}

function projectStatus(model) {
  if (model.project.status === "completed") return pill("completed", "Completed");
  if (model.project.status === "blocked") return pill("blocked", "Waiting for you");
  if (model.running) return pill("in_progress", "Running");
  return model.tasks.some(isWorking) ? pill("in_progress", "Building") : pill("pending", "No run");
}

function tokenForm() {
  const onsubmit = (event) => {
    event.preventDefault();
    const typed = event.target.elements.token.value;
    setToken(new URLSearchParams(typed.split("#")[1]).get("token") ?? typed);
  };
  return h(
    "form.card.unlock",
    { onsubmit },
    logo(),
    h("h1", "This dashboard needs its token"),
    h("p.quiet", message("Open the link that `swamr ui` prints in the project's folder, or paste it here.")),
    connection.token && notice("escalated", "That token is not this server's."),
    h("input", { name: "token", type: "password", required: true, autocomplete: "off", "aria-label": "Link or token" }),
    h("button.primary", "Open"),
  );
}

/** Choosing the system's own theme goes back to following the system. */
function switchTheme() {
  const system = matchMedia("(prefers-color-scheme: dark)").matches ? "dark" : "light";
  const next = (localStorage.getItem("swamr.theme") || system) === "dark" ? "light" : "dark";
  localStorage.setItem("swamr.theme", next === system ? "" : next);
  applyTheme();
}

function applyTheme() {
  document.documentElement.style.colorScheme = localStorage.getItem("swamr.theme") ?? "";
}

function onKey(event) {
  if (event.ctrlKey || event.metaKey || event.altKey || event.isComposing) return;
  if (event.key === "Escape" && route.task !== null) location.hash = viewLink(route.view);
  if (event.target.matches("input, textarea, select")) return;
  if (VIEWS[event.key - 1]) location.hash = viewLink(VIEWS[event.key - 1].name);
  if (event.key === "/" && document.querySelector("[type=search]")) {
    document.querySelector("[type=search]").focus();
    event.preventDefault();
  }
}

let opener = null;

/** Opening a task takes the focus to its panel, and closing it gives the focus back. */
function onAddress() {
  const before = { ...route };
  if (before.task === null) opener = document.activeElement;
  readAddress();
  paint();
  if (route.view !== before.view) scrollTo(0, 0);
  if (route.task === before.task) return;
  if (route.task !== null) document.querySelector(".panel")?.focus();
  else opener?.focus();
}

function paint() {
  const focused = document.activeElement;
  tracking(() => patch(document.getElementById("app"), page()));
  // When the focused control has gone, as a card does once it is answered, Tab goes on from nearby.
  if (!focused.isConnected)
    (document.querySelector(".panel") ?? document.querySelector("main"))?.focus({ preventScroll: true });
}

applyTheme();
readAddress();
paintWith(paint);
addEventListener("hashchange", onAddress);
addEventListener("keydown", onKey);
addEventListener("resize", redraw);
setInterval(() => !document.hidden && (currentView().clock || route.task !== null) && redraw(), 1000);
follow();
