// A dead-letter header in words.

import { pageURL } from "../../ui/address.js";
import { h } from "../../ui/dom.js";
import { link, nameText } from "../../ui/elements.js";

/** @typedef {{reason: number, reason_name?: string, meaning?: string, cause?: string, queue?: string, qmgr?: string}} Header */

/** @param {string} text */
export const capitalized = (text) => text.charAt(0).toUpperCase() + text.slice(1);

/** @param {Header | undefined} header */
export const reasonTitle = (header) =>
  header ? capitalized(header.meaning || `reason ${header.reason}`) : "No dead-letter header";

/** @param {string | undefined} text */
export const detail = (text) => text && h("small", { class: "dead-detail" }, text);

/** @param {Header | undefined} header */
export const causeOf = (header) =>
  detail(header ? capitalized(header.cause ?? "") : "Nothing says where it was going, so it cannot be retried.");

/** @param {Header} header */
export const reasonCode = ({ reason, reason_name = "" }) => `${reason} ${reason_name}`.trim();

/** @param {Header} header */
export const destinationText = ({ queue, qmgr }) => `${queue || "a queue with no name"}${qmgr ? ` on ${qmgr}` : ""}`;

/**
 * Links to the queue if it is this member's, and otherwise to the route that a retry would take.
 * @param {Header | undefined} header
 * @param {string} member
 */
export function destinationLink(header, member) {
  if (!header?.queue) return undefined;
  const { queue, qmgr } = header;
  const isLocal = !qmgr || qmgr === member;
  return [
    link(queue, isLocal ? pageURL(["queues", queue]) : pageURL(["explain"], { queue, qmgr })),
    qmgr && h("span", { class: "dim" }, " on ", nameText(qmgr)),
  ];
}
