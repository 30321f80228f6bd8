// What agents and checks wrote. The server has parsed it, and here it only ever becomes text in elements that we make.

import { h } from "./dom.js";
import { plural } from "./format.js";
import { message } from "./parts.js";

export const outLink = (href) => ({ href, title: href, target: "_blank", rel: "noopener noreferrer" });

export const markdown = (nodes) => h(".markdown", { dir: "auto" }, nodes.map(element));

function element(node) {
  if (typeof node === "string") return node;
  return h(node.tag, node.href ? outLink(node.href) : { start: node.start }, node.children.map(element));
}

/** It opens at the error, with the lines before that folded. */
export function failureView({ verdict, earlier, context, error, rest }) {
  const lines = [context.map((line) => `${line}\n`), error && h("mark", error), rest.map((line) => `\n${line}`).join("")];
  return h(
    ".failure",
    h("p.prose", message(verdict)),
    earlier.length > 0 &&
      h("details", h("summary", plural(earlier.length, "earlier line")), h("pre.output", earlier.join("\n"))),
    (error || context.length > 0) && h("pre.output", lines),
  );
}
