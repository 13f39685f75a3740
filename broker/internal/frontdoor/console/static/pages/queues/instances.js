// A cluster queue's instances, and the members that a total lacks.

import { seesAll } from "../../api/session.js";
import { pageURL } from "../../ui/address.js";
import { h } from "../../ui/dom.js";
import { badge, link, nameText, note } from "../../ui/elements.js";
import { formatNumber, plural } from "../../ui/format.js";
import { table } from "../../ui/table.js";
import { figureColumns, stateBadges } from "./figures.js";

/** @import {Schemas} from "../../api/types.js" */
/** @typedef {Schemas["QueueInstance"]} Instance */

const maxBriefInstances = 4;
const maxMissedShown = 5;

/**
 * A holding queue has another name, and only readers and administrators can go to another member.
 * @param {string} queue
 * @param {Instance} instance
 */
const memberLink = (queue, { qmgr, type, missed }) =>
  seesAll() && type !== "holding" && !missed ? link(qmgr, pageURL(["queues", queue], { on: qmgr })) : nameText(qmgr);

/** @param {Instance} instance */
const instanceBadges = (instance) => [
  instance.missed && badge(instance.down ? "lost" : "not counted", "bad"),
  (instance.draining || instance.suspended) && badge(instance.draining ? "draining" : "suspended", "warn"),
  stateBadges({ put: !instance.put_inhibited, get: !instance.get_inhibited, full: instance.status?.full }),
  instance.type !== "local" && badge(instance.type),
  instance.type !== "holding" && !instance.clusters && badge("in no cluster"),
];

/** @param {Instance} i */
const needsAttention = (i) => Boolean(i.missed || i.status?.full || i.put_inhibited || i.get_inhibited || i.suspended);

/**
 * One line of instances. If there are too many, it keeps those that need attention.
 * @param {{name: string, instances?: Instance[]}} queue
 */
export function briefInstances({ name, instances = [] }) {
  const chosen = instances
    .toSorted((a, b) => Number(needsAttention(b)) - Number(needsAttention(a)))
    .slice(0, maxBriefInstances);
  const more = instances.length - chosen.length;
  const brief = (/** @type {Instance} */ instance) =>
    h(
      "li",
      { key: `${instance.qmgr} ${instance.type}` },
      memberLink(name, instance),
      instance.status && [" ", h("b", {}, formatNumber(instance.status.depth))],
      instance.status && instance.type === "local" && ` · ${plural(instance.status.consumers, "consumer")}`,
      " ",
      instanceBadges(instance),
    );
  return (
    instances.length > 0 &&
    h(
      "ul",
      { class: "queue-instances", "aria-label": `Instances of ${name}` },
      instances.filter((instance) => chosen.includes(instance)).map(brief),
      more > 0 && h("li", {}, link(`and ${more} more`, pageURL(["queues", name], { tab: "instances" }))),
    )
  );
}

/** @param {{name: string, instances?: Instance[]}} queue */
export const instanceTable = ({ name, instances = [] }) => [
  table({
    rows: instances,
    key: ({ qmgr, type }) => `${qmgr} ${type}`,
    ifEmpty: "No member shares this queue in a cluster.",
    columns: [
      { title: "Member", cell: (row) => [memberLink(name, row), " ", instanceBadges(row)] },
      { title: "Cluster", cell: (row) => row.clusters?.join(", "), minor: true },
      ...figureColumns,
    ],
  }),
  note(
    instances.some(({ type }) => type === "holding") &&
      "A holding queue has the messages that a member with no instance has drawn for its consumers. ",
    "Messages that are on their way over a channel are not counted.",
  ),
];

/**
 * Says why some totals may be too low.
 * @param {Pick<Schemas["QueueTotalList"], "missed" | "incomplete">} answer
 */
export function missedNotice({ missed = [], incomplete = [] }) {
  const more = missed.slice(maxMissedShown).map(({ qmgr }) => qmgr);
  return (
    missed.length + incomplete.length > 0 &&
    h(
      "div",
      { class: "warn" },
      missed.slice(0, maxMissedShown).map(({ message }) => h("p", {}, `${message}.`)),
      more.length > 0 && h("p", {}, `These are not counted either: ${more.join(", ")}.`),
      incomplete.map((cluster) =>
        h("p", {}, `No full repository of ${cluster} has listed its members, so queues and instances may be missing.`),
      ),
    )
  );
}
