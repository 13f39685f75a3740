// What deleting an object does, above all to messages.

import { plural } from "../../ui/format.js";
import { sends, servesClients } from "../channels/kinds.js";

/** @import {Schemas} from "../../api/types.js" */
/** @import {Defined, Kind} from "./kinds.js" */

/**
 * @typedef {object} Consequence
 * @property {string} text
 * @property {string} [purge] The label of the choice to discard messages, if there is one.
 * @property {boolean} [needsPurge] Nothing can be deleted without that choice.
 * @property {boolean} [isGrave] The user must type the name.
 */

const discarding = {
  purge: "Discard its messages for good, with any that arrive meanwhile",
  needsPurge: true,
  isGrave: true,
};

/** @param {Schemas["Queue"]} queue */
function effectOnOthers({ attributes }) {
  if (attributes.usage === "XMITQ") {
    return " It is a transmission queue: what is on it has yet to reach another queue manager, and puts that need it will fail.";
  }
  if (!attributes.cluster && !attributes.cluster_namelist) return "";
  return " Messages that are on their way to it from other members may become dead letters.";
}

/**
 * @param {Schemas["Queue"]} queue
 * @returns {Consequence}
 */
function forQueue(queue) {
  const { name, status } = queue;
  const others = effectOnOthers(queue);
  if (!status) return { text: `${name} holds no messages itself. Applications can no longer open it.${others}` };
  if (status.depth === 0) return { text: `${name} is empty. It is not deleted if a message arrives first.${others}` };
  const depth = plural(status.depth, "message");
  return { text: `${name} holds ${depth}. Move any that are needed first.${others}`, ...discarding };
}

/**
 * @param {Schemas["Subscription"]} subscription
 * @returns {Consequence}
 */
function forSubscription({ queue, depth, delivery, attributes }) {
  const heldBack = delivery?.held_back ?? 0;
  if (attributes?.destination_class === "PROVIDED") {
    const text = `No more publications go to ${queue}. Those that are on it stay.`;
    if (heldBack === 0) return { text };
    // Only the queue manager knows which of them would still be delivered.
    return {
      text: `${text} It has ${plural(heldBack, "publication")} held back.`,
      purge: "Discard for good those that are withheld because its user lacks the authority",
      isGrave: true,
    };
  }
  if (depth + heldBack === 0) {
    return { text: "Its queue is empty, and goes with it. It is not deleted if a publication arrives first." };
  }
  return { text: `It holds ${plural(depth + heldBack, "publication")}, and its queue goes with it.`, ...discarding };
}

/**
 * @param {Schemas["Channel"]} channel
 * @returns {Consequence}
 */
function forChannel(channel) {
  if (sends(channel)) return { text: "Messages that wait on its transmission queue stay there." };
  if (servesClients(channel)) return { text: "Applications can no longer connect by it." };
  if (channel.type !== "CLUSRCVR")
    return { text: "Its partner can no longer send by it, so messages will wait there." };
  return {
    text: "The cluster's other members can no longer reach this one by it. Their messages go to other instances, or wait.",
    isGrave: true,
  };
}

/**
 * @param {Kind} kind
 * @param {Defined} definition
 * @returns {Consequence}
 */
function forShared({ cluster }, { type, deleted }) {
  const text = `Every member of ${cluster} deletes its instance.`;
  if (type !== "local") return { text, isGrave: true };
  return {
    text: deleted
      ? "The definition has been deleted. Instances that hold messages stay until they are empty."
      : `${text} One that holds messages stays, outside the cluster, until it is empty.`,
    purge: "Discard the messages of every instance for good",
    needsPurge: deleted,
    isGrave: true,
  };
}

/**
 * @param {Kind} kind
 * @param {Defined} object
 * @returns {Consequence}
 */
function forKind(kind, object) {
  if (kind.id === "queues") return forQueue(/** @type {Schemas["Queue"]} */ (object));
  if (kind.id === "subscriptions") return forSubscription(/** @type {Schemas["Subscription"]} */ (object));
  if (kind.id === "channels") return forChannel(/** @type {Schemas["Channel"]} */ (object));
  return kind.isShared ? forShared(kind, object) : { text: "This cannot be undone." };
}

/**
 * @param {Kind} kind
 * @param {Defined} object
 * @returns {Consequence}
 */
export function consequenceOf(kind, object) {
  const own = forKind(kind, object);
  if (!object.name.startsWith("SYSTEM.")) return own;
  return { ...own, text: `${own.text} It is a SYSTEM object, which the queue manager may need.`, isGrave: true };
}
