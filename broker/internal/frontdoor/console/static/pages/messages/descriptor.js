// A message's descriptor, headers and properties, in words.

import { seesAll } from "../../api/session.js";
import { pageURL } from "../../ui/address.js";
import { h } from "../../ui/dom.js";
import { definitionList, link, nameText } from "../../ui/elements.js";
import { formatTime, plural } from "../../ui/format.js";
import { table } from "../../ui/table.js";
import { hex } from "./bodyview.js";

/** @import {Schemas} from "../../api/types.js" */
/** @import {Message} from "./body.js" */

/** IBM MQ's MQMF_ bits. */
export const messageFlags = {
  "segmentation allowed": 0x1,
  segment: 0x2,
  "last segment": 0x4,
  "in a group": 0x8,
  "last in its group": 0x10,
};

/** @param {string} [text] */
const code = (text) => text && h("code", {}, text);

/** @param {string} [time] */
const timeOf = (time) => time && formatTime(time);

/**
 * @param {string} [queue]
 * @param {string} [qmgr]
 */
const queueAt = (queue, qmgr) => queue && [nameText(queue), qmgr && [" on ", nameText(qmgr)]];

/** @param {number} flags */
function flagWords(flags) {
  const named = Object.entries(messageFlags).flatMap(([words, bit]) => (flags & bit ? [words] : []));
  return [...named, ...(flags > 0x1f ? [`all flags: 0x${flags.toString(16)}`] : [])].join(", ");
}

/** @param {Message} m */
export const descriptorList = (m) =>
  definitionList([
    [
      "Message id",
      m.message_id && [
        code(m.message_id),
        seesAll() && [" ", link("Trace", pageURL(["explain"], { id: m.message_id }))],
      ],
    ],
    ["Sender's message id", code(m.message_id_text)],
    ["Correlation id", code(m.correlation_id)],
    ["Correlation id as text", code(m.correlation_text)],
    ["Topic", m.topic && [nameText(m.topic), m.retained && " (retained)"]],
    ["Put at", timeOf(m.put_time)],
    ["Put by", [m.user_id, m.put_appl_name].filter(Boolean).join(", with ")],
    ["Type", m.type_name ?? m.type],
    ["Priority", m.priority],
    ["Persistence", m.persistence === "persistent" ? "persistent" : "not persistent"],
    ["Expires", timeOf(m.expires_at) ?? "never"],
    ["Not delivered before", timeOf(m.deliver_at)],
    ["Redelivered", m.redelivered && "An application may have seen it."],
    ["Backed out", m.backout_count && plural(m.backout_count, "time")],
    ["Reply to", queueAt(m.reply_to_queue, m.reply_to_qmgr)],
    ["Report options", m.report_options?.join(", ")],
    ["Feedback", m.feedback && [m.feedback, m.feedback_name && ` ${m.feedback_name}: ${m.feedback_meaning}`]],
    ["Format", m.format],
    ["Content type", m.content_type],
    ["Character set (CCSID)", m.ccsid],
    ["Encoding", m.encoding],
    ["Group id", code(m.group_id)],
    ["Number in the group", m.group_id && m.sequence_number],
    ["Flags", flagWords(m.flags ?? 0)],
    ["Segment's offset", m.offset],
    ["Original length", m.original_length],
    ["Application's type", m.put_appl_type],
    ["Identity data", m.appl_identity_data],
    ["Origin data", m.appl_origin_data],
    ["Accounting token", code(hex(Uint8Array.from(atob(m.accounting_token ?? ""), (c) => c.charCodeAt(0))))],
  ]);

/** @param {Schemas["DeadLetter"]} header */
export const deadLetterList = (header) =>
  definitionList([
    ["Reason", [`${header.reason} ${header.reason_name ?? ""}`, header.meaning && `: ${header.meaning}`]],
    ["Cause", header.cause],
    ["Was going to", queueAt(header.queue, header.qmgr)],
    ["Given up at", timeOf(header.put_time)],
    ["Given up by", header.put_appl_name],
  ]);

/** @param {Schemas["Transmission"]} header */
export const transmissionList = (header) =>
  definitionList([
    ["Going to", queueAt(header.queue, header.qmgr)],
    ["Binding", header.unbound && "The cluster may still choose another instance."],
    ["Channels crossed", header.hops],
  ]);

/**
 * The API writes a property plainly only where JSON keeps its type and every digit.
 * @param {Schemas["Property"]} value
 */
function typed(value) {
  if (value === null) return { type: "null", value: "" };
  if (typeof value === "object") return { type: value.type, value: String(value.value ?? "") };
  return { type: typeof value === "number" ? "long" : typeof value, value: String(value) };
}

/** @param {Message} message */
export const propertyTable = (message) =>
  table({
    rows: Object.entries(message.properties ?? {}).map(([name, value]) => ({ name, ...typed(value) })),
    key: ({ name }) => name,
    ifEmpty: "It has no properties.",
    columns: [
      { title: "Name", cell: ({ name }) => nameText(name) },
      { title: "Type", cell: ({ type }) => type },
      { title: "Value", kind: "text", cell: ({ value }) => h("code", { class: "property-value" }, value) },
    ],
  });
