// Deleting an object, after saying what becomes of its messages.

import { button, form, submit } from "../../ui/actions.js";
import { currentAddress, go, pageURL } from "../../ui/address.js";
import { checkbox, field, input, textOf } from "../../ui/controls.js";
import { openDialog } from "../../ui/dialogs.js";
import { h } from "../../ui/dom.js";
import { note, row } from "../../ui/elements.js";
import { plural } from "../../ui/format.js";
import { watch } from "../../ui/live.js";
import { change, find, hasStatus, onlyIf } from "./changes.js";

/** @import {Schemas} from "../../api/types.js" */
/** @import {PageContext} from "../../ui/page.js" */
/** @import {Defined, Kind} from "./kinds.js" */

/**
 * @typedef {object} Consequence
 * @property {string} text
 * @property {string} [purge] The label of the choice to discard messages, if there is one.
 * @property {boolean} [needsPurge] Nothing can be deleted without that choice.
 * @property {boolean} [isGrave] The user must type the name.
 */

/**
 * @param {Schemas["Queue"]} queue
 * @returns {Consequence}
 */
function forQueue({ name, status, attributes }) {
  const inCluster = attributes.cluster || attributes.cluster_namelist;
  const underWay = inCluster ? " Messages that are on their way to it from other members may become dead letters." : "";
  if (!status) return { text: `${name} holds no messages itself. Applications can no longer open it.${underWay}` };
  if (status.depth === 0) return { text: `${name} is empty. It is not deleted if a message arrives first.${underWay}` };
  return {
    text: `${name} holds ${plural(status.depth, "message")}. Move them first if they are needed.${underWay}`,
    purge: "Discard its messages for good, with any that arrive meanwhile",
    needsPurge: true,
    isGrave: true,
  };
}

/**
 * Nothing keeps a publication from arriving just before the deletion, so even an empty managed queue is a grave matter.
 * @param {Schemas["Subscription"]} subscription
 * @returns {Consequence}
 */
function forSubscription({ queue, depth, delivery, attributes }) {
  const heldBack = delivery?.held_back ?? 0;
  const waiting = heldBack > 0 ? ` ${plural(heldBack, "publication")} held back for it may be discarded.` : "";
  if (attributes?.destination_class === "PROVIDED") {
    return { text: `No more publications go to ${queue}. Those that are on it stay.${waiting}`, isGrave: heldBack > 0 };
  }
  return {
    text: `Its queue holds ${plural(depth, "publication")}, and is deleted with whatever is on it.${waiting}`,
    isGrave: true,
  };
}

/**
 * @param {Kind} kind
 * @param {Defined} object
 * @returns {Consequence}
 */
function consequenceOf(kind, object) {
  if (kind.id === "queues") return forQueue(/** @type {Schemas["Queue"]} */ (object));
  if (kind.id === "subscriptions") return forSubscription(/** @type {Schemas["Subscription"]} */ (object));
  if (kind.id === "channels") return { text: "Messages that wait on a transmission queue stay there." };
  if (!kind.isShared) return { text: "This cannot be undone." };
  const text = `Every member of ${kind.cluster} deletes its instance.`;
  if (object.type !== "local") return { text, isGrave: true };
  return {
    text: `${text} One that holds messages stays, outside the cluster, until it is empty.`,
    purge: "Discard the messages of every instance for good",
    needsPurge: object.deleted,
    isGrave: true,
  };
}

/**
 * @param {PageContext} context
 * @param {Kind} kind
 * @param {Defined} object
 * @param {boolean} purge
 */
async function remove(context, kind, { name, etag }, purge) {
  const query = { purge: purge || undefined };
  // A shared definition that has been deleted has no tag. Its instances can be purged as long as it stays so.
  const options = etag ? onlyIf("If-Match", etag, query) : onlyIf("If-None-Match", "*", query);
  try {
    await change(context, kind, "DELETE", name, options);
    return `The ${kind.noun} ${name} has been deleted.`;
  } catch (error) {
    if (!hasStatus(error, 404) && !hasStatus(error, 412)) throw error;
    const current = await find(context, kind, name);
    if (!current || (current.deleted && !purge)) return `The ${kind.noun} ${name} no longer exists.`;
    if (current.deleted && etag) return remove(context, kind, current, purge);
    if (hasStatus(error, 404)) throw error;
    throw new Error(`${name} has been changed meanwhile, and is not deleted. Cancel, and look at it again.`, {
      cause: error,
    });
  }
}

/**
 * The dialog follows the object's depth. The deletion is of the definition that was shown when it opened.
 * @param {PageContext} context
 * @param {Kind} kind
 * @param {Defined} object
 */
async function askToDelete(context, kind, object) {
  const { name } = object;
  const closed = new AbortController();
  const live = watch(closed.signal, (signal) => find(context, kind, name, signal));
  await openDialog(`Delete the ${kind.noun} ${name}?`, (close) => {
    const isGone = live.readAt > 0 && !live.error && !live.value;
    /** @type {Consequence} */
    const { text, purge, needsPurge, isGrave } = isGone
      ? { text: "It has gone already." }
      : consequenceOf(kind, live.value ?? object);
    const act = async (/** @type {FormData} */ data) => {
      if (needsPurge && !data.has("purge")) throw new Error("To delete it, choose to discard its messages.");
      if (isGrave && textOf(data, "confirmation") !== name.trim()) throw new Error(`Type ${name} to confirm.`);
      const outcome = await remove(context, kind, object, data.has("purge"));
      close();
      if (!context.signal.aborted) leave(context, kind, name);
      return outcome;
    };
    return form(
      act,
      h("p", {}, text),
      live.isStale && h("p", { class: "warn" }, "That may have changed, since the queue manager does not answer."),
      object.in_file && note("The configuration file has it too, so ferry reload --force would define it again."),
      purge && checkbox(purge, { name: "purge" }),
      isGrave && field(`Type ${name} to confirm`, input({ name: "confirmation" })),
      row(submit("Delete"), button("Cancel", close, { autofocus: !isGrave })),
    );
  });
  closed.abort();
}

/**
 * Goes to the list, if the page is about the object that has been deleted.
 * @param {PageContext} context
 * @param {Kind} kind
 * @param {string} name
 */
function leave(context, kind, name) {
  const page = kind.hasPage ? kind.id : currentAddress().page;
  if (context.names.includes(name)) go(page === "objects" ? kind.listURL() : pageURL([page]), { replace: true });
}

/**
 * @param {PageContext} context
 * @param {Kind} kind
 * @param {Defined} object
 */
export const deleteButton = (context, kind, object) =>
  button(object.deleted ? "Purge…" : "Delete…", () => void askToDelete(context, kind, object), { class: "danger" });
