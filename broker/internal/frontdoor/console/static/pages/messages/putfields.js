// The descriptor fields and properties of the put form, and the request that they make.

import { checkbox, field, input, select, textOf } from "../../ui/controls.js";
import { h } from "../../ui/dom.js";
import { row } from "../../ui/elements.js";
import { messageFlags } from "./descriptor.js";
import { hexID, paddedID } from "./ids.js";

/** @import {Schemas} from "../../api/types.js" */

const propertyTypes = ["string", "boolean", "byte", "short", "int", "long", "float", "double", "bytes", "null"];

/** @type {[bits: number, label: string][]} */
const reports = [
  [0x100, "Arrival (COA)"],
  [0x800, "Delivery (COD)"],
  [0x20_0000, "Expiry"],
  [0x100_0000, "Exception"],
];

/** @type {Record<string, number>} */
const secondsIn = { ms: 0.001, s: 1, m: 60, min: 60, h: 3600, d: 86_400 };

/** @type {(label: string, name: string, placeholder?: string) => import("../../ui/dom.js").View} */
const line = (label, name, placeholder) => field(label, input({ name, placeholder }));

/** @param {boolean} isPublication */
export const descriptorFields = (isPublication) => [
  h(
    "div",
    { class: "put-fields" },
    field("Priority", select([["", "The default"], ..."0123456789"], { name: "priority" })),
    field(
      "Persistence",
      select(
        [
          ["persistent", "Persistent"],
          ["non_persistent", "Not persistent"],
          ["as_queue", `As the ${isPublication ? "topic" : "queue"}'s DEFPSIST`],
        ],
        { name: "persistence" },
      ),
    ),
    line("Expires after", "expiry", "Never, or 30s, 5m, 2h, 7d"),
    line("Delivery delay", "delay", "None, or 30s, 5m, 2h, 7d"),
    line("Correlation id", "correlation", "Text, or 48 hex digits"),
    line("Message id", "message_id", "A new one"),
    line("Reply-to queue", "reply_to_queue"),
    line("Reply-to queue manager", "reply_to_qmgr"),
    field(
      "Message type",
      select(
        [
          ["", "Datagram"],
          ["1", "Request"],
          ["2", "Reply"],
          ["4", "Report"],
        ],
        { name: "type" },
      ),
    ),
    line("Content type", "content_type", "Such as application/json"),
    line("Format", "format", "MQSTR for text"),
    line("Character set (CCSID)", "ccsid", "Only for a file"),
    line("Group id", "group_id", "Text, or 48 hex digits"),
    line("Number in the group", "sequence_number", "1"),
    checkbox("Last in its group", { name: "last" }),
  ),
  row(
    h("span", { class: "dim" }, "Reports to the reply-to queue:"),
    reports.map(([bits, label]) => checkbox(label, { name: "report", value: bits })),
  ),
];

/** Returns the view of the rows of properties, which the user adds and removes. */
export function propertyFields() {
  /** @type {Set<number>} */
  const rows = new Set();
  let added = 0;
  const propertyRow = (/** @type {number} */ key, /** @type {number} */ i) =>
    h(
      "div",
      { class: "row put-property", key },
      field(`Property ${i + 1}`, input({ name: "property_name", ref: (element) => element.focus() })),
      field(`Type of property ${i + 1}`, select(propertyTypes, { name: "property_type" })),
      field(`Value of property ${i + 1}`, input({ name: "property_value" })),
      h("button", { type: "button", "aria-label": `Drop property ${i + 1}`, onclick: () => rows.delete(key) }, "Drop"),
    );
  return () => [
    [...rows].map(propertyRow),
    row(h("button", { type: "button", onclick: () => rows.add(added++) }, "Add a property")),
  ];
}

/**
 * Returns the fields that were given, without the body.
 * @param {FormData} data
 * @returns {Partial<Schemas["Message"]>}
 */
export function readDescriptor(data) {
  const given = (/** @type {string} */ name) => textOf(data, name) || undefined;
  const [correlation = "", messageID] = [given("correlation"), given("message_id")];
  return {
    priority: wholeNumber(given("priority"), "priority"),
    persistence: /** @type {Schemas["Persistence"]} */ (given("persistence")),
    type: wholeNumber(given("type"), "type"),
    message_id: messageID && paddedID(messageID, "message id"),
    correlation_id: hexID(correlation),
    correlation_text: hexID(correlation) ? undefined : correlation,
    reply_to_queue: given("reply_to_queue"),
    reply_to_qmgr: given("reply_to_qmgr"),
    content_type: given("content_type"),
    format: given("format"),
    ccsid: wholeNumber(given("ccsid"), "CCSID"),
    report: data.getAll("report").reduce((all, bits) => all | Number(bits), 0),
    properties: readProperties(data),
    ...readGroup(data),
  };
}

/** @param {FormData} data */
function readGroup(data) {
  const [id, number, isLast] = [textOf(data, "group_id"), textOf(data, "sequence_number"), data.has("last")];
  if (!id && (number || isLast)) throw new Error("A message in a group needs a group id.");
  if (!id) return {};
  return {
    group_id: paddedID(id, "group id"),
    sequence_number: wholeNumber(number || "1", "number in the group"),
    flags: messageFlags["in a group"] | (isLast ? messageFlags["last in its group"] : 0),
  };
}

/**
 * Values go as text, so that no digit is lost. The queue manager checks them.
 * @param {FormData} data
 */
function readProperties(data) {
  const [names, types, values] = ["name", "type", "value"].map((part) => data.getAll(`property_${part}`).map(String));
  const properties = new Map();
  for (const [i, type] of types.entries()) {
    const [name, value] = [names[i].trim(), type === "string" ? values[i] : values[i].trim()];
    if (!name && value) throw new Error(`Property ${i + 1} needs a name.`);
    if (properties.has(name)) throw new Error(`Two properties are named ${name}. Drop one.`);
    if (name) properties.set(name, { type, value });
  }
  return Object.fromEntries(properties);
}

/**
 * Returns the options that count from the put, by the queue manager's clock. So they are the same in a second try.
 * @param {FormData} data
 */
export function readTimes(data) {
  const expiry = milliseconds(textOf(data, "expiry"), "expiry");
  const delay = milliseconds(textOf(data, "delay"), "delivery delay");
  if (expiry && expiry <= delay) throw new Error("The message would expire before its delivery delay has ended.");
  return { expiry: expiry ? `${expiry}ms` : "", delay: delay ? `${delay}ms` : "" };
}

/**
 * @param {string} text
 * @param {string} what
 */
function milliseconds(text, what) {
  if (!text) return 0;
  const [, number, unit] = /^(\d+(?:\.\d+)?) ?([a-z]+)$/.exec(text) ?? [];
  const result = Math.round(Number(number) * secondsIn[unit] * 1000);
  if (!result) throw new Error(`Write the ${what} with its unit, such as 30s, 5m, 2h or 7d.`);
  return result;
}

/**
 * @param {string | undefined} text
 * @param {string} what
 */
function wholeNumber(text, what) {
  if (text && !/^\d{1,9}$/.test(text)) throw new Error(`The ${what} must be a whole number.`);
  return text ? Number(text) : undefined;
}
