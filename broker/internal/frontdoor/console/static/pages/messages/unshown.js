// Says in words which of a queue's messages a browse does not show, and why one is refused.

import { APIError, messageOf } from "../../api/errors.js";
import { isReader, seesAll } from "../../api/session.js";
import { pageURL } from "../../ui/address.js";
import { link } from "../../ui/elements.js";
import { formatNumber, formatTime } from "../../ui/format.js";
import { hasReason } from "./rights.js";

/** @import {Schemas} from "../../api/types.js" */

const getInhibited = 2016;
const notAuthorized = 2035;

/** @param {unknown} error */
export const isInhibited = (error) => hasReason(error, getInhibited);

/** @param {string} refusal */
const isNotOffered = (refusal) => refusal.includes("CLWLGET(YES)");

/** @param {number} n */
const are = (n) => `${formatNumber(n)} ${n === 1 ? "is" : "are"}`;

/**
 * How many messages are neither held, uncommitted nor delayed.
 * @param {Schemas["QueueStatus"]} status
 */
export const waitingIn = ({ depth, uncommitted_gets, uncommitted_puts, not_due = 0 }) =>
  Math.max(0, depth - uncommitted_gets - uncommitted_puts - not_due);

/**
 * Returns a sentence for each kind of message that is not shown.
 * @param {Schemas["Queue"]} queue
 * @param {number} rest How many more a browse has left out.
 */
export function unshownIn({ status, attributes }, rest) {
  if (!status) return [];
  const { uncommitted_gets: held, uncommitted_puts: uncommitted, not_due: notDue, next_due: nextDue } = status;
  const holder =
    attributes?.usage === "XMITQ"
      ? "being sent by a channel, or in doubt"
      : "held by a consumer, until it acknowledges, commits or backs out";
  const due = nextDue && `: ${notDue === 1 ? "it" : "the first"} will be at ${formatTime(nextDue)}`;
  return [
    held > 0 && `${are(held)} ${holder}.`,
    uncommitted > 0 && `${are(uncommitted)} put in a unit of work that is not committed yet.`,
    notDue && `${are(notDue)} not yet due${due ?? ""}.`,
    rest > 0 && `${are(rest)} ${whyUndeliverable(Number(attributes?.backout_threshold))}.`,
  ].filter((sentence) => typeof sentence === "string");
}

/** @param {number} threshold */
const whyUndeliverable = (threshold) =>
  threshold > 0
    ? `expired, or backed out as often as BOTHRESH(${threshold}) allows and waiting to be moved to the backout or dead-letter queue`
    : "expired, or not yet due";

/**
 * Returns a plain sentence for the refusals that are no fault, and otherwise nothing.
 * @param {unknown} error
 * @param {string} name
 */
export function whyRefused(error, name) {
  if (isInhibited(error)) {
    return `Gets from ${name} are inhibited with GET(DISABLED), so its messages cannot be browsed either. They stay on the queue.`;
  }
  if (error instanceof APIError && error.isTooOld) {
    return "This member runs an earlier release of Ferry, which shows its messages only in its own console.";
  }
  if (seesAll() && isNotOffered(messageOf(error))) {
    return `The hosts of ${name} do not offer its messages to other members (CLWLGET), so browse each instance on its host.`;
  }
  if (!hasReason(error, notAuthorized)) return undefined;
  // The same reason code stands for a temporary queue of another's, and for a member that refuses the relay.
  if (!messageOf(error).includes("may not use BROWSE")) return undefined;
  const role = isReader() ? " The reader role shows figures, not messages." : "";
  return `You do not have the right to browse ${name}.${role} An administrator can grant you BROWSE.`;
}

/**
 * Says why a browse of all instances lacks a host, and leads to that host's own list if that would work.
 * @param {string} name
 * @param {Schemas["MissedHosts"][number]} host
 */
export const whyMissed = (name, { qmgr, message }) =>
  seesAll() && isNotOffered(message)
    ? [
        `The messages on ${qmgr} are missing, since it does not offer them to other members (CLWLGET). `,
        link(`Browse them on ${qmgr}`, pageURL(["queues", name], { on: qmgr, tab: "messages" })),
      ]
    : `The messages on ${qmgr} are missing: ${message}`;
