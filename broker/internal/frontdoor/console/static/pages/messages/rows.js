// The table of a page of messages.

import { pageURL, parameter } from "../../ui/address.js";
import { h } from "../../ui/dom.js";
import { badge, link } from "../../ui/elements.js";
import { formatNumber, formatSize, formatTime, plural } from "../../ui/format.js";
import { table } from "../../ui/table.js";
import { bodyLength, bodyOf } from "./body.js";
import { bodyPreview } from "./content.js";

/** @import {Message} from "./body.js" */

/** @type {Record<string, (message: Message) => string | number>} */
const sortValues = {
  host: (m) => m.host ?? "",
  time: (m) => Date.parse(m.put_time ?? "") || 0,
  priority: (m) => m.priority ?? 0,
  size: bodyLength,
  persistence: (m) => m.persistence ?? "",
  state: (m) => 2 * (m.backout_count ?? 0) + Number(m.redelivered ?? false),
  destination: (m) => `${m.transmission?.queue} ${m.transmission?.qmgr}`,
  body: (m) => bodyOf(m).text?.slice(0, 200) ?? "",
};

const collator = new Intl.Collator("en", { numeric: true });

export const isInDeliveryOrder = () => ["", "place"].includes(parameter("sort"));

/** @param {Message[]} messages They are in the order of delivery. */
function sorted(messages) {
  const field = parameter("sort").replace(/^-/, "");
  const sign = field === parameter("sort") ? 1 : -1;
  if (!Object.hasOwn(sortValues, field)) return sign < 0 ? messages.toReversed() : messages;
  return messages.toSorted((a, b) => {
    const [x, y] = [a, b].map(sortValues[field]);
    return sign * (typeof x === "number" ? x - Number(y) : collator.compare(x, String(y)));
  });
}

/** @param {Message} m */
export const stateBadges = (m) => [
  m.backout_count
    ? badge(`backed out ${plural(m.backout_count, "time")}`, "warn")
    : m.redelivered && badge("redelivered", "warn"),
  m.dead_letter && badge("dead letter", "bad"),
];

/**
 * A message on another member has no stored id here, so its link finds it there.
 * @param {string} queue
 * @param {Message} m
 */
const addressOf = (queue, m) =>
  m.stored_id
    ? pageURL(["messages", queue, m.stored_id])
    : pageURL(["queues", queue], { on: m.host, tab: "messages", find: "id", for: m.message_id });

/**
 * @param {string} label
 * @param {Message[]} messages
 * @param {Set<Message["stored_id"]>} selected
 */
const selectBox = (label, messages, selected) =>
  h("input", {
    type: "checkbox",
    "aria-label": label,
    checked: messages.every((m) => selected.has(m.stored_id)),
    oninput({ currentTarget: { checked } }) {
      for (const m of messages) selected[checked ? "add" : "delete"](m.stored_id);
    },
  });

/**
 * @param {string} queue
 * @param {Message[]} messages
 * @param {Set<Message["stored_id"]>} [selected] Without it, nothing can be selected.
 */
export function messageTable(queue, messages, selected) {
  const some = (/** @type {(message: Message) => unknown} */ test) => messages.some(test);
  const numberOf = (/** @type {Message} */ m) => formatNumber(m.place ?? messages.indexOf(m) + 1);
  const open = (/** @type {Message} */ m) =>
    h("a", { href: addressOf(queue, m), "aria-label": `Open message ${numberOf(m)}` }, formatTime(m.put_time ?? 0));
  return h(
    "div",
    { class: "message-list" },
    table({
      rows: sorted(messages),
      key: (m) => m.stored_id ?? `${m.host} ${messages.indexOf(m)}`,
      sort: "place",
      columns: [
        selected !== undefined && {
          title: selectBox("Select all that are shown", messages, selected),
          cell: (m) => selectBox(`Select message ${numberOf(m)}`, [m], selected),
        },
        { title: some((m) => m.place) ? "Place" : "Row", sort: "place", kind: "number", cell: numberOf },
        some((m) => m.host) && {
          title: "On",
          sort: "host",
          cell: (m) => link(m.host, pageURL(["queues", queue], { on: m.host, tab: "messages" })),
        },
        { title: "Put at", sort: "-time", cell: open },
        { title: "Priority", sort: "-priority", kind: "number", cell: (m) => m.priority },
        { title: "Size", sort: "-size", kind: "number", cell: (m) => formatSize(bodyLength(m)) },
        { title: "Persistent", sort: "persistence", cell: (m) => (m.persistence === "persistent" ? "yes" : "no") },
        some((m) => m.redelivered || m.dead_letter) && { title: "State", sort: "-state", cell: stateBadges },
        some((m) => m.transmission) && {
          title: "Going to",
          sort: "destination",
          cell: ({ transmission: to }) => to && `${to.queue} on ${to.qmgr}`,
          kind: "text",
        },
        { title: "Body", sort: "body", kind: "text", cell: bodyPreview },
      ],
    }),
  );
}
