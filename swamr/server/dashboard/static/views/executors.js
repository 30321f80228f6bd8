// Each executor's breaker and record.

import { h } from "../dom.js";
import { amount, duration, plural } from "../format.js";
import { isWorking } from "../model.js";
import { empty, loaded, pill, taskRow } from "../parts.js";
import { now, use } from "../server.js";

const BREAKERS = {
  CLOSED: ["completed", "Breaker closed"],
  HALF_OPEN: ["blocked", "Breaker half open"],
  OPEN: ["escalated", "Breaker open"],
};

export function executorsView(model) {
  return loaded(use("executors"), (executors) =>
    executors.length
      ? h(
          ".cards",
          executors.map((executor) => executorCard(executor, model?.tasks ?? [])),
        )
      : h(
          ".card",
          empty(
            "No executor is configured",
            "Name one under `[agent]` in swamr/config.toml, and `swamr run` will start it.",
          ),
        ),
  );
}

function executorCard(executor, tasks) {
  const working = tasks.filter(
    (task) => isWorking(task) && task.history.at(-1)?.executor === executor.executor,
  );
  const rate = executor.success_rate;
  const figure = (value, label) => h(".figure", h("b", value), h("span", label));
  const share = (tone, part) => part > 0 && h("i", { "data-tone": tone, style: { "flex-grow": part } });
  return h(
    "section.card.executor",
    { key: executor.executor, "aria-label": executor.executor },
    h("header", h("h2", executor.executor), pill(...BREAKERS[executor.breaker])),
    h(
      ".figures",
      figure(rate == null ? "–" : `${Math.round(rate * 100)}%`, "pass rate"),
      figure(executor.attempts, "attempts"),
      figure(amount(executor.tokens), "tokens"),
      figure(executor.cost ?? "–", "spent"),
    ),
    h(".bar", rate == null ? share("pending", 1) : [share("completed", rate), share("failed", 1 - rate)]),
    h("p.quiet", remarks(executor).filter(Boolean).join(" ")),
    working.length > 0 &&
      h(
        "ul.rows",
        working.map((task) => taskRow(task)),
      ),
  );
}

function remarks({ breaker, cause, until, attempts, passed, ...counts }) {
  const { integration_failures, provider_failures, attempts_of_unknown_cost } = counts;
  const next = until
    ? `tried again in ${duration(Date.parse(until) - now())}`
    : breaker === "OPEN"
      ? "tried with the next task"
      : "being tried with one task";
  return [
    breaker !== "CLOSED" && `Paused (${(cause ?? "failures").replaceAll("_", " ")}); it is ${next}.`,
    attempts ? `${passed} passed.` : "No attempt has ended yet.",
    integration_failures && `${integration_failures} failed the integration tests.`,
    provider_failures && `${plural(provider_failures, "provider failure")}, left out of the rate.`,
    attempts_of_unknown_cost && `${plural(attempts_of_unknown_cost, "attempt")} reported no cost.`,
  ];
}
