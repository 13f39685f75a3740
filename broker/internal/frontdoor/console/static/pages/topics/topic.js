// The view of one topic, or of the topics that a pattern matches.

import { isAdmin } from "../../api/session.js";
import { field, input } from "../../ui/controls.js";
import { h } from "../../ui/dom.js";
import { card, heading, linkButton, nameText, note, spacer } from "../../ui/elements.js";
import { formatNumber, formatTime } from "../../ui/format.js";
import { PagedList } from "../../ui/list.js";
import { show } from "../../ui/live.js";
import { table } from "../../ui/table.js";
import { putForm } from "../messages/put.js";
import { hasLevelWildcard, isPattern, listURL } from "./names.js";
import { retainedCard } from "./retained.js";
import { settingsCard } from "./settings.js";
import { figuresNote, proxiesCard, subscriptionColumns } from "./subscriptions.js";
import { watchCard } from "./watch.js";

/** @import {Schemas} from "../../api/types.js" */
/** @import {Live} from "../../ui/live.js" */
/** @import {PageContext} from "../../ui/page.js" */

/**
 * No character of a publication's topic is a wildcard, so the view of a pattern asks for a topic.
 * @param {PageContext} context
 * @param {string} topic
 */
function publishCard(context, topic) {
  let chosen = isPattern(topic) ? "" : topic;
  const form = putForm(context, { topic: () => (isPattern(topic) ? chosen.trim() : topic) });
  const choice = () => input({ value: chosen, oninput: (event) => (chosen = event.currentTarget.value) });
  return () => card("Publish", isPattern(topic) && isAdmin() && field("Topic to publish to", choice()), form());
}

/**
 * @param {PageContext} context
 * @param {string} topic
 */
function subscriberCards(context, topic) {
  const match = hasLevelWildcard(topic) ? "pattern" : isPattern(topic) ? "topic" : "publication";
  const query = () => ({ about: topic, where: `match=${match}` });
  /** @type {PagedList<Schemas["Subscription"]>} */
  const list = new PagedList(context, { path: "subscriptions", field: "subscriptions", noun: "subscription", query });
  const proxies = proxiesCard(context, query);
  const ifEmpty = `No subscription on ${context.member} gets these publications.`;
  return () => [
    card(
      "Subscriptions",
      list.view({ key: (row) => row.name, columns: subscriptionColumns(false), ifEmpty }),
      Boolean(list.live.value?.total) && figuresNote,
    ),
    proxies(),
  ];
}

/**
 * Only the publishers that use the queued interface register, so the card is absent if there are none.
 * @param {PageContext} context
 * @param {string} topic
 */
function publishersCard(context, topic) {
  /** @type {Live<Schemas["TopicPublisherList"]>} */
  const live = context.watch(
    (signal) => context.call("GET", "topics/publishers", { query: { topic, max: 100 }, signal }),
    { pause: 10_000 },
  );
  /** @param {Schemas["TopicPublisherList"]} found */
  const view = ({ publishers: rows, total }) => [
    total > rows.length && note(`These are the first ${rows.length} of ${formatNumber(total)}.`),
    table({
      rows,
      key: (row) => JSON.stringify(row),
      columns: [
        { title: "Queue", cell: (row) => nameText(row.queue) },
        { title: "Queue manager", cell: (row) => nameText(row.qmgr) },
        { title: "Topic", cell: (row) => nameText(row.topic) },
        { title: "Stream", cell: (row) => nameText(row.stream), minor: true },
        { title: "Registered", cell: (row) => row.registered && formatTime(row.registered), minor: true },
      ],
    }),
  ];
  return () => Boolean(live.value?.total || live.error) && card("Registered publishers", show(live, view));
}

/**
 * @param {PageContext} context
 * @param {string} topic
 */
export function topicPage(context, topic) {
  const [watch, opened] = watchCard(context, topic);
  const publish = publishCard(context, topic);
  const others = [retainedCard, subscriberCards, publishersCard, ...(isPattern(topic) ? [] : [settingsCard])];
  const cards = others.map((open) => open(context, topic));
  return () => [
    heading(
      [isPattern(topic) ? "Topics " : "Topic ", nameText(topic)],
      spacer,
      isPattern(topic) && [
        linkButton("Matching topics", listURL("tree", topic)),
        linkButton("Retained publications", listURL("retained", topic)),
      ],
    ),
    h("div", { class: "split" }, watch(), publish()),
    opened(),
    cards.map((view) => view()),
  ];
}
