// How subscriptions are shown, those of other queue managers too.

import { pageURL } from "../../ui/address.js";
import { h } from "../../ui/dom.js";
import { badge, card, link, nameText, note } from "../../ui/elements.js";
import { formatNumber } from "../../ui/format.js";
import { show } from "../../ui/live.js";
import { table } from "../../ui/table.js";
import { definitionLink, listURL, topicLink } from "./names.js";

/** @import {Schemas} from "../../api/types.js" */
/** @import {Child} from "../../ui/dom.js" */
/** @import {PageContext} from "../../ui/page.js" */
/** @import {Column} from "../../ui/table.js" */
/** @typedef {Schemas["Subscription"]} Subscription */

/** @param {Child[]} text */
const detail = (...text) => h("small", { class: "topic-detail" }, ...text);

/** @param {string} name */
const queueLink = (name) => link(name, pageURL(["queues", name]));

/** @param {Subscription} subscription */
const isManaged = ({ attributes }) => attributes?.destination_class === "MANAGED";

/**
 * A queue manager of an earlier release gives no `delivery`, and its figures may be wrong.
 * @param {Subscription} subscription
 */
const hasQueueHere = ({ delivery }) => ["LOCAL", "CLUSTER"].includes(delivery?.type ?? "");

const unknown = h("span", { class: "dim" }, "Unknown");

/** @param {Subscription} subscription */
export function destinationOf(subscription) {
  const { queue, qmgr, delivery } = subscription;
  if (isManaged(subscription)) return link("Managed queue", pageURL(["queues", queue]));
  if (delivery?.problem) return [nameText(queue), h("small", { class: "topic-detail bad" }, delivery.problem)];
  const { queue: target = queue, qmgr: host = qmgr } = delivery ?? {};
  const through = target !== queue && detail("through ", qmgr ? nameText(queue) : queueLink(queue));
  if (delivery?.type === "REMOTE" && host) return [nameText(target), " on ", nameText(host), through];
  if (!delivery && host) return [nameText(target), " on ", nameText(host)];
  return [queueLink(target), delivery && delivery.type !== "LOCAL" && detail("a cluster queue"), through];
}

/** @param {Subscription} subscription */
export function waitingOf(subscription) {
  const { depth, delivery } = subscription;
  const { type, in_transit = 0, transmission_queue, held_back = 0 } = delivery ?? {};
  const figure = hasQueueHere(subscription) ? [formatNumber(depth), type === "CLUSTER" && " here"] : unknown;
  return [
    figure,
    transmission_queue &&
      detail(link(`${formatNumber(in_transit)} to be sent`, pageURL(["queues", transmission_queue]))),
    held_back > 0 && h("small", { class: "topic-detail warn" }, `${formatNumber(held_back)} held back`),
  ];
}

/** @param {Subscription} subscription */
export const consumersOf = (subscription) =>
  hasQueueHere(subscription)
    ? [formatNumber(subscription.consumers), subscription.delivery?.type === "CLUSTER" && " here"]
    : unknown;

/** @param {Subscription} subscription */
export const kindBadges = ({ durable, shared }) => [
  badge(durable ? "durable" : "non-durable"),
  shared && badge("shared"),
];

/** @type {Record<string, string>} */
const causes = { pattern: "Gets some of these topics", name: "Name matches", topic: "Topic string matches" };

/** @param {{match?: string, selector?: string}} row */
function whyFound({ match = "", selector }) {
  if (match !== "publication") return causes[match];
  return [badge("Gets this topic", "good"), selector && detail("if its selector accepts")];
}

/**
 * @param {boolean} saysWhy
 * @returns {(Column<Subscription> | false)[]}
 */
export const subscriptionColumns = (saysWhy) => [
  { title: "Subscription", sort: "name", cell: ({ name }) => definitionLink("subscriptions", name) },
  {
    title: "Topic",
    sort: "topic",
    cell: ({ topic, by_char, selector }) => [
      topicLink(topic),
      by_char && detail("wildcards by character"),
      selector && detail(h("code", {}, selector.length > 120 ? `${selector.slice(0, 120)}…` : selector)),
    ],
  },
  saysWhy && { title: "Found because", sort: "match", cell: whyFound },
  { title: "Kind", sort: "durable", cell: kindBadges, minor: true },
  { title: "Delivers to", sort: "queue", cell: destinationOf },
  { title: "Waiting", sort: "-depth", cell: waitingOf, kind: "number" },
  { title: "Consumers", sort: "-consumers", cell: consumersOf, kind: "number" },
  { title: "Delivered", sort: "-messages", cell: (row) => formatNumber(row.messages), kind: "number", minor: true },
];

export const figuresNote = note(
  "Waiting and Consumers are those of the whole queue, which subscriptions may share. " +
    "They are unknown for a queue on another queue manager. Delivered counts since the queue manager started.",
);

/**
 * @param {boolean} saysWhy
 * @returns {(Column<Schemas["ProxySubscription"]> | false)[]}
 */
export const proxyColumns = (saysWhy) => [
  {
    title: "Queue manager",
    sort: "qmgr",
    cell: ({ qmgr, topic }) => link(qmgr, pageURL(["topics"], { on: qmgr, search: topic })),
  },
  { title: "Wants", sort: "topic", cell: ({ topic }) => topicLink(topic) },
  saysWhy && { title: "Found because", sort: "match", cell: whyFound },
];

/**
 * The first of the proxy subscriptions that a search finds. It is absent if there are none.
 * @param {PageContext} context
 * @param {() => {about: string, where?: string}} query
 */
export function proxiesCard(context, query) {
  /** @type {(signal: AbortSignal) => Promise<Schemas["ProxySubscriptionList"] | null>} */
  const read = async (signal) =>
    query().about ? context.call("GET", "proxy-subscriptions", { query: { ...query(), max: 20 }, signal }) : null;
  const live = context.watch(read, { parameters: ["search"] });
  /** @param {Schemas["ProxySubscriptionList"]} found */
  const view = ({ proxy_subscriptions: rows, total }) => [
    table({ rows, key: (row) => row.name, columns: proxyColumns(true) }),
    total > rows.length && link(`All ${formatNumber(total)}`, listURL("proxies", query().about)),
  ];
  return () =>
    Boolean(live.value?.total || live.error) &&
    card(
      "Subscriptions of other queue managers",
      show(live, (found) => found && view(found)),
    );
}
