// What the console says of a cluster's members.

import { call } from "../../api/client.js";
import { APIError } from "../../api/errors.js";
import { session } from "../../api/session.js";
import { pageURL } from "../../ui/address.js";
import { note } from "../../ui/elements.js";

/** @import {Schemas} from "../../api/types.js" */
/** @import {Tone} from "../../ui/elements.js" */
/** @import {PageContext} from "../../ui/page.js" */

/**
 * One queue manager in one cluster. The cluster is foreign if the queue manager that serves the console is not in it, and
 * so can pass no request to its members.
 * @typedef {Schemas["Membership"] & {isForeign: boolean}} Member
 */
/** @typedef {{members: Member[], incomplete: string[]}} Roster */

/**
 * Lists the members of the clusters of the page's queue manager.
 * @param {PageContext} context
 * @param {AbortSignal} signal
 * @returns {Promise<Roster>}
 */
export async function readRoster(context, signal) {
  /** @type {Promise<Schemas["MembershipList"]>} */
  const reading = call("GET", "members", { signal });
  const [served, own] = await Promise.all([reading, context.isLocal ? reading : readRelayedRoster(context, signal)]);
  const { members, incomplete } = own ?? sharedWith(context.member, served);
  const isForeign = (/** @type {string} */ cluster) => !served.members.some((member) => member.cluster === cluster);
  return { members: members.map((member) => ({ ...member, isForeign: isForeign(member.cluster) })), incomplete };
}

/**
 * @param {PageContext} context
 * @param {AbortSignal} signal
 * @returns {Promise<Schemas["MembershipList"] | undefined>} An earlier release has no such list.
 */
async function readRelayedRoster(context, signal) {
  try {
    return await context.call("GET", "members", { signal });
  } catch (error) {
    if (error instanceof APIError && error.isTooOld) return undefined;
    throw error;
  }
}

/**
 * Keeps the clusters that have a member of that name.
 * @param {string} name
 * @param {Schemas["MembershipList"]} list
 */
function sharedWith(name, { members, incomplete }) {
  const clusters = members.filter((member) => member.name === name).map((member) => member.cluster);
  return {
    members: members.filter((member) => clusters.includes(member.cluster)),
    incomplete: incomplete.filter((cluster) => clusters.includes(cluster)),
  };
}

/** @param {Member} member */
export const isUp = (member) => member.liveness === "up";

/**
 * @param {Member} member
 * @param {string[]} silent The members that count as up, and have been asked in vain.
 * @returns {[state: string, tone: Tone]}
 */
export function stateOf(member, silent = []) {
  if (!isUp(member)) return [member.liveness === "down" ? "lost" : "not heard of", "bad"];
  if (silent.includes(member.name)) return ["no answer", "warn"];
  if (member.draining) return ["draining", "warn"];
  return member.suspended ? ["suspended", "warn"] : ["up", "good"];
}

/**
 * Whether another queue manager has the member's name, as one that replaces it has.
 * @param {Member} member
 * @param {Member[]} all
 */
export const sharesName = (member, all) => all.some(({ name, qmid }) => name === member.name && qmid !== member.qmid);

/**
 * @param {Member} member
 * @param {Member[]} all
 */
export const memberURL = (member, all) => pageURL(["members", sharesName(member, all) ? member.qmid : member.name]);

/** @param {Member[]} members */
export const oncePerQMgr = (members) => [...new Map(members.map((member) => [member.qmid, member])).values()];

/**
 * Says why some of these members lack figures and buttons, if any do.
 * @param {Member[]} members
 */
export function foreignNote(members) {
  const clusters = [...new Set(members.filter((member) => member.isForeign).map((member) => member.cluster))];
  return (
    clusters.length > 0 &&
    note(
      `${session.login.qmgr} serves this console, and is not in ${nameClusters(clusters)}. `,
      "For the figures and actions that are missing, open the console of one of the members.",
    )
  );
}

/** @param {string[]} names */
export const nameClusters = (names) =>
  `${names.length === 1 ? "cluster" : "clusters"} ${new Intl.ListFormat("en").format(names)}`;
