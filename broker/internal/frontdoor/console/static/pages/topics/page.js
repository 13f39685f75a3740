import { definitionPage } from "./definition.js";
import { listsPage } from "./lists.js";
import { topicPage } from "./topic.js";

/** @type {import("../../ui/page.js").Page} */
export function topicsPage(context) {
  const [kind, name] = context.names;
  if (name && kind === "topic") return topicPage(context, name);
  if (name && (kind === "subscriptions" || kind === "topic-objects")) return definitionPage(context, kind, name);
  return listsPage(context);
}
