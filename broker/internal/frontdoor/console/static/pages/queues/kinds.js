// What sort of queue a definition makes, and where it leads.

import { pageURL } from "../../ui/address.js";
import { link, nameText } from "../../ui/elements.js";

/** @import {Schemas} from "../../api/types.js" */
/** @import {Child} from "../../ui/dom.js" */
/** @typedef {{type: string, hosts?: number, attributes?: Schemas["Attributes"]}} Typed */

/** @param {Typed} queue */
export const isTransmission = ({ type, attributes }) => type === "local" && attributes?.usage === "XMITQ";

/** @param {Typed} queue */
export function typeText(queue) {
  if (isTransmission(queue)) return "transmission";
  if (!queue.hosts) return queue.type;
  return queue.type === "local" ? "cluster" : `cluster ${queue.type}`;
}

/** @param {unknown} name */
const queueLink = (name) => link(String(name), pageURL(["queues", String(name)]));

/**
 * Says what an alias or a remote queue points to.
 * @param {Typed} queue
 * @returns {Child}
 */
export function destination({ type, attributes }) {
  if (!attributes) return undefined;
  const { target, target_type: targetType, remote_name: queue, remote_queue_manager: qmgr } = attributes;
  if (type === "alias") {
    if (!target) return "to nothing";
    return targetType === "TOPIC" ? ["to the topic ", nameText(String(target))] : ["to ", queueLink(target)];
  }
  if (type !== "remote") return undefined;
  return [
    "to ",
    queue ? nameText(String(queue)) : "any queue",
    " at ",
    qmgr ? nameText(String(qmgr)) : "any queue manager",
    Boolean(attributes.transmission_queue) && [", by ", queueLink(attributes.transmission_queue)],
  ];
}
