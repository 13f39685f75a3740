// What the list of messages says about itself. Every figure is from the moment at which the list was read.

import { seesAll } from "../../api/session.js";
import { pageURL } from "../../ui/address.js";
import { h } from "../../ui/dom.js";
import { link, note } from "../../ui/elements.js";
import { formatNumber, plural } from "../../ui/format.js";
import { isInDeliveryOrder } from "./rows.js";
import { unshownIn, waitingIn } from "./unshown.js";

/** @import {Listing} from "./listing.js" */

/**
 * The status of the one queue that was browsed, if it is known.
 * @param {Listing} listing
 */
const statusOf = ({ queue, isOfAll }) => (isOfAll ? undefined : queue?.status);

/** @param {Listing} listing */
export const isOfOneQueue = (listing) => statusOf(listing) !== undefined;

/** @param {Listing} listing */
export function hasMore(listing) {
  const { messages, more, isSteady } = listing;
  const [status, last] = [statusOf(listing), messages.at(-1)?.place ?? 0];
  return Boolean(more) && !(status && isSteady && last >= waitingIn(status));
}

/**
 * How many messages a list of the whole queue lacks, beyond those that the queue's status accounts for.
 * @param {Listing} listing
 */
export function countUnexplained(listing) {
  const status = statusOf(listing);
  const isWhole = !listing.after && !listing.more && !listing.isSearch;
  return status && isWhole && listing.isSteady ? Math.max(0, waitingIn(status) - listing.messages.length) : 0;
}

/** @param {Listing["queue"]} queue */
export const isClusterInstance = (queue) =>
  queue?.type === "local" && Boolean(queue.attributes.cluster || queue.attributes.cluster_namelist);

/** @param {Listing} listing */
export function headline(listing) {
  const [count, status] = [listing.messages.length, statusOf(listing)];
  const isOfInstance = status && isClusterInstance(listing.queue);
  if (count === 0 && listing.after) return "There are no more.";
  if (listing.isSearch) {
    if (count === 0) return `No waiting message ${isOfInstance ? "on this member " : ""}matches.`;
    const where = listing.after || hasMore(listing) ? " on this page" : "";
    return `${plural(count, "message")}${where} ${count === 1 ? "matches" : "match"}.`;
  }
  if (count > 0 && status && status.depth > count) return `${count} of ${plural(status.depth, "message")}.`;
  if (count > 0) return `${plural(count, "message")}${listing.after || hasMore(listing) ? " on this page" : ""}.`;
  if (!status || !listing.isSteady) return "No message was waiting.";
  const subject = isOfInstance ? "This member's instance" : "The queue";
  if (status.depth === 0) return `${subject} is empty.`;
  return `${subject} has ${plural(status.depth, "message")}, but none can be shown.`;
}

/** @param {Listing} listing */
export function remarks(listing) {
  const { messages, queue } = listing;
  const status = statusOf(listing);
  const unshown = queue && status ? unshownIn(queue, countUnexplained(listing)) : [];
  const id = messages.length === 0 && seesAll() && listing.messageID;
  return [
    unshown.length > 0 &&
      h(
        "div",
        { class: "unshown" },
        h("p", {}, listing.isSearch ? "Not searched:" : "Not shown:"),
        h(
          "ul",
          {},
          unshown.map((sentence) => h("li", {}, sentence)),
        ),
      ),
    !status && messages.length === 0 && note("Messages that are held, uncommitted or not yet due are not shown."),
    status?.exclusive &&
      note("A consumer has this queue open for exclusive input, so only an administrator may remove its messages."),
    id && note(link("Trace this id", pageURL(["explain"], { id })), " to learn where the message is, or has gone."),
    messages.some((m) => m.host) && note("Open a message to read, move or remove it on the member that has it."),
    messages.length > 1 &&
      !isInDeliveryOrder() &&
      note(`Only the ${formatNumber(messages.length)} messages on this page are sorted. The order of delivery stays.`),
  ];
}
