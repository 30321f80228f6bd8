// The project's hub: its newest posts, who is alive, and who holds what.

import { h } from "../dom.js";
import { bound, card, empty, loaded, message, paged, pill, remembered, select, when } from "../parts.js";
import { taskLink } from "../route.js";
import { use } from "../server.js";

const LIVENESS = { alive: "completed", dying: "blocked", dead: "pending" };
const KINDS = {
  result: "completed",
  claim: "in_progress",
  assign: "verifying",
  question: "blocked",
  failed: "failed",
  escalation: "escalated",
  alert: "escalated",
};

const filter = remembered("board", { channel: "" });
const isOwn = (post) => post.member_id === "@swamr";

/** swamr's own posts are made from the event log when the board is next read, which may be long after the event. */
const happened = (post) => (isOwn(post) && post.metadata?.at) || post.created_at;

export function boardView(model) {
  return loaded(use("board"), (board) => {
    const { true: own = [], false: others = [] } = Object.groupBy(board.posts, isOwn);
    return h(
      ".columns",
      h(".stack", membersPosts(others, model), own.length > 0 && card("The plan's progress", null, posts("own", own, model))),
      h(".stack", members(board.members), claims(board.claims, model)),
    );
  });
}

function membersPosts(all, model) {
  const channels = [...new Set([...all.map((post) => post.channel), filter.channel])].filter(Boolean).sort();
  const chooser =
    (channels.length > 1 || filter.channel) &&
    select(bound(filter, "channel", "Channel"), [["", "All channels"], ...channels.map((name) => [name, `#${name}`])]);
  // The assignment itself is a post, so the claim that it made would say the same again.
  const told = all.filter((post) => post.author === post.member_name || post.replies.length);
  const shown = told.filter((post) => ["", post.channel].includes(filter.channel));
  return card("Posts", chooser, all.length ? posts("posts", shown, model) : empty("No posts yet", "What members post appears here."));
}

function posts(name, all, model) {
  const [shown, more] = paged(name, all, 20);
  const reply = ({ reply_id, member_name, created_at, content }) =>
    h(
      "li",
      { key: reply_id },
      h("header", h("b", member_name), h("span.end", when(created_at))),
      h("p.prose", { dir: "auto" }, content),
    );
  const item = (post) =>
    h(
      "li",
      { key: post.post_id },
      h(
        "header",
        h("b", post.author),
        post.kind !== "message" && pill(KINDS[post.kind] ?? "pending", post.kind),
        h("span.quiet", `#${post.channel}`),
        model?.byId.has(post.task_key)
          ? h("a", { href: taskLink(post.task_key) }, post.task_key)
          : h("span.quiet", post.task_key),
        h("span.end", when(happened(post))),
      ),
      h("p.prose", { dir: "auto" }, post.content),
      post.replies.length > 0 && h("ol.replies", { "aria-label": "Replies" }, post.replies.map(reply)),
    );
  return [h("ol.posts", shown.map(item)), more];
}

function members(all) {
  const [shown, more] = paged("members", all, 12);
  const item = (member) => {
    const name = h("span.title", member.member_name, h("span.quiet", ` · ${member.member_type}`));
    const seen = h("span.aside", member.last_seen ? when(member.last_seen) : "never seen");
    return h("li.row", { key: member.member_id }, name, seen, pill(LIVENESS[member.liveness], member.liveness));
  };
  const alive = `${all.filter((member) => member.liveness === "alive").length} of ${all.length} alive`;
  const none = h("p.none", message("Nobody has joined. `swamr board join` adds a member."));
  return card("Members", all.length > 0 && alive, all.length ? h("ul.rows", shown.map(item)) : none, more);
}

function claims(all, model) {
  const [shown, more] = paged("claims", all, 12);
  const item = ({ task_key: key, member_name: holder }) => {
    const task = model?.byId.get(key);
    const words = [
      task && h("span.id", task.id),
      h("span.title", { title: key }, task?.title ?? key),
      h("span.aside", holder),
    ];
    return h("li", { key }, h(task ? "a.row" : ".row", { href: task && taskLink(key) }, words));
  };
  return card(
    "Claims",
    all.length || null,
    all.length ? h("ul.rows", shown.map(item)) : h("p.none", "Nothing is claimed."),
    more,
  );
}
